"""One try of one task, in a child of this process, with nothing recorded."""

import contextlib
import select
import socket
import time
from collections.abc import Callable, Iterator
from datetime import UTC
from typing import Any

import msgspec

from backbeat.engine import triggering
from backbeat.engine.engine import Engine
from backbeat.engine.runtime import EngineRuntime
from backbeat.errors import BackbeatError, InvalidInputError, NotFoundError
from backbeat.forks import wire
from backbeat.forks.launcher import Launcher
from backbeat.forks.process import Died, Process
from backbeat.installation import Installation
from backbeat.rules.dates import parse_date
from backbeat.rules.graph import UNMAPPED, Graph
from backbeat.rules.records import RunRecord, TaskRecord, XComQuery, XComRecord
from backbeat.rules.states import RunState, RunType, TaskState
from backbeat.rules.work import Assignment, Deferral, Ending, Outcome, Resumption, XComWrite
from backbeat.store import runs
from backbeat.store.dags import DagRow

Output = Callable[[bytes], object]

_TICK_SECONDS = 0.1
_STATES = {Ending.SUCCESS: TaskState.SUCCESS, Ending.SKIPPED: TaskState.SKIPPED}


def assignment_for(
    engine: Engine, dag: DagRow, task_id: str, when: str | None, conf: dict[str, Any] | None, map_index: int | None
) -> Assignment:
    """A first try, in the run that has `when` as its id or date, or else in a run that is never stored."""
    index = _map_index(engine.cached_topology(dag.version_id).graph, dag.dag_id, task_id, map_index)
    run = _run(engine, dag, when)
    run = msgspec.structs.replace(run, conf=run.conf | (conf or {}))
    triggering.encode_conf(dag, run.conf)
    task = TaskRecord(
        dag_id=dag.dag_id,
        run_id=run.run_id,
        task_id=task_id,
        map_index=index,
        state=TaskState.RUNNING,
        try_number=1,
        max_tries=0,
        queued_at=dag.now,
        start_date=dag.now,
        end_date=None,
        wake_at=None,
        hostname=socket.gethostname(),
        error=None,
        rendered_map_index=None,
    )
    return Assignment(run, task, first_start_date=dag.now)


def _map_index(graph: Graph, dag_id: str, task_id: str, asked: int | None) -> int:
    if task_id not in graph.by_id:
        raise NotFoundError.among("task", task_id, graph.by_id, where=f"DAG {dag_id!r}")
    if graph.by_id[task_id].expansion is not None:
        return asked or 0
    if asked is not None:
        raise InvalidInputError(f"Task {task_id!r} is not mapped, so it has no map index.")
    return UNMAPPED


def _run(engine: Engine, dag: DagRow, when: str | None) -> RunRecord:
    with engine.database.session() as session:
        if when and (named := session.first(runs.NAMED, dag_id=dag.dag_id, run_id=when)):
            return named
        date = parse_date(when, dag.spec.timezone) if when else dag.now
        if dated := session.first(runs.DATED, dag_id=dag.dag_id, logical_date=date):
            return dated
    interval = engine.timetable(dag).manual_interval(date)
    return RunRecord(
        id=0,
        dag_id=dag.dag_id,
        run_id=f"test__{date.astimezone(UTC).isoformat()}",
        run_type=RunType.MANUAL,
        state=RunState.RUNNING,
        run_after=date,
        logical_date=date,
        data_interval_start=interval.start,
        data_interval_end=interval.end,
        conf={},
        queued_at=dag.now,
        start_date=dag.now,
        end_date=None,
        version_id=dag.version_id,
        backfill_id=None,
        clear_number=0,
        error=None,
    )


class _ForgetfulRuntime(EngineRuntime):
    """The task can pull what it has pushed, and nobody else ever sees it."""

    def __init__(self, engine: Engine, task: TaskRecord) -> None:
        super().__init__(engine)
        self._task = task
        self._pushed: dict[str | None, XComRecord] = {}

    def push_xcom(self, write: XComWrite) -> None:
        self._pushed[write.key] = XComRecord(self._task.task_id, self._task.map_index, write.key, write.value)

    def find_xcoms(self, query: XComQuery) -> list[XComRecord]:
        task = self._task
        own = (query.dag_id, query.run_id) == (task.dag_id, task.run_id) and query.task_ids in (None, (task.task_id,))
        return [self._pushed[query.key]] if own and query.key in self._pushed else super().find_xcoms(query)


class TaskTest:
    """`output` gets what the task prints, with secrets masked."""

    def __init__(self, installation: Installation, filepath: str, assignment: Assignment, output: Output) -> None:
        self._launcher = Launcher(installation.settings)
        self._runtime = _ForgetfulRuntime(installation.engine, assignment.task)
        self._filepath = filepath
        self._assignment = assignment
        self._show = output
        self._held_back = b""

    def run(self, *, render_only: bool = False) -> Outcome:
        """Sees the try out, through every reschedule and deferral."""
        assignment = self._assignment
        with contextlib.closing(self._launcher):
            while (outcome := self._claim(assignment, render_only)).ending in (Ending.RESCHEDULED, Ending.DEFERRED):
                if outcome.deferral:
                    assignment = msgspec.structs.replace(assignment, resumption=self._await(outcome.deferral))
                else:
                    time.sleep(outcome.reschedule_in)
                    assignment = msgspec.structs.replace(assignment, reschedules=assignment.reschedules + 1)
        return msgspec.structs.replace(outcome, error=outcome.error and self._runtime.masker.mask_text(outcome.error))

    def _claim(self, assignment: Assignment, render_only: bool) -> Outcome:
        outcome: Outcome | None = None
        with self._child() as process:
            process.send(wire.RunTry(self._filepath, assignment, render_only))
            with contextlib.suppress(Died):
                while outcome is None or outcome.callbacks_follow:
                    match process.watch(_TICK_SECONDS):
                        case wire.Loaded(error=str(error)):
                            raise BackbeatError(error)
                        case wire.Finished() as finished:
                            outcome = finished.outcome
                            process.send(wire.Answer(wire.raw(_STATES.get(outcome.ending, TaskState.FAILED))))
            return outcome or Outcome(Ending.FAILED, error=f"Its process {process.describe_death()}.")

    def _await(self, deferral: Deferral) -> Resumption:
        ours, theirs = socket.socketpair()
        with ours, self._child() as process:
            with theirs:
                process.send(wire.ServeTriggers(), theirs.fileno())
            channel = wire.Channel(ours, wire.REPORTS)
            channel.send(wire.Watch("test", deferral))
            with contextlib.suppress(Died, EOFError):
                while not select.select([ours], [], [], 0)[0]:
                    process.wait(_TICK_SECONDS)
                if isinstance(fired := channel.receive(), wire.Fired):
                    return fired.resumption
            return Resumption(deferral.method_name, deferral.method_kwargs, error="The trigger's process died.")

    @contextlib.contextmanager
    def _child(self) -> Iterator[Process]:
        with self._launcher.fresh() as process:
            process.runtime, process.output = self._runtime, self._write
            try:
                yield process
            finally:
                process.drain_output()
                self._show(self._held_back)
                self._held_back = b""

    def _write(self, data: bytes) -> None:
        masker = self._runtime.masker
        data = masker.mask(self._held_back + data)
        safe = len(data) - masker.unsafe_tail(data)
        self._show(data[:safe])
        self._held_back = data[safe:]
