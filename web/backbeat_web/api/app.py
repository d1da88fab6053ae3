"""The API's routes put together."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from backbeat_web import monitor
from backbeat_web.api import (
    assets,
    audit,
    backfills,
    connections,
    dags,
    edits,
    import_errors,
    instances,
    logs,
    pools,
    reference,
    remote,
    runs,
    tasks,
    v1,
    variables,
    versions,
    welcome,
    xcoms,
)
from backbeat_web.errors import Problems, as_sentence, handle_errors

# The first route that fits wins, so `instances`, whose paths end in a map index, comes after those that end in a word.
_V2 = (
    *(dags, tasks, versions, runs, logs, xcoms, edits, instances),
    *(backfills, assets, variables, connections, pools, import_errors, audit),
)

_DESCRIPTION = (
    "/api/v2 follows Airflow 3, and takes a token from POST /auth/token as a bearer token. "
    "/api/v1 follows Airflow 2, and also takes basic auth."
)


class Refusal(BaseModel):
    detail: str | list[dict[str, Any]]


def make_api() -> FastAPI:
    app = FastAPI(
        title="Backbeat API",
        description=_DESCRIPTION,
        version=welcome.BACKBEAT_VERSION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Refusal, "description": "The detail names the cause."}},
    )
    for router in (welcome.router, monitor.router, reference.router, remote.router):
        app.include_router(router)
    for module in _V2:
        app.include_router(module.router, prefix="/api/v2")
    app.include_router(v1.router, prefix="/api/v1")
    handle_errors(app, _answer)
    return app


def _answer(request: Request, status: int, detail: str | Problems) -> Response:
    body: dict[str, Any] = {"detail": detail}
    scheme = "Bearer"
    if request.url.path.startswith("/api/v1/"):
        status, scheme = 400 if status == 422 else status, "Basic"
        body = {
            "detail": as_sentence(detail),
            "status": status,
            "title": HTTPStatus(status).phrase,
            "type": "about:blank",
        }
    headers = {"WWW-Authenticate": f'{scheme} realm="Backbeat"'} if status == 401 else None
    return Response(to_json(body), status, headers, "application/json")
