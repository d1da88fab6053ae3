"""The audit log, which Airflow calls event logs."""

import json
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.store.audit import AuditQuery, AuditRecord
from backbeat.store.paging import Page, Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Filter, Listed, among, equal, matching, only
from backbeat_web.api.shapes import Id, When, fields_of

router = APIRouter(prefix="/eventLogs", tags=["Audit log"])

LIST = Listed(
    "EventLog",
    {
        **{name: equal(name) for name in ("dag_id", "run_id", "event")},
        **matching(dag_id="dag_id", run_id="run_id", event="event", owner="username"),
        "owner": equal("username"),
        "included_events": among("event"),
        "excluded_events": among("event", test="not_in"),
        "before": Filter("at", "lt", When),
        "after": Filter("at", "gt", When),
    },
    "id dag_id run_id event",
    event_log_id="id",
    when="id",
    dttm="id",
    owner="username",
)


class EventLog(BaseModel):
    event_log_id: int
    when: datetime
    event: str
    owner: str
    dag_id: str | None
    run_id: str | None
    extra: str
    task_id: None = None
    map_index: None = None
    try_number: None = None
    logical_date: None = None


class EventLogs(BaseModel):
    event_logs: list[EventLog]
    total_entries: int


@router.get("")
def get_event_logs(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> EventLogs:
    page = _page(client, paging)
    return EventLogs(event_logs=list(map(_shown, page.items)), total_entries=page.total)


@router.get("/{event_log_id}")
def get_event_log(client: Caller, event_log_id: Id) -> EventLog:
    return _shown(only(lambda paging: _page(client, paging), f"event log {event_log_id}", id=event_log_id))


def _page(client: Client, paging: Paging) -> Page[AuditRecord]:
    return client.audit_log(AuditQuery(**fields_of(paging, *Paging.__struct_fields__)))


def _shown(entry: AuditRecord) -> EventLog:
    return EventLog(
        **fields_of(entry, "event", "dag_id", "run_id"),
        event_log_id=entry.id,
        when=entry.at,
        owner=entry.username,
        extra=json.dumps({"via": entry.via, **entry.details}),
    )
