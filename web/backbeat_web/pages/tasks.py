"""One task instance: its log, XComs, rendered fields and tries."""

import functools
import itertools
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from backbeat.client import Run
from backbeat.errors import NotFoundError
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES
from backbeat_web.pages import logs
from backbeat_web.pages.addresses import MAPPED_TASK, TASK, run_url, with_query
from backbeat_web.pages.rendering import go_to
from backbeat_web.pages.subject import Subject

router = APIRouter()

TryNumber = Annotated[int | None, Query(alias="try", ge=1, lt=2**31)]


@router.get(TASK)
@router.get(MAPPED_TASK)
def task(
    subject: Subject,
    task_id: str,
    map_index: int = UNMAPPED,
    tab: Literal["log", "xcoms", "rendered", "details"] = "log",
    try_number: TryNumber = None,
    q: str = "",
    until: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    run, specs = subject.named_run, subject.graph.by_id
    if task_id not in specs:
        raise NotFoundError.among("task", task_id, specs, where=f"run {run.run_id!r}")
    first = subject.visit.client.summaries.instances(run.record.id, task_id=task_id, limit=1)
    if first and first[0].map_index != UNMAPPED == map_index:
        return go_to(with_query(run_url(run.dag_id, run.run_id) + "/tasks", task=task_id))

    instance = run.task(task_id, map_index) if first else None
    tries = run.tries(task_id, map_index) if instance else []
    latest = instance.try_number if instance else 0
    if try_number and try_number > latest:
        raise NotFoundError(f"Task {task_id!r} has no try {try_number} in run {run.run_id!r}.")
    shown = try_number or latest
    has_ended = run.record.state in FINISHED_RUN_STATES or (instance and instance.state in FINISHED_TASK_STATES)
    context: dict[str, Any] = {
        "dag": subject.dag,
        "run": run.record,
        "spec": specs[task_id],
        "children": subject.graph.children[task_id],
        "map_index": map_index,
        "task": instance,
        "note": subject.visit.client.summaries.task_notes(run.record.id, [task_id]).get((task_id, map_index)),
        "why": None if has_ended else run.why(task_id, map_index),
        "tries": {each.try_number: each for each in tries},
        "latest": latest,
        "shown": shown,
        "tab": tab,
    }
    if tab == "xcoms":
        context["xcoms"] = run.xcom_texts(task_id, map_index) if instance else {}
    elif tab == "log":
        context |= _log(_reader(run, task_id, map_index, shown), q, until)
    # A search reads the whole log, which is too much to do again at each change.
    page = subject.visit.page if context.get("matches") is not None else subject.visit.live_page
    return page(f"task/{tab}.html", **context)


@router.get(TASK + "/log")
@router.get(MAPPED_TASK + "/log")
def download(subject: Subject, task_id: str, map_index: int = UNMAPPED, try_number: TryNumber = None) -> Response:
    latest = subject.named_run.task(task_id, map_index).try_number
    name = ".".join([subject.dag_id, task_id, *([] if map_index == UNMAPPED else [str(map_index)])])
    return StreamingResponse(
        logs.pieces(_reader(subject.named_run, task_id, map_index, try_number or latest)),
        media_type="text/plain",
        headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.try{try_number or latest}.log"},
    )


def _reader(run: Run, task_id: str, map_index: int, try_number: int) -> logs.Read:
    return functools.partial(run.read_log, task_id, map_index, try_number)


def _log(read: logs.Read, text: str, until: int | None) -> dict[str, Any]:
    """With both a text and a place, the window at that place with the text marked."""
    is_search = bool(text) and until is None
    return {
        "matches": list(itertools.islice(logs.search(read, text), logs.MAX_MATCHES)) if is_search else None,
        "window": None if is_search else logs.window(read, until),
        "logs": logs,
        "q": text,
    }
