"""Making runs."""

import json
import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from backbeat.engine.engine import Engine, require_dag
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.errors import ConflictError, InvalidInputError
from backbeat.rules.params import resolve_params
from backbeat.rules.records import RunRequest, Triggered
from backbeat.rules.schedule import RunInfo
from backbeat.rules.states import RunType
from backbeat.store import notes, runs
from backbeat.store.dags import DagRow
from backbeat.store.database import Session, as_json

MAX_CONF_BYTES = 1024 * 1024
MAX_CONF_DEPTH = 64
MAX_RUN_ID_LENGTH = 250

_RESERVED_PREFIXES = tuple(f"{kind}__" for kind in RunType if kind is not RunType.MANUAL)


def trigger(
    engine: Engine,
    dag: DagRow,
    requests: Sequence[RunRequest],
    *,
    always_dated: bool = False,
    scope: str = "",
    ignores_pause: bool = False,
    also: Callable[[Session, list[Triggered]], object] = lambda _tx, _made: None,
) -> list[Triggered]:
    """Make a manual run for each request, and start those that have room. `also` writes in the same transaction.

    `dag` must have been read just now, since default dates come from the time of that.
    """
    require_runnable(dag)
    confs = [encode_conf(dag, request.conf) for request in requests]

    while True:
        # A microsecond apart and all in the past, so that each has its own date and none has to wait.
        moments = (dag.now - timedelta(microseconds=back) for back in range(len(requests), 0, -1))
        wanted = [_manual_run(engine, dag, *each, always_dated) for each in zip(requests, confs, moments, strict=True)]
        try:
            with transition(engine, dag.dag_id) as step:
                made = _create_manual(step, requests, wanted, scope, ignores_pause)
                also(step.tx, made)
                return made
        except _MomentTakenError:
            with engine.database.session() as session:
                dag = require_dag(session, dag.dag_id)


class _MomentTakenError(Exception):
    """Someone else's run got the very microsecond that was chosen as a default date."""


def _create_manual(
    step: Step, requests: Sequence[RunRequest], wanted: list[runs.NewRun], scope: str, ignores_pause: bool
) -> list[Triggered]:
    created = {run.run_id: run for run in create(step, wanted, scope=scope, ignores_pause=ignores_pause)}
    results = []
    for request, new in zip(requests, wanted, strict=True):
        if run := created.pop(new.run_id, None):
            if request.note:
                notes.save(step.tx, request.note, run.id)
            results.append(Triggered(run, created=True))
            continue
        if request.run_id is not None:
            run = step.tx.first(runs.NAMED, dag_id=step.dag_id, run_id=request.run_id)
        if run is None and request.logical_date is not None:
            run = step.tx.first(runs.DATED, dag_id=step.dag_id, logical_date=request.logical_date)
            # Someone may have given a run of another date the id that this date would get.
            run = run or step.tx.first(runs.NAMED, dag_id=step.dag_id, run_id=new.run_id)
        if run is None:
            raise _MomentTakenError
        results.append(Triggered(run, created=False))
    if any(new.run_after > step.dag.now for new in wanted):
        step.wake_schedulers()
    return results


def create(
    step: Step,
    new: Sequence[runs.NewRun],
    *,
    scope: str = "",
    ignores_pause: bool = False,
    backfill_id: int | None = None,
) -> list[runs.RunRow]:
    """Queue runs, leaving out those whose id or date is taken."""
    step.start_runs_in.add(scope)
    return step.tx.all(
        runs.CREATE,
        dag_id=step.dag_id,
        scope=scope,
        ignores_pause=ignores_pause,
        backfill_id=backfill_id,
        runs=as_json(new),
    )


def run_for(info: RunInfo, run_type: RunType, conf: str = "{}") -> runs.NewRun:
    start = info.interval.start.astimezone(UTC)
    return runs.NewRun(
        run_id=f"{run_type}__{start.isoformat()}",
        run_type=run_type,
        run_after=info.run_after,
        logical_date=start,
        data_interval_start=start,
        data_interval_end=info.interval.end,
        conf=conf,
    )


def undated_run_id(run_type: RunType, run_after: datetime) -> str:
    return f"{run_type}__{run_after.astimezone(UTC).isoformat()}_{secrets.token_hex(4)}"


def require_runnable(dag: DagRow) -> DagRow:
    if dag.is_stale:
        raise ConflictError(
            f"DAG {dag.dag_id!r} cannot run: {dag.filepath} is gone, fails to load or no longer defines it. "
            "See `backbeat dags list-import-errors`."
        )
    return dag


def encode_conf(dag: DagRow, conf: object) -> str:
    """The JSON of a conf that the DAG's params accept."""
    if not isinstance(conf, dict):
        raise InvalidInputError(f'Conf must be a JSON object such as {{"key": 1}}, not {type(conf).__name__}.')
    _check_depth(conf)
    try:
        text = json.dumps(conf, allow_nan=False, ensure_ascii=False)
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"Conf cannot be stored as JSON: {error}.") from None
    if size > MAX_CONF_BYTES:
        raise InvalidInputError(f"Conf is {size:,} bytes of JSON, over the limit of {MAX_CONF_BYTES:,}.")
    if dag.spec.params:
        resolve_params(dag.spec.params, json.loads(text))
    return text


def _check_depth(conf: dict[Any, Any]) -> None:
    level: list[Any] = [conf]
    for _ in range(MAX_CONF_DEPTH):
        values = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        # Keyed by identity, or a container that holds itself twice would double the work at each level.
        level = list({id(value): value for value in values if isinstance(value, dict | list | tuple)}.values())
        if not level:
            return
    raise InvalidInputError(f"Conf is nested more than {MAX_CONF_DEPTH} levels deep.")


def _manual_run(
    engine: Engine, dag: DagRow, request: RunRequest, conf: str, now: datetime, always_dated: bool
) -> runs.NewRun:
    _check_run_id(request.run_id)
    airflow3 = dag.spec.dialect == "airflow3"
    date = request.logical_date or (now if always_dated or not airflow3 else None)
    run_after = request.run_after or date or now
    if date is None:
        run_id = request.run_id or undated_run_id(RunType.MANUAL, run_after)
        return runs.NewRun(run_id=run_id, run_type=RunType.MANUAL, run_after=run_after, conf=conf)
    interval = request.interval or engine.timetable(dag).manual_interval(run_after if airflow3 else date)
    return runs.NewRun(
        run_id=request.run_id or f"{RunType.MANUAL}__{date.astimezone(UTC).isoformat()}",
        run_type=RunType.MANUAL,
        run_after=run_after,
        logical_date=date,
        data_interval_start=interval.start,
        data_interval_end=interval.end,
        conf=conf,
    )


def _check_run_id(run_id: str | None) -> None:
    if run_id is None:
        return
    if not isinstance(run_id, str) or not 0 < len(run_id) <= MAX_RUN_ID_LENGTH or not run_id.isprintable():
        raise InvalidInputError(f"A run id must be 1 to {MAX_RUN_ID_LENGTH} printable characters.")
    if run_id.startswith(_RESERVED_PREFIXES):
        raise InvalidInputError(f"Run id {run_id!r} starts like one of the scheduler's own. Choose another.")
