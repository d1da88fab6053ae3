"""Runs: triggering, finding, marking and awaiting them."""

import asyncio
import json
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from backbeat.client import Client, Run
from backbeat.errors import ConflictError, InvalidInputError
from backbeat.rules.graph import RETURN_VALUE
from backbeat.rules.records import RunRecord
from backbeat.rules.schedule import Interval
from backbeat.rules.states import FINISHED_RUN_STATES, RunState, RunType
from backbeat.store.listed_runs import ListedRun
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Filter, Listed, LongCollection, among, between, extent, matching, only, within
from backbeat_web.api.shapes import ANY, Body, Count, Name, Note, Text, When, fields_of, seconds_between
from backbeat_web.api.versions import DagVersion, versions_by_id

RUN = "/dags/{dag_id}/dagRuns/{dag_run_id}"
JSON_LINES = "application/x-ndjson"

router = APIRouter(tags=["Runs"])

_FILTERS = {
    **between("run_after", "logical_date", "start_date", "end_date", "updated_at"),
    **between("duration", kind=float),
    "conf_contains": Filter("conf", "like", Text, lambda text: [text]),
}
_ORDERS = "id state dag_id run_id logical_date run_after start_date end_date updated_at conf duration"
LIST = Listed(
    "DagRun",
    {
        **_FILTERS,
        **matching(dag_id="dag_id", run_id="run_id", triggering_user_name="username"),
        "state": among("state", RunState),
        "run_type": among("run_type", RunType | Literal["operator_triggered", "asset_materialization"]),
        "dag_version": among("version_number", Count),
    },
    _ORDERS,
    dag_run_id="run_id",
)
BATCH = Listed(
    "DagRun", {**_FILTERS, "dag_ids": among("dag_id"), "states": among("state", RunState)}, _ORDERS, dag_run_id="run_id"
)
RunBatch = BATCH.batch_body()

_TRIGGERED_BY = {
    "local": "cli",
    "web": "ui",
    "api": "rest_api",
    RunType.SCHEDULED: "timetable",
    RunType.BACKFILL: "backfill",
    RunType.ASSET_TRIGGERED: "asset",
}


class DagRun(BaseModel):
    dag_id: str
    dag_run_id: str
    dag_display_name: str
    state: RunState
    run_type: RunType
    logical_date: datetime | None
    run_after: datetime
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    queued_at: datetime
    start_date: datetime | None
    end_date: datetime | None
    duration: float | None
    conf: dict[str, Any]
    note: str | None
    triggered_by: str | None
    triggering_user_name: str | None
    dag_versions: list[DagVersion]
    last_scheduling_decision: None = None
    bundle_version: None = None
    partition_key: None = None
    partition_date: None = None


class DagRuns(LongCollection):
    dag_runs: list[DagRun]


class Trigger(Body):
    dag_run_id: Text | None = None
    logical_date: When | None = None
    run_after: When | None = None
    data_interval_start: When | None = None
    data_interval_end: When | None = None
    conf: dict[str, Any] | None = None
    note: Note | None = None
    partition_key: None = None


class RunPatch(Body):
    state: Literal["queued", "success", "failed"] | None = None
    note: Note | None = None


class Explanation(BaseModel):
    reason: str


@router.get("/dags/{dag_id}/dagRuns")
def get_dag_runs(client: Caller, dag_id: Name, paging: Annotated[Paging, LIST.from_query()]) -> DagRuns:
    """`~` stands for every DAG."""
    if dag_id != ANY:
        client.dag(dag_id)
    paging = within(paging, dag_id=dag_id)
    page = client.listing.runs(paging)
    return DagRuns(dag_runs=shown(client, page.items), **extent(page, paging))


@router.post("/dags/{dag_id}/dagRuns/list")
def get_list_dag_runs_batch(client: Caller, dag_id: Name, body: RunBatch) -> DagRuns:  # type: ignore[valid-type]
    return get_dag_runs(client, dag_id, BATCH.paging(body))


@router.post("/dags/{dag_id}/dagRuns")
def trigger_dag_run(client: Caller, dag_id: Name, body: Trigger) -> DagRun:
    """A run id or a logical date that the DAG has already gives 409."""
    start, end = body.data_interval_start, body.data_interval_end
    if (start is None) != (end is None):
        raise InvalidInputError("Give both data_interval_start and data_interval_end, or neither.")
    dates = fields_of(body, "logical_date", "run_after")
    interval = Interval(start, end) if start and end else None
    run = client.trigger(dag_id, body.conf, **dates, run_id=body.dag_run_id, data_interval=interval, note=body.note)
    if not run.created:
        raise ConflictError(f"DAG {dag_id!r} already has a run with that dag_run_id or logical_date: {run.run_id!r}.")
    # The run as it was made, with no version yet. Looking it up again would cost more than making it did.
    made = ListedRun(
        **fields_of(run.record, *RunRecord.__struct_fields__),
        note=body.note or None,
        dag_display_name=client.dag(dag_id).spec.display_name or dag_id,
        triggered_by=(client.actor.username, client.actor.via),
    )
    return _shown(made, None)


@router.get(RUN)
def get_dag_run(client: Caller, dag_id: Name, dag_run_id: Name) -> DagRun:
    run = only(client.listing.runs, f"run {dag_run_id!r} in DAG {dag_id!r}", dag_id=dag_id, run_id=dag_run_id)
    return shown(client, [run])[0]


@router.patch(RUN)
def patch_dag_run(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    body: RunPatch,
    update_mask: Annotated[list[Literal["state", "note"]] | None, Query()] = None,
) -> DagRun:
    """`queued` reopens a run and clears none of its tasks."""
    given = {name: getattr(body, name) for name in body.model_fields_set if not update_mask or name in update_mask}
    if given.get("state") == "queued":
        client.reopen_run(dag_id, dag_run_id)
    elif given.get("state"):
        client.mark_run(dag_id, dag_run_id, given["state"])
    if "note" in given:
        client.set_note(dag_id, dag_run_id, given["note"] or "")
    return get_dag_run(client, dag_id, dag_run_id)


@router.delete(RUN, status_code=204)
def delete_dag_run(client: Caller, dag_id: Name, dag_run_id: Name) -> None:
    client.delete_run(dag_id, dag_run_id)


@router.get(RUN + "/why")
def explain_dag_run(client: Caller, dag_id: Name, dag_run_id: Name) -> Explanation:
    """One sentence on what the run is waiting for. Airflow has no such route."""
    return Explanation(reason=client.run(dag_id, dag_run_id).why())


@router.get(RUN + "/wait", response_class=StreamingResponse, responses={200: {"content": {JSON_LINES: {}}}})
def wait_dag_run_until_finished(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    interval: Annotated[float, Query(ge=0.01, le=3600)],
    result: Annotated[list[Text] | None, Query()] = None,
) -> StreamingResponse:
    """A line of JSON with the state every `interval` seconds. The last has the return values of the `result` tasks."""
    run = client.run(dag_id, dag_run_id)

    async def lines() -> AsyncIterator[str]:
        while run.record.state not in FINISHED_RUN_STATES:
            yield json.dumps({"state": run.record.state}) + "\n"
            await asyncio.sleep(interval)
            await run_in_threadpool(run.refresh)
        results = {"results": await run_in_threadpool(_results, run, result)} if result else {}
        yield json.dumps({"state": run.record.state, **results}) + "\n"

    return StreamingResponse(lines(), media_type=JSON_LINES)


def _results(run: Run, task_ids: list[str]) -> dict[str, Any]:
    """A mapped task's is a list."""
    results: dict[str, Any] = {}
    for task in run.tasks():
        if task.task_id in task_ids and (text := run.xcom_texts(task.task_id, task.map_index).get(RETURN_VALUE)):
            if task.map_index < 0:
                results[task.task_id] = json.loads(text)
            else:
                results.setdefault(task.task_id, []).append(json.loads(text))
    return results


def shown(client: Client, runs: list[ListedRun]) -> list[DagRun]:
    versions = versions_by_id(client, (run.version_id for run in runs))
    return [_shown(run, versions.get(run.version_id)) for run in runs]


def _shown(run: ListedRun, version: DagVersion | None) -> DagRun:
    username, via = run.triggered_by or (None, run.run_type)
    return DagRun(
        **fields_of(run, "dag_id", "dag_display_name", "state", "run_type", "conf", "note", "logical_date"),
        **fields_of(
            run, "run_after", "data_interval_start", "data_interval_end", "queued_at", "start_date", "end_date"
        ),
        dag_run_id=run.run_id,
        duration=seconds_between(run.start_date, run.end_date),
        triggered_by=_TRIGGERED_BY.get(via),
        triggering_user_name=username,
        dag_versions=[version] if version else [],
    )
