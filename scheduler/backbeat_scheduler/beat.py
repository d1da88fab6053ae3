"""The loop: do what is due, then sleep until the next thing is, or until someone sends word.

Any number of schedulers may run. None is the leader: each thing is done under its DAG's lock, and guarded.
"""

import contextlib
import logging
import math
import queue
import signal
import threading
from datetime import UTC, datetime

from backbeat.engine.transition import transition
from backbeat.errors import UnavailableError
from backbeat.installation import Installation
from backbeat.installation.outages import Outage, start_thread, surviving
from backbeat.installation.presence import Presence
from backbeat.installation.tally import tally
from backbeat.installation.vitals import vitals
from backbeat.store import agenda
from backbeat.store.signals import Channel, Listener
from backbeat_scheduler import asset_runs, deadlines
from backbeat_scheduler.due_runs import DueRuns
from backbeat_scheduler.repair import Repair
from backbeat_scheduler.retention import Policy
from backbeat_scheduler.watcher import Watcher

log = logging.getLogger(__name__)

LONGEST_SLEEP = 5.0
"""In case a notification was missed."""

SHORTEST_SLEEP = 0.002

SIGNAL_SECONDS = 1.0


class Beat:
    """With a `scope`, it neither parses nor makes runs: it only serves the runs of one command."""

    def __init__(self, installation: Installation, scope: str) -> None:
        self._installation = installation
        self._engine = installation.engine
        self._scope = scope
        self._presence = Presence("scheduler", scope, installation.settings.lease_seconds)
        self._listener = Listener(self._engine.database, Channel.SCHEDULER)
        self._stop = threading.Event()
        self._due_runs = DueRuns(self._engine, self._stop)
        self._last_tick = datetime.min.replace(tzinfo=UTC)
        self._sleep = 0.0

    def run(self) -> None:
        database_outage = Outage()
        database_outage.outlast(self._engine.check)
        # Behind a pooler, it may have no way to listen.
        database_outage.outlast(lambda: self._listener.wait(0))
        # Not `Event.set`, which deadlocks if a second signal interrupts it.
        signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _frame: signals.put(received))
        with database_outage.tolerated():
            self._beat()

        repair = Repair(self._engine, self._scope, self._installation.settings.lease_seconds)
        beating = start_thread(self._beat, self._stop, self._presence.interval, database_outage)
        start_thread(self._sleep_and_tick, self._stop, 0, database_outage)
        start_thread(repair.run, self._stop, repair.INTERVAL, Outage())
        if not self._scope:
            start_thread(Watcher(self._installation, self._presence.id).watch, self._stop, 0, database_outage)
            if days := self._installation.settings.retention_days:
                start_thread(Policy(self._engine, days).apply, self._stop, Policy.INTERVAL, database_outage)
        log.info("The scheduler is running on %s.", self._installation.settings.dags_folder)
        vitals.serving = True

        # Every transaction is safe to cut short, so there is nothing to finish first.
        with tally.saved_to(self._engine.database):
            _await_signal(signals)
            self._stop.set()
            vitals.serving = False
        # A beat that is under way would bring its row back.
        beating.join()
        with contextlib.suppress(UnavailableError), self._engine.database.session() as session:
            self._presence.leave(session)

    def _beat(self) -> None:
        with self._engine.database.session() as session:
            self._presence.beat(session)

    def _sleep_and_tick(self) -> None:
        self._listener.wait(self._sleep)
        self._sleep = min(self._tick(), LONGEST_SLEEP)

    def _tick(self) -> float:
        """Seconds until there is more to do."""
        with self._engine.database.session() as session:
            now = session.one(agenda.NOW)
            coming_due = session.all(agenda.WITH_RUNS_COMING_DUE, scope=self._scope, since=self._last_tick)
        for dag_id in coming_due:
            with surviving(dag_id), transition(self._engine, dag_id) as step:
                step.start_runs_in.add(self._scope)
        self._last_tick = now

        made_runs = False
        if not self._scope:
            made_runs = self._due_runs.create()
            asset_runs.create(self._engine)

        with self._engine.database.session() as session:
            due = session.one(agenda.DUE, scope=self._scope, since=now)
        deadlines.enforce(self._engine, self._scope, due)
        sleep = math.inf if due.seconds_to_next is None else due.seconds_to_next
        return 0 if made_runs else max(sleep, SHORTEST_SLEEP)


def _await_signal(signals: queue.SimpleQueue[int]) -> None:
    """A signal that lands on another thread, or just before the wait, is handled only when this thread next wakes."""
    while True:
        with contextlib.suppress(queue.Empty):
            signals.get(timeout=SIGNAL_SECONDS)
            return
