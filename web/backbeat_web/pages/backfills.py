"""A DAG's backfills: starting one after a preview, and following, pausing and cancelling it."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel

from backbeat.client.backfills import BackfillOptions
from backbeat.engine.backfills import PlannedDate, Reprocess
from backbeat.errors import InvalidInputError
from backbeat.rules.access import Role
from backbeat_web.pages import forms
from backbeat_web.pages.addresses import DAG, dag_url
from backbeat_web.pages.forms import Tick
from backbeat_web.pages.rendering import Visit, go_to
from backbeat_web.pages.subject import Subject

MAX_BACKFILLS = 20
MAX_DATES = 100

router = APIRouter()


class Wish(BaseModel):
    start: str = ""
    end: str = ""
    reprocess: Reprocess = Reprocess.NONE
    max_active_runs: int | None = None
    backwards: bool = False

    @property
    def options(self) -> BackfillOptions:
        return BackfillOptions(
            max_active_runs=self.max_active_runs, run_backwards=self.backwards, reprocess_behavior=self.reprocess
        )


class Order(Wish):
    conf: str = ""
    """It may hold secrets, so it is never part of the preview's address."""


@router.get(DAG + "/backfills")
def backfills(subject: Subject) -> Response:
    client = subject.visit.client
    latest = client.backfills(subject.dag_id)[::-1][:MAX_BACKFILLS]
    progress = {backfill.id: client.summaries.backfill_progress(backfill.id) for backfill in latest}
    return subject.dag_page("dag/backfills.html", backfills=latest, progress=progress)


@router.get(DAG + "/backfills/new")
def preview(subject: Subject, wish: Annotated[Wish, Query()]) -> Response:
    client = subject.visit.client
    client.actor.require(Role.USER)
    dates: list[PlannedDate] = []
    problem = None
    try:
        if wish.start and wish.end:
            dates = client.preview_backfill(subject.dag_id, wish.start, wish.end, **wish.options)
    except InvalidInputError as error:
        problem = str(error)
    return subject.visit.page(
        "backfill.html",
        dag=subject.dag,
        wish=wish,
        dates=dates[:MAX_DATES],
        actions=Counter(date.action for date in dates),
        problem=problem,
    )


@router.post(DAG + "/backfills/new")
def start(visit: Visit, dag_id: str, order: Annotated[Order, Form()]) -> Response:
    options = order.options
    options["conf"] = forms.json_object(order.conf, "The conf") or None
    visit.client.start_backfill(dag_id, order.start, order.end, **options)
    return _to_list(dag_id)


@router.post(DAG + "/backfills/{backfill_id}/pause")
def pause(visit: Visit, dag_id: str, backfill_id: int, paused: Tick) -> Response:
    visit.client.pause_backfill(backfill_id, paused)
    return _to_list(dag_id)


@router.post(DAG + "/backfills/{backfill_id}/cancel")
def cancel(visit: Visit, dag_id: str, backfill_id: int) -> Response:
    visit.client.cancel_backfill(backfill_id)
    return _to_list(dag_id)


def _to_list(dag_id: str) -> Response:
    return go_to(dag_url(dag_id) + "/backfills")
