"""Long lists of DAGs, their versions and their backfills."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import JSON

from backbeat.rules.graph import TaskSpec
from backbeat.rules.records import DagRecord
from backbeat.store.backfills import BackfillRecord
from backbeat.store.database import Session, as_json
from backbeat.store.paging import Page, Paging, page
from backbeat.store.tables import backfill, dag, dag_version, import_error, run


class ListedDag(DagRecord, frozen=True):
    has_import_errors: bool


class ListedVersion(Struct, frozen=True):
    id: int
    dag_id: str
    created_at: datetime
    version_number: int
    """A DAG's versions count from 1."""
    dag_display_name: str


class ListedBackfill(BackfillRecord, frozen=True):
    conf: dict[str, Any] | None
    dag_display_name: str


def _readable(column: Any) -> sa.ColumnElement[Any]:
    """Postgres refuses to look into JSON that holds a NUL, and one DAG's docs must not break the list of all."""
    return sa.cast(sa.func.replace(sa.cast(column, sa.Text), r"\u0000", r"\u0020"), JSON)


_DEFAULTS = TaskSpec(task_id="", operator="")
_SPEC = _readable(dag.c.spec)
_GRAPH_TEXT = sa.cast(dag_version.c.graph, sa.Text).collate("C")
_DISPLAY_NAME = sa.func.coalesce(_SPEC["display_name"].astext, dag.c.dag_id)


def display_name(dag_id: Any) -> sa.Label[Any]:
    return sa.select(_DISPLAY_NAME).where(dag.c.dag_id == dag_id).scalar_subquery().label("dag_display_name")


def version_number(dag_id: Any, version_id: Any) -> sa.Label[int]:
    earlier = dag_version.alias()
    so_far = sa.select(sa.func.count()).where(earlier.c.dag_id == dag_id, earlier.c.id <= version_id)
    return so_far.scalar_subquery().label("version_number")


def _as_array(rows: sa.Select[Any]) -> sa.ColumnElement[Any]:
    return sa.func.array(rows.correlate(dag).scalar_subquery())


def _of_last_run(column: Any) -> sa.ColumnElement[Any]:
    newest_first = sa.select(column).where(run.c.dag_id == dag.c.dag_id).order_by(run.c.dated.desc())
    return newest_first.limit(1).scalar_subquery()


_TASKS = sa.select(sa.func.json_array_elements(_readable(dag_version.c.graph)["tasks"], type_=JSON).label("task"))
_TASK = _TASKS.where(dag_version.c.id == dag.c.version_id).correlate(dag).subquery().c.task

_DAG_FIELDS = {
    "dag_display_name": _DISPLAY_NAME,
    "tags": _as_array(sa.select(sa.func.json_array_elements_text(_SPEC["tags"]))),
    "owners": _as_array(sa.select(sa.func.coalesce(_TASK["owner"].astext, _DEFAULTS.owner))),
    "has_asset_schedule": sa.func.cardinality(dag.c.asset_keys) > 0,
    "next_run_after": dag.c.next_run_after,
    "last_run_state": _of_last_run(run.c.state),
    "last_run_start_date": _of_last_run(run.c.start_date),
}


def dags(session: Session, paging: Paging) -> Page[ListedDag]:
    broken = sa.exists().where(import_error.c.filepath == dag.c.filepath).label("has_import_errors")
    rows = sa.select(*(dag.c[name] for name in DagRecord.__struct_fields__), broken)
    for owners in (each.value for each in paging.where if each.field == "owners"):
        rows = rows.where(may_have(dag.c.dag_id, "owner", owners))
    return page(session, rows, paging, ListedDag, ties=[dag.c.dag_id], fields=_DAG_FIELDS)


def may_have(dag_id: sa.Column[str], field: str, values: list[str]) -> sa.ColumnElement[bool]:
    """True at least for each DAG that has had a task whose `field` is one of the values.

    Searching a graph's text is far quicker than reading its JSON. A default is not written in it.
    """
    if getattr(_DEFAULTS, field) in values:
        return sa.true()
    return _with_graph(dag_id, (sa.func.strpos(_GRAPH_TEXT, f'"{field}":{as_json(value)}') > 0 for value in values))


def may_mention(dag_id: sa.Column[str], patterns: list[str]) -> sa.ColumnElement[bool]:
    """True at least for each DAG that has had a task with one of these LIKE patterns in its id."""
    expressions = (re.sub("[%_]+", '[^"]*', re.escape(f"%{pattern}")) for pattern in patterns)
    return _with_graph(dag_id, (_GRAPH_TEXT.regexp_match(f'"task_id":"{each}', flags="i") for each in expressions))


def _with_graph(dag_id: sa.Column[str], alternatives: Iterable[Any]) -> sa.ColumnElement[bool]:
    found = sa.select(dag_version.c.dag_id).where(sa.or_(sa.false(), *alternatives))
    return dag_id == sa.any_(sa.func.array(found.scalar_subquery()))


def versions(session: Session, paging: Paging) -> Page[ListedVersion]:
    key = dag_version.c.dag_id, dag_version.c.id
    return page(
        session,
        sa.select(*key, dag_version.c.created_at),
        paging,
        ListedVersion,
        ties=[dag_version.c.id],
        fields={"version_number": version_number(*key)},
        details=lambda row: [version_number(row.dag_id, row.id), display_name(row.dag_id)],
    )


def backfills(session: Session, paging: Paging) -> Page[ListedBackfill]:
    def details(row: Any) -> list[Any]:
        conf = sa.select(run.c.conf).where(run.c.backfill_id == row.id).limit(1)
        return [conf.scalar_subquery().label("conf"), display_name(row.dag_id)]

    return page(session, sa.select(backfill), paging, ListedBackfill, ties=[backfill.c.id], details=details)
