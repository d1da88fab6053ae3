"""The three applications that answer requests: health, the API and the pages."""

import gc
from collections.abc import Callable
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from backbeat.installation import Installation
from backbeat_web import monitor
from backbeat_web.errors import Problems, as_sentence, handle_errors
from backbeat_web.site import Site

_API_PATHS = ("/api/", "/auth/", "/docs", "/openapi.json")


class Parts:
    def __init__(self, installation: Installation) -> None:
        self._site = Site(installation)
        self._loaded: dict[Callable[[], FastAPI], FastAPI] = {}

    def for_path(self, path: str) -> FastAPI:
        make = _monitor if path in monitor.PATHS else _api if path.startswith(_API_PATHS) else _pages
        if make not in self._loaded:
            self._loaded[make] = make()
            self._loaded[make].state.site = self._site
            # Or every full collection would walk all of this code's objects, and stall a request for 100 ms.
            gc.collect()
            gc.freeze()
        return self._loaded[make]


def _monitor() -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(monitor.router)
    return app


def _api() -> FastAPI:
    from backbeat_web.api.app import make_api

    return make_api()


def _pages() -> FastAPI:
    from backbeat_web import pages

    def answer(request: Request, status: int, detail: str | Problems) -> Response:
        return _to_login(request) if status == 401 else pages.error_page(request, status, as_sentence(detail))

    app = FastAPI(openapi_url=None)
    app.mount("/static", pages.static, name="static")
    app.include_router(pages.router)
    handle_errors(app, answer)
    return app


def _to_login(request: Request) -> Response:
    wanted = request.scope["raw_path"] + (b"?" + query if (query := request.scope["query_string"]) else b"")
    return RedirectResponse(f"/login?next={quote(wanted)}" if request.method == "GET" else "/login", 303)
