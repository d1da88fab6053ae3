"""XComs. A value is served as it is stored: one that is more than JSON, such as a date, keeps its tagged form."""

import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.errors import ConflictError
from backbeat.rules.graph import UNMAPPED
from backbeat.store.listed_runs import ListedXCom
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.instances import TASK
from backbeat_web.api.lists import Listed, between, equal, matching, only, within
from backbeat_web.api.shapes import Body, MapIndex, Name, Shallow, Text, fields_of

ENTRIES = TASK + "/xcomEntries"
ENTRY = ENTRIES + "/{xcom_key:path}"

router = APIRouter(tags=["XComs"])

LIST = Listed(
    "XCom",
    {
        "xcom_key": equal("key"),
        "map_index": equal("map_index", MapIndex),
        "map_index_filter": equal("map_index", MapIndex),
        **matching(xcom_key="key", run_id="run_id", task_id="task_id"),
        **between("logical_date", "run_after"),
    },
    "key dag_id run_id task_id map_index timestamp run_after",
)


class XComEntry(BaseModel):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    key: str
    timestamp: datetime
    logical_date: datetime | None
    run_after: datetime
    dag_display_name: str
    task_display_name: str


class XCom(XComEntry):
    value: Any


class XComEntries(BaseModel):
    xcom_entries: list[XComEntry]
    total_entries: int


class XComValue(Body):
    value: Annotated[Any, Shallow]
    map_index: MapIndex = UNMAPPED


class NewXCom(XComValue):
    key: Text


@router.get(ENTRIES)
def get_xcom_entries(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, paging: Annotated[Paging, LIST.from_query()]
) -> XComEntries:
    """`~` stands for every DAG, run or task."""
    page = client.listing.xcoms(within(paging, dag_id=dag_id, run_id=dag_run_id, task_id=task_id))
    return XComEntries(xcom_entries=[XComEntry(**_fields(each)) for each in page.items], total_entries=page.total)


@router.get(ENTRY)
def get_xcom_entry(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    xcom_key: Name,
    map_index: MapIndex = UNMAPPED,
    deserialize: bool = False,
    stringify: bool = False,
) -> XCom:
    entry = _find(client, dag_id, dag_run_id, task_id, xcom_key, map_index)
    value = json.loads(client.run(dag_id, dag_run_id).xcom_texts(task_id, map_index).get(xcom_key, "null"))
    return XCom(**_fields(entry), value=str(value) if stringify else value)


@router.post(ENTRIES, status_code=201)
def create_xcom_entry(client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, body: NewXCom) -> XCom:
    if body.key in client.run(dag_id, dag_run_id).xcom_texts(task_id, body.map_index):
        raise ConflictError(f"Task {task_id!r} has an XCom with the key {body.key!r} already.")
    client.set_xcom(dag_id, dag_run_id, task_id, body.key, body.value, body.map_index)
    return get_xcom_entry(client, dag_id, dag_run_id, task_id, body.key, body.map_index)


@router.patch(ENTRY)
def update_xcom_entry(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, xcom_key: Name, body: XComValue
) -> XCom:
    _find(client, dag_id, dag_run_id, task_id, xcom_key, body.map_index)
    client.set_xcom(dag_id, dag_run_id, task_id, xcom_key, body.value, body.map_index)
    return get_xcom_entry(client, dag_id, dag_run_id, task_id, xcom_key, body.map_index)


@router.delete(ENTRY, status_code=204)
def delete_xcom_entry(
    client: Caller, dag_id: Name, dag_run_id: Name, task_id: Name, xcom_key: Name, map_index: MapIndex = UNMAPPED
) -> None:
    client.delete_xcom(dag_id, dag_run_id, task_id, xcom_key, map_index)


def _find(client: Client, dag_id: str, run_id: str, task_id: str, key: str, map_index: int) -> ListedXCom:
    what = f"XCom {key!r} of task {task_id!r} in run {run_id!r}"
    return only(client.listing.xcoms, what, dag_id=dag_id, run_id=run_id, task_id=task_id, key=key, map_index=map_index)


def _fields(entry: ListedXCom) -> dict[str, Any]:
    return fields_of(entry, *ListedXCom.__struct_fields__) | {"task_display_name": entry.task_id}
