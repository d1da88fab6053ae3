"""A try's log, streamed so that a long one takes no more memory than a short one."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from backbeat.client import Run
from backbeat.errors import NotFoundError
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import TaskState
from backbeat_web.api.callers import Caller
from backbeat_web.api.instances import TASK
from backbeat_web.api.runs import JSON_LINES
from backbeat_web.api.shapes import Count, MapIndex, Name

router = APIRouter(tags=["Task instances"])

CHUNK_BYTES = 256 * 1024

_WRITING = {
    TaskState.QUEUED,
    TaskState.RUNNING,
    TaskState.RESTARTING,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
    TaskState.SCHEDULED,
}


class LogLine(BaseModel):
    event: str


class Log(BaseModel):
    content: list[LogLine]
    continuation_token: str | None = Field(description="While the try goes on: the `token` that gives what follows.")


@router.get(TASK + "/logs/{try_number}", response_model=Log, responses={200: {"content": {JSON_LINES: {}}}})
def get_log(
    client: Caller,
    dag_id: Name,
    dag_run_id: Name,
    task_id: Name,
    try_number: Count,
    map_index: MapIndex = UNMAPPED,
    token: Annotated[str | None, Query(pattern=r"^[0-9]{0,15}$")] = None,
    full_content: bool = False,
    accept: Annotated[str, Header()] = "",
) -> StreamingResponse:
    """All that has been written from `token` on, whatever `full_content` says."""
    run = client.run(dag_id, dag_run_id)
    task = run.task(task_id, map_index)
    if try_number > task.try_number:
        raise NotFoundError(f"Task {task_id!r} has no try {try_number} in run {dag_run_id!r}.")
    _, size = run.read_log(task_id, map_index, try_number, start=-1)
    batches = _lines(run, (task_id, map_index, try_number), int(token or 0), size)
    following = str(size) if try_number == task.try_number and task.state in _WRITING else None
    if accept.startswith(JSON_LINES):
        headers = {"Airflow-Continuation-Token": following} if following else {}
        return StreamingResponse(map(msgspec.json.Encoder().encode_lines, batches), 200, headers, JSON_LINES)
    return StreamingResponse(_document(batches, following), media_type="application/json")


def _lines(run: Run, which: tuple[str, int, int], start: int, end: int) -> Iterator[list[dict[str, str]]]:
    """A line that is longer than a chunk comes in parts."""
    while start < end:
        data, after = run.read_log(*which, start=start, limit=min(CHUNK_BYTES, end - start))
        if after <= start:  # The run has been deleted.
            return
        if after < end and (unfinished := len(data) - data.rfind(b"\n") - 1) < len(data):
            data, after = data[: len(data) - unfinished], after - unfinished
        start = after
        yield [{"event": line} for line in data.decode(errors="replace").removesuffix("\n").split("\n")]


def _document(batches: Iterator[list[dict[str, str]]], token: str | None) -> Iterator[bytes]:
    yield b'{"content":['
    for number, lines in enumerate(batches):
        yield (b"," if number else b"") + msgspec.json.encode(lines)[1:-1]
    yield b'],"continuation_token":' + msgspec.json.encode(token) + b"}"
