"""Counting for the metrics. A service counts in memory, and adds to the database's totals every few seconds."""

import bisect
import contextlib
import math
import threading
from collections.abc import Iterator

from backbeat.engine.tries import Claim
from backbeat.errors import UnavailableError
from backbeat.installation.outages import Outage, start_thread
from backbeat.rules.states import TaskState
from backbeat.store import tallies
from backbeat.store.database import Database, as_json
from backbeat.store.tallies import BOUNDS, Metric, Total

SAVE_SECONDS = 2.5

OUTCOMES = (TaskState.SUCCESS, TaskState.FAILED, TaskState.UP_FOR_RETRY, TaskState.SKIPPED)

_PARTS = {metric: [str(bound) for bound in (*bounds, math.inf)] for metric, bounds in BOUNDS.items()}


class Tally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsaved: dict[tuple[str, str, str], Total] = {}

    def observe(self, metric: Metric, seconds: float, subject: str = "") -> None:
        # A clock may be set back, and a total must not go down.
        seconds = max(seconds, 0)
        self._count(metric, subject, _PARTS[metric][bisect.bisect_left(BOUNDS[metric], seconds)], seconds)

    def claim_ended(self, claim: Claim, state: TaskState | None, seconds_held: float) -> None:
        """`state` is what was recorded. A sensor or a deferred task takes several claims to make one try."""
        task, queue = claim.details.task, claim.spec.queue
        if task.queued_at:
            self.observe(Metric.QUEUE_WAIT, (claim.details.now - task.queued_at).total_seconds(), queue)
        self.try_ended(claim, state, seconds_held)

    def try_ended(self, claim: Claim, state: TaskState | None, seconds_held: float = 0) -> None:
        task = claim.details.task
        if state in OUTCOMES and task.start_date:
            self._count(Metric.TRIES, task.dag_id, state)
            before = (claim.details.now - task.start_date).total_seconds()
            self.observe(Metric.TRY_DURATION, before + seconds_held, claim.spec.queue)

    @contextlib.contextmanager
    def saved_to(self, database: Database) -> Iterator[None]:
        def save_counts() -> None:
            self._save(database)

        stop = threading.Event()
        thread = start_thread(save_counts, stop, SAVE_SECONDS, Outage())
        try:
            yield
        finally:
            stop.set()
            thread.join()
            save_counts()

    def _count(self, metric: str, subject: str, part: str, seconds: float = 0) -> None:
        key = metric, subject, part
        with self._lock:
            total = self._unsaved.get(key) or self._unsaved.setdefault(key, Total(*key))
            total.count += 1
            total.seconds += seconds

    def _save(self, database: Database) -> None:
        """What an outage keeps from being saved waits for the next time."""
        if not self._unsaved:
            return
        with contextlib.suppress(UnavailableError), database.session() as session:
            # Only once there is a connection: counts that may have arrived are dropped, and never added twice.
            with self._lock:
                totals, self._unsaved = list(self._unsaved.values()), {}
            session.send(tallies.ADD, totals=as_json(totals))


tally = Tally()
