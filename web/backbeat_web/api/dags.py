"""DAGs, their tags and their tallies of runs."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query
from msgspec.structs import replace
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.rules import timetables
from backbeat.rules.schedule import AssetCondition, Continuous, Never, Once
from backbeat.rules.states import RunState
from backbeat.store.listed_dags import ListedDag
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Filter, Listed, among, equal, matching, only, select
from backbeat_web.api.shapes import BUNDLE, Body, Name, Text, fields_of, id_of
from backbeat_web.api.versions import DagVersion, versions_by_id

router = APIRouter(tags=["DAGs"])

LIST = Listed(
    "Dag",
    {
        "tags": among("tags", test="any"),
        "owners": among("owners", test="any"),
        "paused": equal("is_paused", bool),
        "exclude_stale": Filter("is_stale", "in", bool, lambda exclude: [False, not exclude]),
        "has_import_errors": equal("has_import_errors", bool),
        "has_asset_schedule": equal("has_asset_schedule", bool),
        "last_dag_run_state": equal("last_run_state", RunState),
        **matching(dag_id="dag_id", dag_display_name="dag_display_name"),
    },
    "dag_id dag_display_name last_run_state last_run_start_date",
    next_dagrun="next_run_after",
    state="last_run_state",
    start_date="last_run_start_date",
)
_OPTIONS: dict[str, Any] = {"exclude_stale": (bool, True), "tags_match_mode": (Literal["any", "all"], "any")}
_Mask = list[Literal["is_paused"]]
DagQuery = LIST.parameters(**_OPTIONS)
PatchQuery = LIST.parameters(**_OPTIONS, update_mask=(_Mask, []))

TAGS = Listed("DagTag", matching(tag_name="name"), "name")


class Tag(BaseModel):
    name: str
    dag_id: str
    dag_display_name: str


class Dag(BaseModel):
    dag_id: str
    dag_display_name: str
    description: str | None
    is_paused: bool
    is_stale: bool
    has_import_errors: bool
    last_parsed_time: datetime
    fileloc: str
    relative_fileloc: str
    file_token: str
    tags: list[Tag]
    owners: list[str]
    timetable_summary: str | None
    timetable_periodic: bool
    is_backfillable: bool
    max_active_tasks: int
    max_active_runs: int
    max_consecutive_failed_dag_runs: int
    has_task_concurrency_limits: bool
    next_dagrun_logical_date: datetime | None
    next_dagrun_data_interval_start: datetime | None
    next_dagrun_data_interval_end: datetime | None
    next_dagrun_run_after: datetime | None
    bundle_name: str = BUNDLE
    timetable_partitioned: bool = False
    timetable_description: None = None
    bundle_version: None = None
    last_parse_duration: None = None
    last_expired: None = None
    allowed_run_types: None = None


class DagDetails(Dag):
    catchup: bool
    start_date: datetime | None
    end_date: datetime | None
    timezone: str
    doc_md: str | None
    is_paused_upon_creation: bool
    dag_run_timeout: timedelta | None
    asset_expression: dict[str, Any] | None
    params: dict[str, Any]
    concurrency: int
    active_runs_count: int
    last_parsed: datetime
    latest_dag_version: DagVersion
    render_template_as_native_obj: bool = False
    template_search_path: None = None
    default_args: None = None


class Dags(BaseModel):
    dags: list[Dag]
    total_entries: int


class DagPatch(Body):
    is_paused: bool


class Tags(BaseModel):
    tags: list[str]
    total_entries: int


class StateCount(BaseModel):
    state: RunState
    count: int


class DagStats(BaseModel):
    dag_id: str
    dag_display_name: str
    stats: list[StateCount]


class DagsStats(BaseModel):
    dags: list[DagStats]
    total_entries: int


@router.get("/dags")
def get_dags(client: Caller, given: Annotated[DagQuery, Query()]) -> Dags:  # type: ignore[valid-type]
    page = client.listing.dags(_paging(given))
    return Dags(dags=[shown(client, dag) for dag in page.items], total_entries=page.total)


@router.patch("/dags")
def patch_dags(client: Caller, body: DagPatch, given: Annotated[PatchQuery, Query()]) -> Dags:  # type: ignore[valid-type]
    """Pause or unpause a page of DAGs. Without a pattern there are none; `~` matches all."""
    paging = _paging(given)
    if not any(each.field == "dag_id" for each in paging.where):
        return Dags(dags=[], total_entries=0)
    page = client.listing.dags(paging)
    return Dags(dags=[patch_dag(client, dag.dag_id, body) for dag in page.items], total_entries=page.total)


@router.get("/dags/{dag_id}")
def get_dag(client: Caller, dag_id: Name) -> Dag:
    return shown(client, _find(client, dag_id))


@router.patch("/dags/{dag_id}")
def patch_dag(
    client: Caller, dag_id: Name, body: DagPatch, update_mask: Annotated[_Mask | None, Query()] = None
) -> Dag:
    (client.pause if body.is_paused else client.unpause)(dag_id)
    return get_dag(client, dag_id)


@router.delete("/dags/{dag_id}", status_code=204)
def delete_dag(client: Caller, dag_id: Name) -> None:
    client.delete_dag(dag_id)


@router.get("/dags/{dag_id}/details")
def get_dag_details(client: Caller, dag_id: Name) -> DagDetails:
    dag = _find(client, dag_id)
    spec = dag.spec
    return DagDetails(
        **dict(shown(client, dag)),
        **fields_of(spec, "catchup", "start_date", "end_date", "timezone", "doc_md", "is_paused_upon_creation"),
        dag_run_timeout=timedelta(seconds=spec.dagrun_timeout) if spec.dagrun_timeout else None,
        asset_expression=_expression(spec.assets) if spec.assets else None,
        params={
            name: {"value": None if param.default is msgspec.UNSET else param.default}
            | fields_of(param, "description", "schema")
            for name, param in spec.params.items()
        },
        concurrency=spec.max_active_tasks,
        active_runs_count=sum(each.counts[RunState.RUNNING] for each in client.listing.run_counts([dag_id])),
        last_parsed=dag.parsed_at,
        latest_dag_version=versions_by_id(client, [dag.version_id])[dag.version_id],
    )


@router.get("/dagTags")
def get_dag_tags(client: Caller, paging: Annotated[Paging, TAGS.from_query()]) -> Tags:
    page = select((Tag(name=name, dag_id="", dag_display_name="") for name in client.overview.tags()), paging)
    return Tags(tags=[tag.name for tag in page.items], total_entries=page.total)


@router.get("/dagStats")
def get_dag_stats(client: Caller, dag_ids: Annotated[list[Text] | None, Query()] = None) -> DagsStats:
    tallies = [
        fields_of(dag, "dag_id", "dag_display_name")
        | {"stats": [{"state": state, "count": count} for state, count in dag.counts.items()]}
        for dag in client.listing.run_counts(dag_ids)
    ]
    return DagsStats.model_validate({"dags": tallies, "total_entries": len(tallies)})


def shown(client: Client, dag: ListedDag) -> Dag:
    spec, tasks, coming = dag.spec, client.summaries.graph(dag.version_id).tasks, dag.next_run
    recurs = not isinstance(spec.schedule, Never | Once | Continuous)
    unscheduled = "Asset" if spec.assets else None
    return Dag(
        **fields_of(dag, "dag_id", "is_paused", "is_stale", "has_import_errors"),
        **fields_of(spec, "description", "max_active_tasks", "max_active_runs", "max_consecutive_failed_dag_runs"),
        dag_display_name=_display_name(dag),
        last_parsed_time=dag.parsed_at,
        fileloc=str(client.installation.settings.dags_folder / dag.filepath),
        relative_fileloc=dag.filepath,
        file_token=str(id_of(dag.filepath)),
        tags=[Tag(name=name, dag_id=dag.dag_id, dag_display_name=_display_name(dag)) for name in spec.tags],
        owners=sorted({task.owner for task in tasks}),
        timetable_summary=unscheduled if isinstance(spec.schedule, Never) else timetables.summary(spec.schedule),
        timetable_periodic=recurs,
        is_backfillable=recurs,
        has_task_concurrency_limits=any(
            task.max_active_tis_per_dag or task.max_active_tis_per_dagrun for task in tasks
        ),
        next_dagrun_logical_date=coming.interval.start if coming else None,
        next_dagrun_data_interval_start=coming.interval.start if coming else None,
        next_dagrun_data_interval_end=coming.interval.end if coming else None,
        next_dagrun_run_after=coming.run_after if coming else None,
    )


def _find(client: Client, dag_id: str) -> ListedDag:
    return only(client.listing.dags, f"DAG {dag_id!r}", dag_id=client.dag(dag_id).dag_id)


def _paging(given: Any) -> Paging:
    paging = LIST.paging(given)
    where = (replace(each, test=given.tags_match_mode) if each.field == "tags" else each for each in paging.where)
    return replace(paging, where=tuple(where))


def _display_name(dag: ListedDag) -> str:
    return dag.spec.display_name or dag.dag_id


def _expression(condition: AssetCondition | str) -> dict[str, Any]:
    if isinstance(condition, AssetCondition):
        return {"all" if condition.needs_all else "any": list(map(_expression, condition.parts))}
    kind, _, name = condition.partition(":")
    return {"alias": {"name": name}} if kind == "alias" else {"asset": {kind: name}}
