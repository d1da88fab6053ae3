"""Home: what needs attention, and whether the services are well."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from backbeat.errors import NotFoundError
from backbeat.ports import FLOWER_PORT
from backbeat.store.overview import RunSummary
from backbeat_web.pages.rendering import Visit

ROWS = 8

router = APIRouter()


@router.get("/")
def home(visit: Visit) -> Response:
    activity = visit.client.overview.activity(ROWS)
    return visit.live_page(
        "home.html",
        activity=activity,
        health=visit.client.overview.health(),
        reasons={run.id: _why(visit, run) for run in activity.overdue.runs},
        dags_folder=visit.client.installation.settings.dags_folder,
    )


@router.get("/flower")
def flower(visit: Visit) -> Response:
    """Flower is a server of its own."""
    beside_us = visit.request.base_url.replace(scheme="http", port=FLOWER_PORT)
    return RedirectResponse(visit.client.installation.settings.flower_url or beside_us)


def _why(visit: Visit, run: RunSummary) -> str:
    try:
        return visit.client.run(run.dag_id, run.run_id).why()
    except NotFoundError as deleted:
        return str(deleted)
