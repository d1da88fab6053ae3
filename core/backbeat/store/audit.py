"""Who did what. An entry outlives the DAG, the run and the user that it names."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from backbeat.store.database import Command, Session
from backbeat.store.paging import Condition, Page, Paging, having, page
from backbeat.store.tables import audit


class AuditRecord(Struct, frozen=True):
    id: int
    at: datetime
    username: str
    via: str
    event: str
    dag_id: str | None
    run_id: str | None
    details: dict[str, Any]


class AuditQuery(Paging, frozen=True, kw_only=True):
    """None means any."""

    dag_id: str | None = None
    run_id: str | None = None
    username: str | None = None
    event: str | None = None
    before: datetime | None = None
    after: datetime | None = None
    order_by: tuple[str, ...] = ("-id",)


WRITE = Command("""
    INSERT INTO audit (username, via, event, dag_id, run_id, details)
    VALUES (:username, :via, :event, :dag_id, :run_id, :details)
""")


def find(session: Session, query: AuditQuery) -> Page[AuditRecord]:
    where = [
        *query.where,
        *having(dag_id=query.dag_id, run_id=query.run_id, username=query.username, event=query.event),
    ]
    if query.before:
        where.append(Condition("at", "lt", query.before))
    if query.after:
        where.append(Condition("at", "gt", query.after))
    return page(session, sa.select(audit), replace(query, where=tuple(where)), AuditRecord, ties=[audit.c.id])
