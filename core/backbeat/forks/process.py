"""A child as its supervisor sees it."""

import contextlib
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Self

import msgspec

from backbeat import errors
from backbeat.authoring.runtime import Runtime
from backbeat.forks import wire
from backbeat.settings import PRIVATE_VARIABLES, Settings

STARTUP_SECONDS = 60
_READ_SIZE = 64 * 1024


class Died(Exception):
    """The process has ended."""


class Process:
    """Set `runtime` and `output` before giving it work."""

    def __init__(self, sock: socket.socket, output_fd: int, parent: "ForkServer | None") -> None:
        self.pid = 0
        self.runtime: Runtime | None = None
        self.output: Callable[[bytes], object] = lambda _data: None
        self.masked: list[str] = list(parent.process.masked) if parent else []
        """Secrets that it, or the server that it was forked from, has asked to have masked."""
        self.has_dags: bool = parent.process.has_dags if parent else False
        """Whether a DAG file has been evaluated in it."""
        self.was_refused_a_call = False
        self.parent = parent
        self._channel = wire.Channel(sock, wire.REPORTS)
        self._output_fd = output_fd
        self._exit_code: int | None = None
        os.set_blocking(output_fd, False)
        self._poller = select.poll()
        self._poller.register(sock, select.POLLIN)
        self._poller.register(output_fd, select.POLLIN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def await_start(self) -> bool:
        """False if it never came up, or has died while it waited for work."""
        with contextlib.suppress(Died):
            if isinstance(started := self.wait(STARTUP_SECONDS), wire.Started):
                self.pid = started.pid
                return not self.has_died()
        return False

    def send(self, message: wire.Message, *fds: int) -> None:
        """A death shows at the next `wait`."""
        with contextlib.suppress(OSError):
            self._channel.send(message, fds=fds)

    def wait(self, timeout: float) -> wire.Report | None:
        """Its next report, or None after `timeout` seconds. Meanwhile its calls are answered and its output taken."""
        deadline = time.monotonic() + timeout
        while True:
            while (report := self._channel.take()) is not None:
                if not isinstance(report, wire.Call):
                    return report
                self.send(self._answer(report))
            if timeout < 0:
                return None
            for fd, _ in self._poller.poll(1000 * timeout):
                if fd == self._output_fd:
                    self._read_output()
                else:
                    self._read_reports()
            timeout = min(deadline - time.monotonic(), timeout or -1)

    def watch(self, timeout: float) -> wire.Report | None:
        """Like `wait`, but notices its death even if a child that it forked keeps its socket open."""
        if (report := self.wait(timeout)) is None and self.exit_code() is not None:
            # It may have reported just before it ended, and more than one read takes in.
            while (report := self.wait(0)) is None:
                if self._channel.socket.fileno() not in dict(self._poller.poll(0)):
                    raise Died
        return report

    def has_died(self) -> bool:
        """For one that is waiting to hear from us."""
        with contextlib.suppress(Died):
            self.wait(0)
            return False
        return True

    def drain_output(self) -> None:
        """Take what it has written so far. A pipe holds only so much, whatever is still being written to it."""
        for _ in range(16):
            if self._read_output() < _READ_SIZE:
                return

    def _read_output(self) -> int:
        try:
            data = os.read(self._output_fd, _READ_SIZE)
        except BlockingIOError:
            return 0
        if data:
            self.output(data)
        else:
            with contextlib.suppress(KeyError):
                self._poller.unregister(self._output_fd)
        return len(data)

    def _read_reports(self) -> None:
        try:
            self._channel.fill()
        except (EOFError, OSError):
            raise Died from None

    def _answer(self, call: wire.Call) -> wire.Answer:
        try:
            if self.runtime is None:
                self.was_refused_a_call = True
                raise errors.BackbeatError("This call works only in a task, a callback or a DAG file.")
            arguments = wire.RUNTIME_METHODS[call.name].arguments.decode(call.arguments)
            if call.name == "mask":
                self.masked += arguments[0]
            return wire.Answer(wire.raw(getattr(self.runtime, call.name)(*arguments)), call.call_id)
        except errors.BackbeatError as error:
            kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
            return wire.Answer(call_id=call.call_id, error=(kind.__name__, str(error)))
        except msgspec.ValidationError as error:
            return wire.Answer(call_id=call.call_id, error=("InvalidInputError", f"Bad {call.name} call: {error}"))

    def exit_code(self) -> int | None:
        """Negative for a signal. None while it lives, or if nobody saw how it ended."""
        # The parent tells it only once.
        if self._exit_code is None and self.parent:
            self._exit_code = self.parent.exit_code_of(self.pid)
        return self._exit_code

    def describe_death(self) -> str:
        """Words to follow "The process"."""
        # A dying process closes its socket a moment before its parent can learn the code.
        deadline = time.monotonic() + 1
        while (code := self.exit_code()) is None and time.monotonic() < deadline:
            time.sleep(0.002)
        if code is None:
            return "ended without a result"
        if code >= 0:
            return f"exited with code {code} without a result"
        hint = ", which is what happens when memory runs out" if -code == signal.SIGKILL else ""
        return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"

    def signal(self, number: int) -> None:
        """Signal its whole process group."""
        if self.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def close(self, *, kill: bool = True) -> None:
        # Taken first, since at shutdown two threads may close one server.
        output_fd, self._output_fd = self._output_fd, -1
        if output_fd < 0:
            return
        if kill:
            self.signal(signal.SIGKILL)
        self._channel.socket.close()
        os.close(output_fd)
        self.leave_parent()

    def leave_parent(self) -> None:
        if parent := self.parent:
            self.parent = None
            parent.release()


class ForkServer:
    """A process that forks others, and keeps `spares` of them waiting. It ends once retired and no longer used.

    No spare is forked beyond the number of children that are `expected` in all.
    """

    def __init__(self, process: Process, spares: int, expected: float = math.inf) -> None:
        self.process = process
        self.is_dead = False
        self._wanted_spares = spares
        self._expected = expected
        self._spares: deque[Process] = deque()
        self._taken = 0
        self._users = 1
        self._lock = threading.RLock()
        process.runtime, process.output = None, lambda _data: None
        if process.parent:
            process.parent.send(wire.Disown(process.pid))
            process.leave_parent()

    def send(self, message: wire.Message) -> None:
        with self._lock:
            self.process.send(message)

    def take(self) -> Process | None:
        """A fresh child. None if this server has died or been retired."""
        for _ in range(self._wanted_spares + 2):
            with self._lock:
                if self.is_dead:
                    return None
                child = self._spares.popleft() if self._spares else self._fork(rehearse=False)
                self._taken += 1
            if child.await_start():
                return child
            child.close()
        self.retire()
        return None

    def replenish(self, *, rehearse: bool = False) -> None:
        with self._lock:
            # With many workers, this one may see no more of a run than it has so far.
            wanted = min(self._wanted_spares, self._expected - self._taken, max(self._taken, 1))
            while len(self._spares) < wanted and not self.is_dead:
                self._spares.append(self._fork(rehearse))

    def _fork(self, rehearse: bool) -> Process:
        ours, theirs = wire.socket_pair()
        read_end, write_end = os.pipe()
        self.process.send(wire.Fork(rehearse), theirs.fileno(), write_end)
        theirs.close()
        os.close(write_end)
        self._users += 1
        return Process(ours, read_end, self)

    def exit_code_of(self, pid: int) -> int | None:
        with self._lock, contextlib.suppress(Died):
            self.process.send(wire.Reap(pid))
            if isinstance(answer := self.process.wait(STARTUP_SECONDS), wire.Answer):
                return msgspec.json.decode(answer.value, type=int | None)
        return None

    def retire(self) -> None:
        with self._lock:
            if not self.is_dead:
                self.is_dead = True
                while self._spares:
                    self._spares.pop().close()
                self.release()

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.process.close(kill=False)

    @property
    def has_ended(self) -> bool:
        return not self._users


def start_root(settings: Settings, lease: float) -> tuple[Process, subprocess.Popen[bytes]]:
    """A new interpreter, which has neither our libraries loaded nor our URLs and key."""
    ours, theirs = wire.socket_pair()
    read_end, write_end = os.pipe()
    arguments = (str(theirs.fileno()), str(lease), msgspec.json.encode(settings.for_tasks(), enc_hook=str).decode())
    popen = subprocess.Popen(
        [sys.executable, "-P", "-m", "backbeat.forks", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=write_end,
        stderr=write_end,
        pass_fds=[theirs.fileno()],
        env={name: value for name, value in os.environ.items() if name not in PRIVATE_VARIABLES},
        start_new_session=True,  # A terminal's Ctrl-C is for the supervisor, which decides what becomes of tasks.
    )
    theirs.close()
    os.close(write_end)
    return Process(ours, read_end, None), popen
