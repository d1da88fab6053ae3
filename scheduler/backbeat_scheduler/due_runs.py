"""Making the runs that schedules ask for."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta

from backbeat.engine import triggering
from backbeat.engine.engine import Engine
from backbeat.engine.transition import transition
from backbeat.errors import UnavailableError
from backbeat.installation.outages import surviving
from backbeat.installation.tally import tally
from backbeat.rules.schedule import Custom, RunInfo
from backbeat.rules.states import RunType
from backbeat.store import dags, runs
from backbeat.store.dags import DueDag
from backbeat.store.database import AbortedError, as_json
from backbeat.store.signals import NOTIFY, Channel
from backbeat.store.tallies import Metric

STILL_CURRENT = timedelta(minutes=1)
"""A planned run that has waited longer, for a pause or for room, is planned again: without catch-up it may be past."""

RETRY_AFTER = timedelta(seconds=30)


class DueRuns:
    def __init__(self, engine: Engine, stop: threading.Event) -> None:
        self._engine = engine
        self._stop = stop
        # A timetable of the user's may be slow or hang, and must not keep other DAGs waiting.
        self._pool = ThreadPoolExecutor(4, thread_name_prefix="timetable")
        self._asking: dict[str, Future[None]] = {}

    def create(self) -> bool:
        """Whether anything was due, in which case more may be."""
        with self._engine.database.session() as session:
            due = session.all(dags.DUE)
        self._asking = {dag_id: future for dag_id, future in self._asking.items() if not future.done()}
        for dag in due:
            if isinstance(dag.spec.schedule, Custom) and dag.dag_id not in self._asking:
                self._asking[dag.dag_id] = self._pool.submit(self._serve_custom, dag)
        ordinary = [dag for dag in due if not isinstance(dag.spec.schedule, Custom)]
        self._serve(ordinary)
        return bool(ordinary)

    def _serve_custom(self, dag: DueDag) -> None:
        self._serve([dag])
        with self._engine.database.session() as session:
            session.send(NOTIFY, channel=Channel.SCHEDULER, payload="")

    def _serve(self, due: list[DueDag]) -> None:
        """All get their runs before any run starts, which takes longer. If this is cut short, repair starts them."""
        made = []
        for dag in due:
            with surviving(f"Scheduling {dag.dag_id}"), self._postponing_on_error(dag):
                if self._create(dag, self._plan(dag)):
                    made.append(dag.dag_id)
        for dag_id in made:
            with surviving(f"Starting {dag_id}"), transition(self._engine, dag_id) as step:
                step.start_runs_in.add("")

    @contextlib.contextmanager
    def _postponing_on_error(self, dag: DueDag) -> Iterator[None]:
        try:
            yield
        except AbortedError:
            pass
        except UnavailableError:
            raise
        except Exception:
            # Stopping ends the processes of users' timetables, which is no fault of the DAG's.
            if self._stop.is_set():
                return
            with self._engine.database.session() as session:
                session.send(dags.POSTPONE, dag_id=dag.dag_id, until=dag.now + RETRY_AFTER)
            raise

    def _plan(self, dag: DueDag) -> list[RunInfo]:
        """The runs that are due, as far as there is room, and then the one after them."""
        timetable, bounds = self._engine.timetable(dag), dag.spec.bounds
        info = dag.next_run
        if info is None or info.run_after != dag.next_run_after or dag.now - info.run_after > STILL_CURRENT:
            info = timetable.next_run(dag.last_interval, bounds, dag.now)
        planned: list[RunInfo] = []
        while info is not None:
            planned.append(info)
            if info.run_after > dag.now or len(planned) > dag.room:
                break
            info = timetable.next_run(info.interval, bounds, dag.now)
        return planned

    def _create(self, dag: DueDag, planned: list[RunInfo]) -> bool:
        """Queuing a run needs no lock: `max_active_runs` is enforced when it starts."""
        due = [info for info in planned[: dag.room] if info.run_after <= dag.now]
        last, coming = due[-1].interval if due else dag.last_interval, next(iter(planned[len(due) :]), None)
        with self._engine.database.transaction() as tx:
            tx.send(
                dags.MOVE_ON_OR_ABORT,
                dag_id=dag.dag_id,
                seen=dag.next_run_after,
                last_interval=last and as_json(last),
                next_run=coming and as_json(coming),
                next_run_after=coming and coming.run_after,
            )
            if due:
                new = as_json([triggering.run_for(info, RunType.SCHEDULED) for info in due])
                tx.send(runs.CREATE, dag_id=dag.dag_id, scope="", ignores_pause=False, backfill_id=None, runs=new)
            for info in due:
                tx.send(runs.MARK_OWED, dag_id=dag.dag_id, logical_date=info.interval.start)
        # The dates of a catch-up are old by design, so only the latest that is due says how late the scheduler was.
        if due and (coming is None or coming.run_after > dag.now):
            tally.observe(Metric.SCHEDULE_DELAY, (dag.now - due[-1].run_after).total_seconds())
        return bool(due)
