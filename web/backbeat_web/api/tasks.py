"""The tasks that a DAG defines."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter
from msgspec.structs import replace
from pydantic import BaseModel, Field

from backbeat.errors import NotFoundError
from backbeat.rules.graph import Graph, TaskSpec
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, select
from backbeat_web.api.shapes import Name, fields_of

router = APIRouter(tags=["Tasks"])

LIST = Listed("Task", {}, "task_id task_display_name owner pool queue retries priority_weight trigger_rule")


class Duration(BaseModel):
    kind: str = Field(default="TimeDelta", serialization_alias="__type")
    days: int
    seconds: int
    microseconds: int


class Task(BaseModel):
    task_id: str
    task_display_name: str
    owner: str
    operator_name: str
    trigger_rule: str
    depends_on_past: bool
    wait_for_downstream: bool
    is_mapped: bool
    downstream_task_ids: list[str]
    queue: str
    pool: str
    pool_slots: int
    priority_weight: int
    retries: int
    retry_delay: Duration
    retry_exponential_backoff: float
    execution_timeout: Duration | None
    doc_md: str | None
    extra_links: list[str] = []
    start_date: None = None
    end_date: None = None
    weight_rule: None = None
    ui_color: None = None
    ui_fgcolor: None = None
    template_fields: None = None
    params: None = None
    class_ref: None = None


class Tasks(BaseModel):
    tasks: list[Task]
    total_entries: int


@router.get("/dags/{dag_id}/tasks")
def get_tasks(
    client: Caller, dag_id: Name, paging: Annotated[Paging, LIST.from_query(default_order=("task_id",))]
) -> Tasks:
    """All of them, whatever the limit."""
    graph = client.graph(dag_id)
    page = select((_shown(graph, task) for task in graph.tasks), replace(paging, limit=None))
    return Tasks(tasks=page.items, total_entries=page.total)


@router.get("/dags/{dag_id}/tasks/{task_id}")
def get_task(client: Caller, dag_id: Name, task_id: Name) -> Task:
    graph = client.graph(dag_id)
    if task_id not in graph.by_id:
        raise NotFoundError.among("task", task_id, graph.by_id, where=f"DAG {dag_id!r}")
    return _shown(graph, graph.by_id[task_id])


def _shown(graph: Graph, task: TaskSpec) -> Task:
    return Task(
        **fields_of(task, "task_id", "owner", "trigger_rule", "depends_on_past", "wait_for_downstream"),
        **fields_of(task, "queue", "pool", "pool_slots", "doc_md"),
        task_display_name=task.display_name or task.task_id,
        operator_name=task.operator,
        is_mapped=task.expansion is not None,
        downstream_task_ids=[child.task_id for child in graph.children[task.task_id]],
        priority_weight=task.priority,
        retries=task.retry.retries,
        retry_delay=_duration(task.retry.delay),
        retry_exponential_backoff=task.retry.backoff,
        execution_timeout=None if task.execution_timeout is None else _duration(task.execution_timeout),
    )


def _duration(seconds: float) -> Duration:
    return Duration(**fields_of(timedelta(seconds=seconds), "days", "seconds", "microseconds"))
