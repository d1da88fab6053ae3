"""Clearing and marking. Each answers with the task instances that it touches."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.client.edits import Which
from backbeat.engine.edits import Touched
from backbeat.errors import ConflictError, InvalidInputError
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import TaskState
from backbeat.store.paging import Condition, Paging
from backbeat_web.api import instances
from backbeat_web.api.callers import Caller
from backbeat_web.api.instances import TASK, TaskInstance
from backbeat_web.api.runs import RUN, DagRun, get_dag_run
from backbeat_web.api.shapes import Body, MapIndex, Name, Note, Text, When

router = APIRouter(tags=["Clearing and marking"])

_Mask = Annotated[list[Literal["new_state", "note"]] | None, Query()]


class Reach(Body):
    note: Note | None = None
    include_upstream: bool = False
    include_downstream: bool = False
    include_future: bool = False
    include_past: bool = False


class Mark(Reach):
    new_state: Literal["success", "failed", "skipped"] | None = None


class ClearTasks(Reach):
    dry_run: bool = True
    dag_run_id: Text | None = None
    start_date: When | None = None
    end_date: When | None = None
    task_ids: list[Text | tuple[Text, MapIndex]] | None = None
    only_failed: bool = True
    only_running: bool = False
    prevent_running_task: bool = False
    reset_dag_runs: Literal[True] = True
    run_on_latest_version: bool | None = None


class ClearRun(Body):
    dry_run: bool = True
    only_failed: bool = False
    only_new: Literal[False] = False
    run_on_latest_version: bool | None = None
    note: Note | None = None


class TouchedTasks(BaseModel):
    task_instances: list[TaskInstance]
    total_entries: int


@router.post(RUN + "/clear")
def clear_dag_run(client: Caller, dag_id: Name, dag_run_id: Name, body: ClearRun) -> TouchedTasks | DagRun:
    """A dry run gives the tasks, and a real one the run. A finished run starts again with the DAG's latest version."""
    touched = client.clear(dag_id, run_id=dag_run_id, only_failed=body.only_failed, dry_run=body.dry_run)
    if body.dry_run:
        return _listed(client, touched)
    if body.note is not None:
        client.set_note(dag_id, dag_run_id, body.note)
    return get_dag_run(client, dag_id, dag_run_id)


@router.post("/dags/{dag_id}/clearTaskInstances")
def post_clear_task_instances(client: Caller, dag_id: Name, body: ClearTasks) -> TouchedTasks:
    """Mind the defaults, which are Airflow's: a dry run, of failed tasks only."""
    if body.only_failed and body.only_running:
        raise InvalidInputError("only_failed and only_running cannot both be true.")
    if body.dag_run_id is not None and (body.start_date or body.end_date):
        raise InvalidInputError("Give dag_run_id, or start_date and end_date, but not both.")
    which = _reach(client, dag_id, body.dag_run_id, body) | {"only_failed": body.only_failed}
    which |= {"only_running": body.only_running}
    if body.dag_run_id is None:
        which |= _between(body.start_date, body.end_date, body)
    selections = [which | chosen for chosen in _chosen(body.task_ids)]

    # Looking first keeps a misspelt task in one selection from leaving the others cleared.
    touched = [task for each in selections for task in client.clear(dag_id, dry_run=True, **each)]
    if not body.dry_run:
        if body.prevent_running_task and any(task.state is TaskState.RUNNING for task in touched):
            raise ConflictError("One of these tasks is running, and prevent_running_task is set.")
        touched = [task for each in selections for task in client.clear(dag_id, **each)]
        _annotate(client, touched, body.note)
    return _listed(client, touched)


@router.patch(TASK + "/dry_run")
def patch_task_instance_dry_run(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    body: Mark,
    map_index: MapIndex | None = None,
    update_mask: _Mask = None,
) -> TouchedTasks:
    body = _masked(body, update_mask)
    which = _reach(client, dag_id, dag_run_id, body) | _one_task(task_id, map_index)
    return _listed(client, client.mark(dag_id, body.new_state, dry_run=True, **which) if body.new_state else [])


@router.patch(TASK)
def patch_task_instance(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    body: Mark,
    map_index: MapIndex | None = None,
    update_mask: _Mask = None,
) -> TouchedTasks:
    """Without a map index, every instance of a mapped task."""
    body, run = _masked(body, update_mask), client.run(dag_id, dag_run_id)
    named = [task for task in run.tasks() if task.task_id == task_id and map_index in (None, task.map_index)]
    named = named or [run.task(task_id, UNMAPPED if map_index is None else map_index)]
    touched = [Touched(dag_id, dag_run_id, task_id, task.map_index, task.state) for task in named]
    _annotate(client, touched, body.note)
    if body.new_state:
        which = _reach(client, dag_id, dag_run_id, body) | _one_task(task_id, map_index)
        touched += client.mark(dag_id, body.new_state, **which)
    return _listed(client, touched)


@router.patch(TASK + "/{map_index}/dry_run")
def patch_task_instance_dry_run_by_map_index(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    map_index: MapIndex,
    body: Mark,
    update_mask: _Mask = None,
) -> TouchedTasks:
    return patch_task_instance_dry_run(client, dag_id, dag_run_id, task_id, body, map_index, update_mask)


@router.patch(TASK + "/{map_index}")
def patch_task_instance_by_map_index(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    map_index: MapIndex,
    body: Mark,
    update_mask: _Mask = None,
) -> TouchedTasks:
    return patch_task_instance(client, dag_id, dag_run_id, task_id, body, map_index, update_mask)


def _masked(body: Mark, mask: Iterable[str] | None) -> Mark:
    return body.model_copy(update=dict.fromkeys({"new_state", "note"}.difference(mask))) if mask else body


def _reach(client: Client, dag_id: str, run_id: str | None, body: Reach) -> Which:
    which: Which = {"upstream": body.include_upstream, "downstream": body.include_downstream}
    if run_id is None or not (body.include_past or body.include_future):
        return which | {"run_id": run_id}
    date = client.run(dag_id, run_id).record.dated
    return which | _between(date, date, body)


def _between(start: datetime | None, end: datetime | None, body: Reach) -> Which:
    return {"start_date": None if body.include_past else start, "end_date": None if body.include_future else end}


def _one_task(task_id: str, map_index: int | None) -> Which:
    return {"task_ids": [task_id], "map_indexes": None if map_index is None else [map_index]}


def _chosen(tasks: list[str | tuple[str, int]] | None) -> list[Which]:
    """A selection for all the tasks that are named whole, and one for each that is named with map indexes."""
    if tasks is None:
        return [{}]
    indexes = defaultdict(list)
    for task_id, map_index in (each for each in tasks if isinstance(each, tuple)):
        indexes[task_id].append(map_index)
    whole: Which = {"task_ids": [each for each in tasks if isinstance(each, str)]}
    return [whole, *(Which(task_ids=[task_id], map_indexes=some) for task_id, some in indexes.items())]


def _annotate(client: Client, touched: list[Touched], note: str | None) -> None:
    if note is not None:
        for task in touched:
            client.set_note(task.dag_id, task.run_id, note, task.task_id, task.map_index)


def _listed(client: Client, touched: list[Touched]) -> TouchedTasks:
    fields = ("dag_id", "run_id", "task_id")
    key_of = attrgetter(*fields, "map_index")
    keys = set(map(key_of, touched))
    where = tuple(Condition(field, "in", list({getattr(task, field) for task in touched})) for field in fields)
    found = client.listing.tasks(Paging(where=where, limit=None)).items
    shown = instances.shown(client, (task for task in found if key_of(task) in keys))
    return TouchedTasks(task_instances=shown, total_entries=len(shown))
