"""Backfills."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel

from backbeat.client.backfills import BackfillOptions
from backbeat.engine.backfills import Action, Reprocess
from backbeat.store.listed_dags import ListedBackfill
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, equal, only
from backbeat_web.api.shapes import Body, Count, Id, Text, When, fields_of

router = APIRouter(prefix="/backfills", tags=["Backfills"])

LIST = Listed("Backfill", {"dag_id": equal("dag_id")}, "id from_date to_date created_at completed_at")


class Backfill(BaseModel):
    id: int
    dag_id: str
    dag_display_name: str
    from_date: datetime
    to_date: datetime
    dag_run_conf: dict[str, Any] | None
    is_paused: bool
    reprocess_behavior: Reprocess
    max_active_runs: int
    created_at: datetime
    updated_at: datetime
    completed_at: datetime | None


class Backfills(BaseModel):
    backfills: list[Backfill]
    total_entries: int


class NewBackfill(Body):
    dag_id: Text
    from_date: When
    to_date: When
    run_backwards: bool = False
    dag_run_conf: dict[str, Any] | None = None
    reprocess_behavior: Reprocess = Reprocess.NONE
    max_active_runs: Count = 10
    run_on_latest_version: bool | None = None

    @property
    def options(self) -> BackfillOptions:
        return {
            "max_active_runs": self.max_active_runs,
            "run_backwards": self.run_backwards,
            "reprocess_behavior": self.reprocess_behavior,
            "conf": self.dag_run_conf,
        }


class PlannedRun(BaseModel):
    logical_date: datetime
    partition_key: None = None
    partition_date: None = None


class PlannedRuns(BaseModel):
    backfills: list[PlannedRun]
    total_entries: int


@router.get("")
def list_backfills(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> Backfills:
    page = client.listing.backfills(paging)
    return Backfills(backfills=list(map(_shown, page.items)), total_entries=page.total)


@router.post("")
def create_backfill(client: Caller, body: NewBackfill) -> Backfill:
    """The same request again, while the backfill is unfinished, resumes it."""
    record, _runs = client.start_backfill(body.dag_id, body.from_date, body.to_date, **body.options)
    return get_backfill(client, record.id)


@router.post("/dry_run")
def create_backfill_dry_run(client: Caller, body: NewBackfill) -> PlannedRuns:
    """The dates that would run."""
    planned = client.preview_backfill(body.dag_id, body.from_date, body.to_date, **body.options)
    dates = (each.info.interval.start for each in planned if each.action in (Action.CREATE, Action.RERUN))
    runs = [PlannedRun(logical_date=date) for date in dates]
    return PlannedRuns(backfills=runs, total_entries=len(runs))


@router.get("/{backfill_id}")
def get_backfill(client: Caller, backfill_id: Id) -> Backfill:
    return _shown(only(client.listing.backfills, f"backfill {backfill_id}", id=backfill_id))


@router.put("/{backfill_id}/pause")
def pause_backfill(client: Caller, backfill_id: Id) -> Backfill:
    client.pause_backfill(backfill_id)
    return get_backfill(client, backfill_id)


@router.put("/{backfill_id}/unpause")
def unpause_backfill(client: Caller, backfill_id: Id) -> Backfill:
    client.pause_backfill(backfill_id, paused=False)
    return get_backfill(client, backfill_id)


@router.put("/{backfill_id}/cancel")
def cancel_backfill(client: Caller, backfill_id: Id) -> Backfill:
    client.cancel_backfill(backfill_id)
    return get_backfill(client, backfill_id)


def _shown(backfill: ListedBackfill) -> Backfill:
    return Backfill(
        **fields_of(backfill, "id", "dag_id", "dag_display_name", "from_date", "to_date", "is_paused"),
        **fields_of(backfill, "reprocess_behavior", "max_active_runs", "created_at", "completed_at"),
        dag_run_conf=backfill.conf,
        updated_at=backfill.completed_at or backfill.created_at,
    )
