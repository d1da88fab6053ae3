"""Backfills: a run for each scheduled date in a range, a few at a time."""

import itertools
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from backbeat.engine import edits, triggering
from backbeat.engine.engine import Engine, require_dag
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules import timetables
from backbeat.rules.records import RunQuery
from backbeat.rules.schedule import Continuous, Never, Once, RunInfo
from backbeat.rules.states import FINISHED_RUN_STATES, RunState, RunType
from backbeat.store import backfills, runs, tasks
from backbeat.store.backfills import BackfillRecord
from backbeat.store.dags import DagRow
from backbeat.store.runs import RunRow

MAX_RUNS = 100_000
_SAMPLE = 2_000


class Reprocess(StrEnum):
    """Which dates that already have a finished run are run again."""

    NONE = "none"
    FAILED = "failed"
    COMPLETED = "completed"


class Action(StrEnum):
    CREATE = "create"
    RERUN = "rerun"
    WAIT = "wait"
    """It has a run that has not ended."""
    KEEP = "keep"
    """It has a finished run, which is left alone."""


class BackfillRequest(Struct, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    max_active_runs: int | None = None
    run_backwards: bool = False
    reprocess: Reprocess = Reprocess.NONE
    conf: dict[str, Any] | None = None


class PlannedDate(Struct, frozen=True):
    info: RunInfo
    action: Action
    run: RunRow | None


def preview(engine: Engine, dag_id: str, request: BackfillRequest) -> list[PlannedDate]:
    """What `start` would do with each date, in the order in which they would run."""
    dates = _dates(engine, dag_id, request)
    with transition(engine, dag_id) as step:
        planned = _plan(step, request, dates, _unfinished_twin(step, request))
    return planned[::-1] if request.run_backwards else planned


def start(engine: Engine, dag_id: str, request: BackfillRequest) -> tuple[BackfillRecord, list[PlannedDate]]:
    """Queue all of the runs. The same request again, while it is unfinished, resumes it and repeats no date."""
    dates = _dates(engine, dag_id, request)
    with transition(engine, dag_id) as step:
        conf = triggering.encode_conf(step.dag, request.conf or {})
        twin = _unfinished_twin(step, request)
        planned = _plan(step, request, dates, twin)
        backfill = _resume(step, twin, request) if twin else _create(step, request)

        new = [triggering.run_for(date.info, RunType.BACKFILL, conf) for date in planned if date.run is None]
        created = triggering.create(step, new, ignores_pause=True, backfill_id=backfill.id)
        for date in planned:
            if date.run and date.action is Action.RERUN:
                edits.clear_instances(step, date.run, step.tx.all(tasks.OF_RUN, run_pk=date.run.id))
        taken = [date.run.id for date in planned if date.run and date.action is not Action.KEEP]
        step.tx.send(backfills.TAKE_QUEUED_RUNS, id=backfill.id, run_pks=taken, conf=conf if request.conf else None)
        # It may have taken the last runs of another.
        for backfill_id in {backfill.id, *(date.run.backfill_id for date in planned if date.run)}:
            step.tx.send(backfills.COMPLETE_IF_DONE, id=backfill_id)
        made = {run.logical_date: run for run in (*created, *step.tx.all(runs.SEVERAL, run_pks=taken))}

    return backfill, [PlannedDate(d.info, d.action, made.get(d.info.interval.start, d.run)) for d in planned]


def get(engine: Engine, backfill_id: int) -> BackfillRecord:
    with engine.database.session() as session:
        if backfill := session.first(backfills.GET, id=backfill_id):
            return backfill
    raise NotFoundError(f"There is no backfill {backfill_id}.")


def update(engine: Engine, backfill_id: int, *, paused: bool | None = None, max_active_runs: int | None = None) -> None:
    _check_limit(max_active_runs)
    with transition(engine, get(engine, backfill_id).dag_id) as step:
        step.tx.send(
            backfills.UPDATE, id=backfill_id, is_paused=paused, max_active_runs=max_active_runs, run_backwards=None
        )
        step.start_runs_in.add("")


def cancel(engine: Engine, backfill_id: int) -> None:
    """Drop the runs that have not started. Those that have go on to their end."""
    with transition(engine, get(engine, backfill_id).dag_id) as step:
        step.tx.send(backfills.CANCEL, id=backfill_id)
        step.tx.send(backfills.RELEASE_QUEUED_RUNS, id=backfill_id)
        step.tx.send(backfills.COMPLETE_IF_DONE, id=backfill_id)
        step.start_runs_in.add("")
        step.tell_waiters()


def _check_limit(max_active_runs: int | None) -> None:
    if max_active_runs is not None and not 1 <= max_active_runs <= MAX_RUNS:
        raise InvalidInputError(f"max_active_runs must be between 1 and {MAX_RUNS:,}, not {max_active_runs}.")


def _dates(engine: Engine, dag_id: str, request: BackfillRequest) -> list[RunInfo]:
    with engine.database.session() as session:
        dag = triggering.require_runnable(require_dag(session, dag_id))
        topology = engine.topology(session, dag.version_id)
    _check_limit(request.max_active_runs)
    if request.end < request.start:
        raise InvalidInputError(
            f"The end ({request.end.isoformat()}) is before the start ({request.start.isoformat()})."
        )
    if request.run_backwards and topology.awaited_by_next_run:
        raise InvalidInputError(f"DAG {dag_id!r} has tasks that depend on the past, so it cannot be run backwards.")
    if isinstance(dag.spec.schedule, Never | Once | Continuous):
        raise InvalidInputError(
            f"DAG {dag_id!r} has no recurring schedule, so there are no dates to backfill. "
            f"Use `backbeat dags trigger {dag_id} --logical-date DATE`."
        )
    return _dates_within_limit(engine, dag, request)


def _dates_within_limit(engine: Engine, dag: DagRow, request: BackfillRequest) -> list[RunInfo]:
    """Judges by a sample first, so that a range far past the limit is refused without walking all of it."""
    coming = timetables.runs_between(engine.timetable(dag), request.start, request.end)
    dates: list[RunInfo] = []
    while batch := list(itertools.islice(coming, _SAMPLE)):
        dates += batch
        if len(batch) < _SAMPLE:
            break
        first, last = dates[0].interval.start, dates[-1].interval.start
        expected = 1 + round((request.end - first) / (last - first) * (len(dates) - 1))
        if len(dates) > MAX_RUNS or expected > 10 * MAX_RUNS:
            raise InvalidInputError(
                f"That range has about {expected:,} runs, over the limit of {MAX_RUNS:,} for one backfill. "
                "Split it into shorter ranges."
            )
    return dates


def _unfinished_twin(step: Step, request: BackfillRequest) -> BackfillRecord | None:
    asked = (request.start, request.end, request.reprocess, False)
    unfinished = step.tx.all(backfills.OPEN, dag_id=step.dag_id)
    return next(
        (b for b in unfinished if (b.from_date, b.to_date, b.reprocess_behavior, b.is_cancelled) == asked), None
    )


def _plan(step: Step, request: BackfillRequest, dates: list[RunInfo], twin: BackfillRecord | None) -> list[PlannedDate]:
    query = RunQuery(dag_ids=(step.dag_id,), earliest=request.start, latest=request.end)
    existing = {run.logical_date: run for run in runs.find(step.tx, query)}

    def action(run: RunRow | None) -> Action:
        if run is None:
            return Action.CREATE
        if run.state not in FINISHED_RUN_STATES:
            return Action.WAIT
        again = request.reprocess is Reprocess.COMPLETED or (
            request.reprocess is Reprocess.FAILED and run.state is RunState.FAILED
        )
        done_by_twin = twin is not None and run.end_date is not None and run.end_date >= twin.created_at
        return Action.RERUN if again and not done_by_twin else Action.KEEP

    found = ((info, existing.get(info.interval.start)) for info in dates)
    return [PlannedDate(info, action(run), run) for info, run in found]


def _create(step: Step, request: BackfillRequest) -> BackfillRecord:
    return step.tx.one(
        backfills.CREATE,
        dag_id=step.dag_id,
        from_date=request.start,
        to_date=request.end,
        max_active_runs=request.max_active_runs or step.dag.spec.max_active_runs,
        run_backwards=request.run_backwards,
        reprocess_behavior=request.reprocess,
    )


def _resume(step: Step, twin: BackfillRecord, request: BackfillRequest) -> BackfillRecord:
    return step.tx.one(
        backfills.UPDATE,
        id=twin.id,
        is_paused=False,
        max_active_runs=request.max_active_runs,
        run_backwards=request.run_backwards,
    )
