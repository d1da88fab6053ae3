"""A process's output on its way to Postgres: masked, limited, and in chunks."""

import contextlib
import time
from collections.abc import Callable

from backbeat.errors import UnavailableError
from backbeat.rules.masking import Masker

CHUNK_BYTES = 256 * 1024
TAIL_BYTES = 64 * 1024
_RETRY_SECONDS = 1.0


class LogBuffer:
    """Past `limit` bytes only the end is kept, which is where the error is. `store` takes an offset and a chunk."""

    def __init__(self, masker: Masker, start: int, limit: int, store: Callable[[int, bytes], object]) -> None:
        self._masker = masker
        self._start = start
        self._limit = limit
        self._store = store
        self._unmasked = b""
        self._unsent = bytearray()
        self._tail = bytearray()
        self._dropped = 0
        self._retry_at = 0.0

    def write(self, data: bytes) -> None:
        data = self._masker.mask(self._unmasked + data)
        safe = len(data) - self._masker.unsafe_tail(data)
        self._unmasked = data[safe:]
        self._keep(data[:safe])
        if len(self._unsent) >= CHUNK_BYTES:
            self.flush()

    def note(self, line: str) -> None:
        self.write(f"\n{line}\n".encode())

    def flush(self) -> None:
        """During an outage the output waits here, and the task carries on."""
        if time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            with contextlib.suppress(UnavailableError):
                self.send_down_to(0)
                self._retry_at = 0

    def send_down_to(self, size: int) -> None:
        while len(self._unsent) > size:
            chunk = bytes(self._unsent[:CHUNK_BYTES])
            self._store(self._start, chunk)
            self._start += len(chunk)
            del self._unsent[: len(chunk)]

    def wrap_up(self) -> None:
        """Nothing more is coming for now."""
        self._keep(self._unmasked)
        if self._dropped:
            left_out = (
                f"\n[{self._dropped:,} bytes are left out here, as the log reached its limit of {self._limit:,}]\n"
            )
            self._unsent += left_out.encode()
        self._unsent += self._tail
        self._unmasked, self._tail, self._dropped = b"", bytearray(), 0

    def take(self) -> tuple[int, bytes]:
        """What is unsent, for the caller to store."""
        start, chunk = self._start, bytes(self._unsent)
        self._start += len(chunk)
        self._unsent.clear()
        return start, chunk

    def _keep(self, data: bytes) -> None:
        room = max(self._limit - self._start - len(self._unsent), 0)
        self._unsent += data[:room]
        self._tail += data[room:]
        if (surplus := len(self._tail) - TAIL_BYTES) > 0:
            self._dropped += surplus
            del self._tail[:surplus]
