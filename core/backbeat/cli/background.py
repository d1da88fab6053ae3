"""Services that run in the background, each known by a locked file that holds its process id."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from backbeat.embedded.locks import Lock
from backbeat.embedded.logs import last_line, open_log
from backbeat.errors import BackbeatError, ConflictError, InvalidInputError
from backbeat.interrupts import uninterrupted

START_SECONDS = 60
POLL_SECONDS = 0.05


def claim(name: str, pid_file: Path) -> Lock:
    """The service inherits the lock, so the file is locked for just as long as it lives."""
    lock = _open(pid_file)
    if not lock.try_take():
        lock.close()
        raise ConflictError(
            f"A {name} runs already, as process {_pid(pid_file)}. For another, give another --pid file."
        )
    return lock


def record(lock: Lock, pid: int) -> None:
    lock.file.truncate(0)
    lock.file.write(f"{pid}\n".encode())


def start(name: str, command: list[str], lock: Lock, log: Path, stdout: Path, is_ready: Callable[[int], bool]) -> int:
    """Return its process id once it serves."""
    with _log(log) as errors, _log(stdout) as output, uninterrupted():
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            pass_fds=[lock.file.fileno()],
            start_new_session=True,
        )
        record(lock, process.pid)
    deadline = time.monotonic() + START_SECONDS
    while not is_ready(process.pid):
        if process.poll() is not None:
            raise BackbeatError(f"The {name} ended at once: {last_line(log)} (see {log})")
        if time.monotonic() > deadline:
            raise BackbeatError(f"The {name}, process {process.pid}, is not ready after {START_SECONDS} s. See {log}.")
        time.sleep(POLL_SECONDS)
    return process.pid


def stop(pid_file: Path) -> bool:
    """Ask the service to end, and wait until it has. False if it was not running."""
    if not pid_file.exists():
        return False
    with _open(pid_file) as lock:
        if lock.try_take():
            return False
        with contextlib.suppress(ProcessLookupError):
            os.kill(_pid(pid_file), signal.SIGTERM)
        lock.take()
        pid_file.unlink(missing_ok=True)
    return True


def _pid(pid_file: Path) -> int:
    if not (text := pid_file.read_text().strip()).isdecimal():
        raise ConflictError(f"The service of {pid_file} is only just starting. Try again.")
    return int(text)


def _open(pid_file: Path) -> Lock:
    try:
        pid_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Lock(pid_file)
    except OSError as error:
        raise InvalidInputError(f"{pid_file} cannot be written: {error.strerror}.") from None


def _log(path: Path) -> IO[bytes]:
    try:
        return open_log(path)
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be written: {error.strerror}.") from None
