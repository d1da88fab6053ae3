"""Task instances and their tries."""

import json
import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from msgspec.structs import replace
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.errors import NotFoundError
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.store.claims import TryRecord
from backbeat.store.listed_tasks import ListedTask
from backbeat.store.paging import Condition, Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Filter, Listed, LongCollection, among, between, equal, extent, matching, only, within
from backbeat_web.api.runs import RUN
from backbeat_web.api.shapes import ANY, Count, MapIndex, Name, fields_of, seconds_between
from backbeat_web.api.versions import DagVersion, versions_by_id

TASK = RUN + "/taskInstances/{task_id}"

router = APIRouter(tags=["Task instances"])

_State = TaskState | Literal["no_status", "removed", "awaiting_input"] | None
STATE_FILTER = Filter(
    "state", "in", list[_State], lambda states: [TaskState.NONE if s in (None, "no_status") else s for s in states]
)
_FILTERS = {
    **between("run_after", "logical_date", "start_date", "end_date", "updated_at"),
    **between("duration", kind=float),
    "state": STATE_FILTER,
    "pool": among("pool"),
    "queue": among("queue"),
}
_ORDERS = """id state task_id dag_id run_id duration start_date end_date map_index try_number logical_date run_after
             data_interval_start data_interval_end rendered_map_index"""
LIST = Listed(
    "TaskInstance",
    {
        **_FILTERS,
        **matching(dag_id="dag_id", run_id="run_id", task_display_name="task_id"),
        **matching(pool_name="pool", queue_name="queue", rendered_map_index="rendered_map_index"),
        "task_id": equal("task_id"),
        "map_index": among("map_index", MapIndex),
        "try_number": among("try_number", Count),
        "version_number": among("version_number", Count),
    },
    _ORDERS,
)
BATCH = Listed(
    "TaskInstance",
    {**_FILTERS, "dag_ids": among("dag_id"), "dag_run_ids": among("run_id"), "task_ids": among("task_id")},
    _ORDERS,
)
InstanceBatch = BATCH.batch_body()
_Paging = Annotated[Paging, LIST.from_query()]


class Try(BaseModel):
    dag_id: str
    dag_run_id: str
    task_id: str
    map_index: int
    dag_display_name: str
    task_display_name: str
    state: TaskState | None
    try_number: int
    max_tries: int
    queued_when: datetime | None
    start_date: datetime | None
    end_date: datetime | None
    duration: float | None
    hostname: str | None
    pool: str
    pool_slots: int
    queue: str
    priority_weight: int
    operator: str | None
    operator_name: str | None
    dag_version: DagVersion
    executor_config: str = "{}"
    executor: None = None
    scheduled_when: None = None
    unixname: None = None
    pid: None = None


class TaskInstance(Try):
    id: uuid.UUID
    logical_date: datetime | None
    run_after: datetime
    note: str | None
    rendered_map_index: str | None
    rendered_fields: dict[str, Any]
    trigger: None = None
    triggerer_job: None = None


class TaskInstances(LongCollection):
    task_instances: list[TaskInstance]


class Tries(BaseModel):
    task_instances: list[Try]
    total_entries: int


class Dependency(BaseModel):
    name: str
    reason: str


class Dependencies(BaseModel):
    dependencies: list[Dependency]


@router.get(RUN + "/taskInstances")
def get_task_instances(client: Caller, dag_id: Name, dag_run_id: Name, paging: _Paging) -> TaskInstances:
    """`~` stands for every DAG or every run. Without `order_by` they come by run, task id and map index."""
    if dag_id != ANY and dag_run_id != ANY:
        client.run(dag_id, dag_run_id)
    elif dag_id != ANY:
        client.dag(dag_id)
    paging = within(paging, dag_id=dag_id, run_id=dag_run_id)
    page = client.listing.tasks(paging)
    return TaskInstances(task_instances=shown(client, page.items), **extent(page, paging))


@router.post(RUN + "/taskInstances/list")
def get_task_instances_batch(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    body: InstanceBatch,  # type: ignore[valid-type]
) -> TaskInstances:
    return get_task_instances(client, dag_id, dag_run_id, BATCH.paging(body))


@router.get(TASK + "/listMapped")
def get_mapped_task_instances(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, paging: _Paging
) -> TaskInstances:
    version_id = client.run(dag_id, dag_run_id).record.version_id or client.dag(dag_id).version_id
    spec = client.summaries.graph(version_id).by_id.get(task_id)
    if not (spec and spec.expansion):
        raise NotFoundError(f"There is no mapped task {task_id!r} in run {dag_run_id!r}.")
    paging = replace(paging, where=(*paging.where, Condition("map_index", "gte", 0)))
    return get_task_instances(client, dag_id, dag_run_id, within(paging, task_id=task_id))


@router.get(TASK + "/dependencies")
def get_task_instance_dependencies(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex = UNMAPPED
) -> Dependencies:
    """One sentence on what the task is waiting for, unless it is running or has ended."""
    run = client.run(dag_id, dag_run_id)
    if run.record.version_id and run.task(task_id, map_index).state in {TaskState.RUNNING, *FINISHED_TASK_STATES}:
        return Dependencies(dependencies=[])
    return Dependencies(dependencies=[Dependency(name="Waiting", reason=run.why(task_id, map_index))])


@router.get(TASK + "/tries")
def get_task_instance_tries(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex = UNMAPPED
) -> Tries:
    task = get_task_instance(client, dag_id, dag_run_id, task_id, map_index)
    present = {name: getattr(task, name) for name in Try.model_fields}
    tries = {task.try_number: Try(**present)} if task.try_number else {}
    for past in client.run(dag_id, dag_run_id).tries(task_id, map_index):
        if past.try_number != task.try_number or past.state in FINISHED_TASK_STATES:
            tries[past.try_number] = Try(**present | _progress(past))
    return Tries(task_instances=[tries[number] for number in sorted(tries)], total_entries=len(tries))


@router.get(TASK + "/tries/{task_try_number}")
def get_task_instance_try_details(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    task_try_number: Count,
    map_index: MapIndex = UNMAPPED,
) -> Try:
    for each in get_task_instance_tries(client, dag_id, dag_run_id, task_id, map_index).task_instances:
        if each.try_number == task_try_number:
            return each
    raise NotFoundError(f"Task {task_id!r} has no try {task_try_number} in run {dag_run_id!r}.")


@router.get(TASK)
def get_task_instance(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex = UNMAPPED
) -> TaskInstance:
    client.run(dag_id, dag_run_id).task(task_id, map_index)
    key = {"dag_id": dag_id, "run_id": dag_run_id, "task_id": task_id, "map_index": map_index}
    return shown(client, [only(client.listing.tasks, f"task {task_id!r} in run {dag_run_id!r}", **key)])[0]


@router.get(TASK + "/{map_index}")
def get_mapped_task_instance(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex
) -> TaskInstance:
    return get_task_instance(client, dag_id, dag_run_id, task_id, map_index)


@router.get(TASK + "/{map_index}/dependencies")
def get_task_instance_dependencies_by_map_index(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex
) -> Dependencies:
    return get_task_instance_dependencies(client, dag_id, dag_run_id, task_id, map_index)


@router.get(TASK + "/{map_index}/tries")
def get_mapped_task_instance_tries(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex
) -> Tries:
    return get_task_instance_tries(client, dag_id, dag_run_id, task_id, map_index)


@router.get(TASK + "/{map_index}/tries/{task_try_number}")
def get_mapped_task_instance_try_details(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, map_index: MapIndex, task_try_number: Count
) -> Try:
    return get_task_instance_try_details(client, dag_id, dag_run_id, task_id, task_try_number, map_index)


def shown(client: Client, tasks: Iterable[ListedTask]) -> list[TaskInstance]:
    tasks = list(tasks)
    versions = versions_by_id(client, (task.version_id for task in tasks))
    return [_shown(client, task, versions[task.version_id]) for task in tasks]


def _shown(client: Client, task: ListedTask, version: DagVersion) -> TaskInstance:
    spec = client.summaries.graph(task.version_id).by_id.get(task.task_id)
    return TaskInstance(
        **fields_of(task, "dag_id", "task_id", "map_index", "max_tries", "pool", "pool_slots", "queue", "note"),
        **fields_of(task, "logical_date", "run_after"),
        **_progress(task),
        id=uuid.uuid5(uuid.NAMESPACE_OID, f"{task.run_pk}/{task.task_id}/{task.map_index}/{task.try_number}"),
        dag_run_id=task.run_id,
        dag_display_name=version.dag_display_name,
        task_display_name=(spec and spec.display_name) or task.task_id,
        priority_weight=task.priority,
        operator=spec.operator if spec else None,
        operator_name=spec.operator if spec else None,
        dag_version=version,
        rendered_map_index=task.rendered_map_index or (None if task.map_index < 0 else str(task.map_index)),
        rendered_fields={name: _rendered(text) for name, text in (task.rendered or {}).items()},
    )


def _progress(each: ListedTask | TryRecord) -> dict[str, Any]:
    return fields_of(each, "try_number", "start_date", "end_date", "hostname") | {
        "state": None if each.state is TaskState.NONE else each.state,
        "queued_when": each.queued_at,
        "duration": seconds_between(each.start_date, each.end_date),
    }


def _rendered(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:  # Masking a secret can leave it no longer JSON.
        return text
