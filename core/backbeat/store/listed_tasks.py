"""Long lists of task instances.

Every index on their table slows every task, so a search is narrowed through the runs, which are far fewer.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from backbeat.rules.records import TaskRecord
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.store import notes
from backbeat.store.database import Session
from backbeat.store.listed_dags import may_have, may_mention, version_number
from backbeat.store.listed_runs import OF_RUN, duration
from backbeat.store.paging import Page, Paging, narrowed, page
from backbeat.store.tables import PHASE, run, task_instance, task_try

_SAMPLED_RUNS = 200
_MOST_RUNS_LOOKED_UP = 5000


class ListedTask(TaskRecord, frozen=True):
    run_pk: int
    logical_date: datetime | None
    run_after: datetime
    version_id: int
    pool: str
    pool_slots: int
    queue: str
    priority: int
    note: str | None
    rendered: dict[str, str] | None
    """JSON text for each template field of the latest try."""


_KEY = (task_instance.c.run_pk, task_instance.c.task_id, task_instance.c.map_index)
_OWN = [column for column in task_instance.c if column.name in set(ListedTask.__struct_fields__) - {"dag_id"}]

_FIELDS = {
    "start_date": task_instance.c.start_date,
    "end_date": task_instance.c.end_date,
    "id": task_instance.c.run_pk,
    "duration": duration(task_instance),
    "updated_at": sa.func.greatest(task_instance.c.queued_at, task_instance.c.start_date, task_instance.c.end_date),
    "data_interval_start": run.c.data_interval_start,
    "data_interval_end": run.c.data_interval_end,
    "version_number": version_number(run.c.dag_id, task_instance.c.version_id),
}


def tasks(session: Session, paging: Paging) -> Page[ListedTask]:
    rows = sa.select(*OF_RUN, *_OWN).join_from(task_instance, run).where(*_implied(session, paging))
    near = _near_top(session, rows, paging)
    return page(session, rows, paging, ListedTask, ties=_KEY, fields=_FIELDS, details=_details, near=near)


def _details(row: Any) -> list[Any]:
    this_try = (task_try.c[name] == row[name] for name in ("run_pk", "task_id", "map_index", "try_number"))
    rendered = sa.select(task_try.c.rendered).where(*this_try).scalar_subquery().label("rendered")
    return [notes.column(row.run_pk, row.task_id, row.map_index), rendered]


def _open_at(moment: object) -> sa.ColumnElement[bool]:
    """Nothing happens to a task after its run's end. Only a run that ended on an error leaves tasks unfinished."""
    return sa.or_(run.c.end_date.is_(None), run.c.end_date >= moment, run.c.error.is_not(None))


def _long_enough_for(session: Session, seconds: object) -> sa.ColumnElement[bool]:
    """No task outlasts its run, unless the run has started again or was timed by Airflow.

    The planner cannot guess how many runs that leaves, and past a point it is quicker to read every task.
    """
    is_unbounded = sa.or_(_open_at(sa.func.now()), run.c.clear_number > 0, run.c.imported_at.is_not(None))
    long_enough = sa.select(run.c.id).where(sa.or_(duration(run) >= seconds, is_unbounded))
    run_pks = session.select(long_enough.limit(_MOST_RUNS_LOOKED_UP), int)
    return sa.true() if len(run_pks) == _MOST_RUNS_LOOKED_UP else task_instance.c.run_pk.in_(run_pks)


class _Ceiling(NamedTuple):
    """What a field of a task cannot exceed."""

    of_run: sa.ColumnElement[Any]
    may_reach: Callable[[Session, object], sa.ColumnElement[bool]]
    """True at least for the runs in which a task's field can be that high."""
    kind: type[object]


_RUNS_END = _Ceiling(run.c.end_date, lambda _session, moment: _open_at(moment), datetime)
_CEILINGS = {
    **dict.fromkeys(("start_date", "end_date", "updated_at"), _RUNS_END),
    "duration": _Ceiling(duration(run), _long_enough_for, float),
}


def _implied(session: Session, paging: Paging) -> Iterator[sa.ColumnElement[bool]]:
    for each in paging.where:
        if each.field in _CEILINGS and each.test in ("gt", "gte"):
            yield _CEILINGS[each.field].may_reach(session, each.value)
        elif each.field == "task_id" and each.test in ("like", "prefix") and _is_across_dags(paging):
            yield may_mention(run.c.dag_id, each.value)
        elif each.field in ("pool", "queue") and each.test == "in":
            yield may_have(run.c.dag_id, each.field, each.value)
        elif each.field == "state" and each.test == "in":
            if FINISHED_TASK_STATES.isdisjoint(each.value):
                yield _open_at(sa.func.now())
            elif TaskState.SUCCESS not in each.value:
                # The index of each run's progress is small enough to be read whole.
                phases = {state if state in FINISHED_TASK_STATES else TaskState.NONE for state in each.value}
                phase = sa.literal_column(PHASE.replace("state", "task_instance.state"), sa.Text)
                yield sa.and_(phase.in_(sorted(phases)), task_instance.c.position >= 0)


def _near_top(session: Session, rows: sa.Select[Any], paging: Paging) -> list[sa.ColumnElement[bool]]:
    """For the latest or longest tasks: the page reaches no lower than it would within the latest or longest runs."""
    name = next((name for name in _CEILINGS if paging.order_by[:1] == (f"-{name}",)), None)
    if name is None or not paging.limit or not _is_across_dags(paging):
        return []
    ceiling, field = _CEILINGS[name], _FIELDS[name]
    top = sa.select(run.c.id).order_by(ceiling.of_run.desc().nulls_last()).limit(_SAMPLED_RUNS).correlate(None)
    is_sampled = run.c.id == sa.any_(sa.func.array(top.scalar_subquery()))
    values = narrowed(rows, paging, _FIELDS).with_only_columns(field).where(is_sampled, field.is_not(None))
    last_place = values.order_by(field.desc()).offset(paging.offset + paging.limit - 1).limit(1)
    return [ceiling.may_reach(session, value) for value in session.select(last_place, ceiling.kind)]


def _is_across_dags(paging: Paging) -> bool:
    return not any(each.field == "dag_id" and each.test == "in" for each in paging.where)
