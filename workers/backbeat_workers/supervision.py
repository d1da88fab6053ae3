"""Watching one process that runs user code until it reports, dies, or has to be stopped."""

import math
import os
import signal
import time
from collections.abc import Callable

from backbeat.forks import wire
from backbeat.forks.launcher import LOAD_MARGIN
from backbeat.forks.process import Died, Process
from backbeat_workers.log_buffer import LogBuffer
from backbeat_workers.worker import Worker

TICK_SECONDS = 0.25
"""How often the log is shipped and the limits are looked at."""

KILL_AFTER = 5.0
"""Seconds between TERM and KILL, for `on_kill` to run in."""

CALLBACK_SECONDS = 600.0

CORES = os.cpu_count() or 1


class Supervision:
    def __init__(self, worker: Worker, process: Process, filepath: str, log: LogBuffer) -> None:
        self.stopped_because: str | None = None
        self._worker = worker
        self._process = process
        self._filepath = filepath
        self._log = log
        self._limit = (math.inf, "")
        self._load_deadline = math.inf
        self._kill_at = math.inf

    def start(self, job: wire.RunTry | wire.RunCallback) -> None:
        self._worker.guard.watch(self._process.pid)
        self._process.send(job)
        if not self._process.has_dags:
            self._load_deadline = time.monotonic() + self._worker.settings.parse_timeout + LOAD_MARGIN
        if self._process.parent:
            self._process.parent.replenish(rehearse=len(self._worker.leases) < CORES)

    def limit(self, seconds: float, reason: str) -> None:
        self._limit = (time.monotonic() + seconds, reason)

    def stop(self, reason: str) -> None:
        """May be called from any thread."""
        if self.stopped_because is None:
            self.stopped_because = reason
            self._kill_at = time.monotonic() + KILL_AFTER
            self._process.signal(signal.SIGTERM)

    def next_report(self, on_tick: Callable[[], object] = lambda: None) -> wire.Report | str:
        """A report, or a sentence on how the process ended."""
        try:
            while (report := self._process.watch(TICK_SECONDS)) is None:
                self._enforce_limits()
                self._log.flush()
                on_tick()
        except Died:
            return self._ended()
        if isinstance(report, wire.Loaded):
            self._load_deadline, self._process.has_dags = math.inf, True
            self._worker.launcher.note(self._filepath, report)
        return report

    def see_callbacks_out(self) -> None:
        self.limit(CALLBACK_SECONDS, f"The callbacks were stopped after {CALLBACK_SECONDS:g} s.")
        while not isinstance(report := self.next_report(), str):
            if isinstance(report, wire.Loaded) and report.error:
                self._log.note(report.error)
        if self.stopped_because:
            self._log.note(self.stopped_because)
        self._log.wrap_up()
        self._worker.patiently(lambda: self._log.send_down_to(0))

    def _ended(self) -> str:
        death = self._process.describe_death()
        self._process.drain_output()
        return self.stopped_because or f"The task's process {death}."

    def _enforce_limits(self) -> None:
        now = time.monotonic()
        if self._worker.aborting.is_set():
            self.stop("Its worker was told to stop at once.")
        elif now > self._limit[0]:
            self.stop(self._limit[1])
        elif now > self._load_deadline:
            self.stop(f"{self._filepath} was still loading after {self._worker.settings.parse_timeout:g} s.")
        if now > self._kill_at:
            self._process.signal(signal.SIGKILL)
