"""Long lists of runs and of what they leave: XComs and asset events."""

import itertools
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from backbeat.rules.records import AssetEventRecord, RunRecord, RunRemarks
from backbeat.rules.states import RunState, TaskState
from backbeat.store import notes
from backbeat.store.database import Session, Statement
from backbeat.store.listed_dags import display_name, version_number
from backbeat.store.paging import Page, Paging, page
from backbeat.store.parking import ACTIVE
from backbeat.store.tables import asset_delivery, asset_event, audit, run, xcom
from backbeat.store.tasks import KEY


class ListedRun(RunRecord, frozen=True):
    note: str | None
    dag_display_name: str
    triggered_by: tuple[str, str] | None
    """The user's name, and the way by which they came."""


class ListedXCom(Struct, frozen=True):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    key: str
    timestamp: datetime
    logical_date: datetime | None
    run_after: datetime
    dag_display_name: str


class ListedAssetEvent(AssetEventRecord, frozen=True, kw_only=True):
    started_run_pks: list[int]


class RunCounts(Struct, frozen=True):
    dag_id: str
    dag_display_name: str
    counts: dict[RunState, int]


class LastEvent(Struct, frozen=True):
    key: str
    id: int
    timestamp: datetime


class PoolUse(Struct, frozen=True):
    pool: str
    state: TaskState
    slots: int


LAST_EVENTS = Statement(
    """
    SELECT DISTINCT ON (key) key, id, timestamp FROM asset_event, unnest(keys) AS key
    WHERE key = ANY(:keys) ORDER BY key, id DESC
    """,
    LastEvent,
)

DELETE_XCOM = Statement(f"DELETE FROM xcom WHERE {KEY} AND key = :key RETURNING true", bool)

# A part for each partial index.
POOL_USE = Statement(
    " UNION ALL ".join(
        f"SELECT pool, state, sum(pool_slots) AS slots FROM task_instance WHERE scope = '' AND {which} GROUP BY 1, 2"
        for which in (ACTIVE, "state = 'scheduled'", "state = 'deferred'")
    ),
    PoolUse,
)

OF_RUN = (run.c.dag_id, run.c.run_id, run.c.logical_date, run.c.run_after)


def duration(table: sa.Table) -> sa.ColumnElement[Any]:
    return sa.func.date_part("epoch", table.c.end_date - table.c.start_date, type_=sa.Float)


def _of_trigger(column: Any, dag_id: Any, run_id: Any) -> sa.ColumnElement[Any]:
    entries = sa.select(column).where(audit.c.dag_id == dag_id, audit.c.run_id == run_id, audit.c.event == "trigger")
    # Not ORDER BY id, which tempts the planner to walk the whole log backwards.
    return entries.order_by(audit.c.at.desc()).limit(1).scalar_subquery()


_RUN_FIELDS = {
    "duration": duration(run),
    "updated_at": sa.func.greatest(run.c.queued_at, run.c.start_date, run.c.end_date),
    "conf": sa.cast(run.c.conf, sa.Text),
    "version_number": version_number(run.c.dag_id, run.c.version_id),
    "username": _of_trigger(audit.c.username, run.c.dag_id, run.c.run_id),
}


def runs(session: Session, paging: Paging) -> Page[ListedRun]:
    def details(row: Any) -> list[Any]:
        who = _of_trigger(sa.func.json_build_array(audit.c.username, audit.c.via), row.dag_id, row.run_id)
        return [notes.column(row.id), display_name(row.dag_id), who.label("triggered_by")]

    rows = sa.select(*(run.c[name] for name in RunRecord.__struct_fields__))
    return page(session, rows, paging, ListedRun, ties=[run.c.id], fields=_RUN_FIELDS, details=details)


def remarks(session: Session, dag_id: str, run_id: str) -> RunRemarks:
    run_pk = sa.select(run.c.id).where(run.c.dag_id == dag_id, run.c.run_id == run_id).scalar_subquery()
    who = _of_trigger(audit.c.username, dag_id, run_id).label("triggering_user_name")
    [found] = session.select(sa.select(notes.column(run_pk), who), RunRemarks)
    return found


def run_counts(session: Session, dag_ids: list[str] | None) -> list[RunCounts]:
    """Each other state has an index, so the successes are what is left of the total, and their rows are not read."""
    chosen = [run.c.dag_id.in_(dag_ids)] if dag_ids else []
    per_dag = sa.select(run.c.dag_id, sa.func.count().label("runs")).where(*chosen).group_by(run.c.dag_id)
    total = per_dag.subquery()
    rows = sa.select(total.c.dag_id, display_name(total.c.dag_id)).order_by(total.c.dag_id)
    counts: dict[RunState, Any] = dict.fromkeys(RunState, total.c.runs)
    for state in counts.keys() - {RunState.SUCCESS}:
        part = per_dag.where(run.c.state == state).subquery()
        rows = rows.outerjoin_from(total, part, part.c.dag_id == total.c.dag_id)
        counts[state] = sa.func.coalesce(part.c.runs, 0)
        counts[RunState.SUCCESS] -= counts[state]
    by_state = sa.func.json_build_object(*itertools.chain(*counts.items())).label("counts")
    return session.select(rows.add_columns(by_state), RunCounts)


def xcoms(session: Session, paging: Paging) -> Page[ListedXCom]:
    rows = sa.select(*OF_RUN, xcom.c.task_id, xcom.c.map_index, xcom.c.key, xcom.c.timestamp).join_from(xcom, run)
    return page(
        session, rows, paging, ListedXCom, ties=xcom.primary_key, details=lambda row: [display_name(row.dag_id)]
    )


def _started_by(event_id: Any) -> sa.ColumnElement[Any]:
    started = sa.select(asset_delivery.c.run_pk).where(asset_delivery.c.event_id == event_id)
    return sa.func.array(started.where(asset_delivery.c.run_pk.is_not(None)).scalar_subquery())


def asset_events(session: Session, paging: Paging) -> Page[ListedAssetEvent]:
    return page(
        session,
        sa.select(*(asset_event.c[name] for name in AssetEventRecord.__struct_fields__)),
        paging,
        ListedAssetEvent,
        ties=[asset_event.c.id],
        fields={"keys": asset_event.c["keys"], "name": asset_event.c.asset["name"].astext},
        details=lambda row: [_started_by(row.id).label("started_run_pks")],
    )
