"""XCom rows."""

from typing import Any

import sqlalchemy as sa

from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import XComQuery, XComRecord
from backbeat.store.database import Command, Session, Statement
from backbeat.store.tables import run, xcom
from backbeat.store.tasks import KEY

_OVERWRITE = """
    ON CONFLICT (run_pk, task_id, map_index, key) DO UPDATE
    SET value = excluded.value, length = excluded.length, timestamp = clock_timestamp()
"""

SAVE = Command(f"INSERT INTO xcom VALUES (:run_pk, :task_id, :map_index, :key, :value, :length) {_OVERWRITE}")

# The share lock makes whoever takes the token away wait for this commit, so no write lands after it.
SAVE_IF_HELD = Statement(
    f"""
    INSERT INTO xcom
    SELECT run_pk, task_id, map_index, :key::text, :value::text, :length::int FROM task_instance
    WHERE {KEY} AND token = :token AND state <> 'restarting' FOR SHARE
    {_OVERWRITE} RETURNING true
    """,
    bool,
)

LENGTH = Statement(
    f"""
    SELECT length FROM xcom
    WHERE run_pk = :run_pk AND task_id = :task_id AND map_index = {UNMAPPED} AND key = :key AND length IS NOT NULL
    """,
    int,
)

COUNT_MAPPED = Statement(
    "SELECT count(*) FROM xcom WHERE run_pk = :run_pk AND task_id = :task_id AND map_index >= 0 AND key = :key", int
)

# What a reducer and a plain `xcom_pull` ask for, many times a second.
_OF_ONE_TASK = """
    FROM xcom
    WHERE run_pk = (SELECT id FROM run WHERE dag_id = :dag_id AND run_id = :run_id)
      AND task_id = :task_id AND map_index BETWEEN :first AND :last AND key = :key
"""
_PAGE_OF_ONE_TASK = Statement(
    f"SELECT task_id, map_index, key, value {_OF_ONE_TASK} ORDER BY map_index OFFSET :offset LIMIT :limit", XComRecord
)


def find(session: Session, query: XComQuery) -> list[XComRecord]:
    indexes = query.map_indexes
    simple = query.key is not None and query.up_to is None and not query.newest_first
    if simple and query.task_ids is not None and len(query.task_ids) == 1 and (indexes is None or len(indexes) == 1):
        first, last = (indexes[0], indexes[0]) if indexes else (UNMAPPED, 2**31 - 1)
        return session.all(
            _PAGE_OF_ONE_TASK,
            **{name: getattr(query, name) for name in ("dag_id", "run_id", "key", "offset", "limit")},
            task_id=query.task_ids[0],
            first=first,
            last=last,
        )
    newest, in_order = (run.c.dated.desc(), xcom.c.timestamp.desc()), (xcom.c.task_id, xcom.c.map_index, xcom.c.key)
    rows = _matching(query, *(xcom.c[name] for name in XComRecord.__struct_fields__))
    page = rows.order_by(*(newest if query.newest_first else in_order)).offset(query.offset).limit(query.limit)
    return session.select(page, XComRecord)


def count(session: Session, query: XComQuery) -> int:
    return session.select(_matching(query, sa.func.count()), int)[0]


def _matching(query: XComQuery, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    where = [
        run.c.dag_id == query.dag_id,
        run.c.run_id == query.run_id if query.up_to is None else run.c.dated <= query.up_to,
    ]
    if query.key is not None:
        where.append(xcom.c.key == query.key)
    if query.task_ids is not None:
        where.append(xcom.c.task_id.in_(query.task_ids))
    if query.map_indexes is not None:
        where.append(xcom.c.map_index.in_(query.map_indexes))
    return sa.select(*columns).join_from(run, xcom).where(*where)
