"""A small process that kills what process groups and fork servers miss.

That is whatever a task started that has left its group, and tasks whose fork server was killed, once their worker has
gone or has let its lease run out. It takes Linux; elsewhere nothing here has any effect.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import threading

from backbeat.forks.server import GRACE
from backbeat_workers import marks

_IS_POSSIBLE = sys.platform == "linux"


class Guard:
    """It kills every task unless `renew` is called each `lease` seconds."""

    def __init__(self, lease: float) -> None:
        self._number = 1 + secrets.randbelow(2**30)
        self._command = [sys.executable, "-I", "-S", marks.__file__, *map(str, (self._number, lease, GRACE))]
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._news = marks.RENEW
        self._is_off = not _IS_POSSIBLE

    def watch(self, task: int) -> None:
        """Call it with a process's id before that runs any user code."""
        if not self._is_off:
            marks.put(self._number, task)
            self._news = marks.RENEW_AND_SWEEP

    def kill(self, task: int) -> None:
        """Do not leave what it started to the next renewal. This takes a look at every process of the machine."""
        if not self._is_off:
            marks.kill(self._number, {task})

    def renew(self) -> None:
        """Starts the process, also if it has been killed."""
        with self._lock:
            if self._is_off:
                return
            if self._process is None or self._process.poll() is not None:
                self._process = self._start()
            assert self._process.stdin
            news, self._news = self._news, marks.RENEW
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(news)

    def close(self) -> None:
        with self._lock:
            self._is_off = True
            if self._process:
                self._process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, it outlives a signal to the worker's process group.
        process = subprocess.Popen(self._command, bufsize=0, stdin=subprocess.PIPE, start_new_session=True)
        assert process.stdin
        os.set_blocking(process.stdin.fileno(), False)
        return process
