"""Assets and their events. An asset exists while a task updates it or a DAG is scheduled on it."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec.structs import replace
from pydantic import BaseModel, Field

from backbeat.client import Client
from backbeat.client.overview import AssetSummary
from backbeat.errors import NotFoundError
from backbeat.rules.graph import AssetSpec
from backbeat.rules.records import DagRecord
from backbeat.store.listed_runs import ListedAssetEvent, ListedRun
from backbeat.store.paging import Condition, Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, among, between, equal, matching, only, select
from backbeat_web.api.runs import RUN
from backbeat_web.api.shapes import Body, Id, MapIndex, Name, Shallow, fields_of, id_of

router = APIRouter(tags=["Assets"])

GROUP = "asset"

LIST = Listed("Asset", {**matching(name="name", uri="uri"), "dag_ids": among("dag_ids", test="any")}, "id name uri")
AssetQuery = LIST.parameters(only_active=(bool, True))

EVENTS = Listed(
    "AssetEvent",
    {
        **{name: equal(name) for name in ("source_dag_id", "source_run_id", "source_task_id")},
        "source_map_index": equal("source_map_index", MapIndex),
        **matching(name="name"),
        **between("timestamp"),
    },
    "id source_dag_id source_run_id source_task_id source_map_index",
    timestamp="id",
)
EventQuery = EVENTS.parameters(asset_id=(Id | None, None))


class Stamps(BaseModel):
    """Both are when a DAG's file was last read, as nothing records when an asset was first named."""

    created_at: datetime
    updated_at: datetime


class DagReference(Stamps):
    dag_id: str


class TaskReference(DagReference):
    task_id: str


class LastEvent(BaseModel):
    id: int
    timestamp: datetime


class Asset(Stamps):
    id: int
    name: str
    uri: str
    scheduled_dags: list[DagReference]
    producing_tasks: list[TaskReference]
    last_asset_event: LastEvent | None
    group: str = GROUP
    extra: dict[str, Any] = {}
    consuming_tasks: list[TaskReference] = []
    aliases: list[str] = []
    watchers: list[str] = []


class Assets(BaseModel):
    assets: list[Asset]
    total_entries: int


class StartedRun(BaseModel):
    dag_id: str
    run_id: str
    state: str
    logical_date: datetime | None
    start_date: datetime = Field(description="Until it starts, when it was queued.")
    end_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    triggering: bool = True
    partition_key: None = None


class AssetEvent(BaseModel):
    id: int
    asset_id: int
    uri: str
    name: str
    extra: dict[str, Any]
    timestamp: datetime
    source_dag_id: str | None
    source_run_id: str | None
    source_task_id: str | None
    source_map_index: int
    created_dagruns: list[StartedRun]
    group: str = GROUP
    partition_key: None = None


class AssetEvents(BaseModel):
    asset_events: list[AssetEvent]
    total_entries: int


class NewEvent(Body):
    asset_id: Id
    extra: Annotated[dict[str, Any], Shallow] | None = None
    partition_key: None = None


class _Known:
    def __init__(self, summary: AssetSummary) -> None:
        self.summary = summary
        self.name = summary.name
        self.uri = summary.uri or summary.name
        self.id = id_of(self.uri)
        self.dag_ids = {*summary.consumers, *summary.producers}


@router.get("/assets")
def get_assets(client: Caller, given: Annotated[AssetQuery, Query()]) -> Assets:  # type: ignore[valid-type]
    page = select(map(_Known, client.overview.assets()), LIST.paging(given))
    return Assets(assets=_shown(client, page.items), total_entries=page.total)


@router.get("/assets/events")
def get_asset_events(client: Caller, given: Annotated[EventQuery, Query()]) -> AssetEvents:  # type: ignore[valid-type]
    paging = EVENTS.paging(given)
    if (asset_id := fields_of(given, "asset_id")["asset_id"]) is not None:
        paging = replace(paging, where=(*paging.where, Condition("keys", "any", [_find(client, asset_id).summary.key])))
    return _events(client, paging)


@router.post("/assets/events")
def create_asset_event(client: Caller, body: NewEvent) -> AssetEvent:
    asset = _find(client, body.asset_id)
    event = client.emit_asset_event(AssetSpec(asset.uri, asset.name), body.extra)
    return _shown_event(only(client.listing.asset_events, f"asset event {event.id}", id=event.id), {})


@router.get("/assets/{asset_id}")
def get_asset(client: Caller, asset_id: Id) -> Asset:
    return _shown(client, [_find(client, asset_id)])[0]


@router.get(RUN + "/upstreamAssetEvents")
def get_upstream_asset_events(client: Caller, dag_id: Name, dag_run_id: Name) -> AssetEvents:
    client.run(dag_id, dag_run_id)
    return _events(client, _all_with("id", [each.id for each in client.listing.triggering_events(dag_id, dag_run_id)]))


def _find(client: Client, asset_id: int) -> _Known:
    for asset in map(_Known, client.overview.assets()):
        if asset.id == asset_id:
            return asset
    raise NotFoundError(f"There is no asset with the asset_id {asset_id}.")


def _all_with(field: str, values: list[Any]) -> Paging:
    return Paging(where=(Condition(field, "in", values),), limit=None)


def _shown(client: Client, assets: list[_Known]) -> list[Asset]:
    found = client.listing.dags(_all_with("dag_id", [dag_id for asset in assets for dag_id in asset.dag_ids]))
    dags = {dag.dag_id: dag for dag in found.items}
    latest = {
        event.key: LastEvent(id=event.id, timestamp=event.timestamp)
        for event in client.listing.last_asset_events([asset.summary.key for asset in assets])
    }
    return [
        Asset(
            **fields_of(asset, "id", "name", "uri"),
            **_stamps(dags[min(asset.dag_ids)]),
            scheduled_dags=[DagReference(dag_id=each, **_stamps(dags[each])) for each in asset.summary.consumers],
            producing_tasks=[
                TaskReference(dag_id=dag_id, task_id=task.task_id, **_stamps(dags[dag_id]))
                for dag_id in dict.fromkeys(asset.summary.producers)
                for task in client.summaries.graph(dags[dag_id].version_id).tasks
                if any(outlet.uri == asset.uri for outlet in task.outlets)
            ],
            last_asset_event=latest.get(asset.summary.key),
        )
        for asset in assets
    ]


def _stamps(dag: DagRecord) -> dict[str, Any]:
    return {"created_at": dag.parsed_at, "updated_at": dag.parsed_at}


def _events(client: Client, paging: Paging) -> AssetEvents:
    page = client.listing.asset_events(paging)
    started = client.listing.runs(_all_with("id", [pk for event in page.items for pk in event.started_run_pks]))
    runs = {run.id: run for run in started.items}
    return AssetEvents(asset_events=[_shown_event(event, runs) for event in page.items], total_entries=page.total)


def _shown_event(event: ListedAssetEvent, runs: dict[int, ListedRun]) -> AssetEvent:
    return AssetEvent(
        **fields_of(event, "id", "extra", "timestamp"),
        **fields_of(event, "source_dag_id", "source_run_id", "source_task_id", "source_map_index"),
        **fields_of(event.asset, "uri", "name"),
        asset_id=id_of(event.asset.uri),
        created_dagruns=[_started(runs[pk]) for pk in event.started_run_pks if pk in runs],
    )


def _started(run: ListedRun) -> StartedRun:
    return StartedRun(
        **fields_of(run, "dag_id", "run_id", "state", "logical_date", "end_date"),
        **fields_of(run, "data_interval_start", "data_interval_end"),
        start_date=run.start_date or run.queued_at,
    )
