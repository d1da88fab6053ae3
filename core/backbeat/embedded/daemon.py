"""A server that outlives the command that started it, and that any later command can find and stop."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, ClassVar
from urllib.parse import quote

from backbeat.embedded.keys import kept_secret
from backbeat.embedded.locks import Lock
from backbeat.embedded.logs import last_line, open_log
from backbeat.errors import UnavailableError
from backbeat.interrupts import uninterrupted
from backbeat.ports import LOOPBACK

START_SECONDS = 300  # Postgres may have a crash to recover from.
POLL_SECONDS = 0.01


class Daemon(ABC):
    """The server inherits a lock on its pid file, so it runs for exactly as long as that file is locked.

    Callers take turns: `start` and `stop` must not overlap, in any process.
    """

    name: ClassVar[str]
    stop_signal: ClassVar[signal.Signals]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.password = kept_secret(folder / "password")
        self._pid_file = folder / f"{self.name}.pid"
        self._port_file = folder / f"{self.name}.port"
        self._log_file = folder / f"{self.name}.log"

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _prepare(self, lock: int) -> Path:
        """Do what may take long, such as a download, and return the server's program."""

    @abstractmethod
    def _spawn(self, program: Path, lock: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        """Start the server in a session of its own, out of reach of Ctrl-C, handing it the descriptor `lock`."""

    @abstractmethod
    def _answers(self) -> bool: ...

    @property
    def port(self) -> int:
        """0 until the first start."""
        return int(self._port_file.read_text() or 0) if self._port_file.exists() else 0

    def _url(self, scheme: str, user: str, database: str) -> str:
        return f"{scheme}://{user}:{quote(self.password, safe='')}@{LOOPBACK}:{self.port}/{database}"

    def start(self) -> None:
        """Return once the server answers, whoever started it."""
        launched = False
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with Lock(self._pid_file) as lock:
                if lock.try_take():
                    if launched:
                        break
                    self._launch(lock)
                    launched, deadline = True, time.monotonic() + START_SECONDS
                elif self._answers():
                    return
            time.sleep(POLL_SECONDS)
        raise UnavailableError(
            f"The embedded {self.name.title()} did not start: {last_line(self._log_file)} (see {self._log_file})"
        )

    def stop(self) -> None:
        with Lock(self._pid_file) as lock:
            if not lock.try_take() and (pid := self._pid_file.read_text()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), self.stop_signal)
                lock.take()

    def _choose_port(self) -> int:
        """Call it just before the server starts: until that listens, another program may be given the same port."""
        # Keeping the port lets services that outlived a crashed server find its successor.
        self._port_file.write_text(str(port := _free_port(preferred=self.port)))
        return port

    def _launch(self, lock: Lock) -> None:
        lock.file.truncate(0)
        program = self._prepare(lock.file.fileno())
        # Nobody could stop a server whose process id is not on record.
        with open_log(self._log_file) as log, uninterrupted():
            process = self._spawn(program, lock.file.fileno(), log)
            lock.file.write(str(process.pid).encode())
        threading.Thread(target=process.wait, name=f"reap {self.name}", daemon=True).start()


def _free_port(preferred: int) -> int:
    try:
        probe = socket.create_server((LOOPBACK, preferred))
    except OSError:
        probe = socket.create_server((LOOPBACK, 0))
    with probe:
        return int(probe.getsockname()[1])
