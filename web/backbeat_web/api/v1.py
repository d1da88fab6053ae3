"""The part of Airflow 2's API that other programs call: listing, pausing, triggering and polling."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ValidationInfo, field_validator

from backbeat.errors import InvalidInputError
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import RunState, RunType
from backbeat.store.paging import Paging
from backbeat_web import monitor
from backbeat_web.api import dags, instances, runs
from backbeat_web.api.callers import CallerV1
from backbeat_web.api.instances import STATE_FILTER, TASK
from backbeat_web.api.lists import MAX_LIMIT, Filter, Listed, among, between, equal, matching
from backbeat_web.api.runs import RUN
from backbeat_web.api.shapes import Body, MapIndex, Name, Note, Text, When

router = APIRouter(tags=["Airflow 2"], generate_unique_id_function=lambda route: f"{route.name}_v1")


class _QueryV1(Body):
    @field_validator("*", mode="before")
    @classmethod
    def _as_airflow_2_reads_it(cls, value: Any, info: ValidationInfo) -> Any:
        match value:
            case list():
                return [part for each in value for part in each.split(",")]
            case "0" if info.field_name == "limit":
                return MAX_LIMIT
            case str() if info.field_name in _RANGES:
                # The + of an offset arrives as a space, unless the caller has encoded it.
                return re.sub(r"(T[\d:.]+) ", r"\1+", value)
        return value


class _ListedV1(Listed):
    base = _QueryV1


_RANGES = {
    **between("start_date", "end_date", "updated_at"),
    **{name.replace("logical", "execution"): each for name, each in between("logical_date").items()},
}
DAGS = _ListedV1(
    "DagV1",
    {
        "tags": among("tags", test="any"),
        "paused": equal("is_paused", bool),
        "only_active": Filter("is_stale", "in", bool, lambda only_active: [False, not only_active]),
        **matching(dag_id="dag_id"),
    },
    "dag_id",
)
DagQuery = DAGS.parameters(limit=MAX_LIMIT, only_active=(bool, True))
RUNS = _ListedV1(
    "DagRunV1",
    {**_RANGES, "state": among("state", RunState)},
    "id state dag_id start_date end_date updated_at logical_date",
    execution_date="logical_date",
    dag_run_id="run_id",
)
TASKS = _ListedV1(
    "TaskInstanceV1",
    {
        **_RANGES,
        **between("duration", kind=float),
        "state": STATE_FILTER,
        "pool": among("pool"),
        "queue": among("queue"),
    },
    "state duration start_date end_date map_index",
)


class DagV1(dags.Dag):
    """Airflow 3's fields, and Airflow 2's names for them."""

    is_active: bool
    is_subdag: bool = False
    next_dagrun: datetime | None
    next_dagrun_create_after: datetime | None
    schedule_interval: dict[str, str] | None


class DagsV1(BaseModel):
    dags: list[DagV1]
    total_entries: int


class DagRunV1(runs.DagRun):
    execution_date: datetime
    external_trigger: bool


class DagRunsV1(BaseModel):
    dag_runs: list[DagRunV1]
    total_entries: int


class TaskInstanceV1(instances.TaskInstance):
    execution_date: datetime
    sla_miss: None = None


class TaskInstancesV1(BaseModel):
    task_instances: list[TaskInstanceV1]
    total_entries: int


class TriggerV1(Body):
    dag_run_id: Text | None = None
    logical_date: When | None = None
    execution_date: When | None = None
    data_interval_start: When | None = None
    data_interval_end: When | None = None
    conf: dict[str, Any] | None = None
    note: Note | None = None


@router.get("/health")
def get_health(request: Request) -> dict[str, monitor.Report]:
    return monitor.get_health(request)


@router.get("/dags")
def get_dags(client: CallerV1, given: Annotated[DagQuery, Query()]) -> DagsV1:  # type: ignore[valid-type]
    page = client.listing.dags(DAGS.paging(given))
    return DagsV1(dags=[_dag(dags.shown(client, dag)) for dag in page.items], total_entries=page.total)


@router.get("/dags/{dag_id}")
def get_dag(client: CallerV1, dag_id: Name) -> DagV1:
    return _dag(dags.get_dag(client, dag_id))


@router.patch("/dags/{dag_id}")
def patch_dag(
    client: CallerV1,
    dag_id: Name,
    body: dags.DagPatch,
    update_mask: Annotated[list[Literal["is_paused"]] | None, Query()] = None,
) -> DagV1:
    return _dag(dags.patch_dag(client, dag_id, body))


@router.get("/dags/{dag_id}/dagRuns")
def get_dag_runs(
    client: CallerV1, dag_id: Name, paging: Annotated[Paging, RUNS.from_query(limit=MAX_LIMIT)]
) -> DagRunsV1:
    found = runs.get_dag_runs(client, dag_id, paging)
    return DagRunsV1(dag_runs=list(map(_run, found.dag_runs)), total_entries=found.total_entries)


@router.post("/dags/{dag_id}/dagRuns")
def post_dag_run(client: CallerV1, dag_id: Name, body: TriggerV1) -> DagRunV1:
    if body.logical_date and body.execution_date and body.logical_date != body.execution_date:
        raise InvalidInputError("logical_date and execution_date must be the same, if both are given.")
    given = body.model_dump(exclude={"execution_date"}) | {"logical_date": body.logical_date or body.execution_date}
    return _run(runs.trigger_dag_run(client, dag_id, runs.Trigger.model_validate(given)))


@router.get(RUN)
def get_dag_run(client: CallerV1, dag_id: Name, dag_run_id: Name) -> DagRunV1:
    return _run(runs.get_dag_run(client, dag_id, dag_run_id))


@router.get(RUN + "/taskInstances")
def get_task_instances(
    client: CallerV1, dag_id: Name, dag_run_id: Name, paging: Annotated[Paging, TASKS.from_query(limit=MAX_LIMIT)]
) -> TaskInstancesV1:
    found = instances.get_task_instances(client, dag_id, dag_run_id, paging)
    return TaskInstancesV1(task_instances=list(map(_task, found.task_instances)), total_entries=found.total_entries)


@router.get(TASK)
def get_task_instance(client: CallerV1, dag_id: Name, dag_run_id: Name, task_id: Name) -> TaskInstanceV1:
    return get_mapped_task_instance(client, dag_id, dag_run_id, task_id, UNMAPPED)


@router.get(TASK + "/{map_index}")
def get_mapped_task_instance(
    client: CallerV1, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex
) -> TaskInstanceV1:
    return _task(instances.get_task_instance(client, dag_id, dag_run_id, task_id, map_index))


def _dag(dag: dags.Dag) -> DagV1:
    summary = dag.timetable_summary
    return DagV1(
        **dict(dag),
        is_active=not dag.is_stale,
        next_dagrun=dag.next_dagrun_logical_date,
        next_dagrun_create_after=dag.next_dagrun_run_after,
        schedule_interval={"__type": "CronExpression", "value": summary} if summary else None,
    )


def _run(run: runs.DagRun) -> DagRunV1:
    is_manual = run.run_type is RunType.MANUAL
    return DagRunV1(**dict(run), execution_date=run.logical_date or run.run_after, external_trigger=is_manual)


def _task(task: instances.TaskInstance) -> TaskInstanceV1:
    return TaskInstanceV1(**dict(task), execution_date=task.logical_date or task.run_after)
