"""Keeping open pages current.

A page holds a WebSocket and is sent its own content whenever that has changed. All who have one role and one address
share one rendering, and all pages share one look at the database. The work has a budget, so that many pages on a busy
installation get slower and the workers do not. With no page open, nothing runs.
"""

import asyncio
import contextlib
import hmac
import logging
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from urllib.parse import quote

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool
from starlette.status import WS_1008_POLICY_VIOLATION, WS_1013_TRY_AGAIN_LATER
from starlette.types import Message, Scope

from backbeat.client import Client
from backbeat.client.overview import Watched
from backbeat.errors import BackbeatError
from backbeat.rules.access import LoginError, Role
from backbeat_web.access import browser, csrf_token
from backbeat_web.pages import addresses
from backbeat_web.pages.rendering import CONTENT_ONLY
from backbeat_web.slashes import EncodedSlashes

log = logging.getLogger("backbeat")

LOOK_SECONDS = 0.1
REFRESH_SECONDS = 10
"""How often a page is rendered although nothing seems to have changed: a run can become late by time alone."""

SHARE_OF_TIME = 0.1
BURST_SECONDS = 0.25
"""So much work may be done at once after a quiet spell."""

LOGIN_CHECK_SECONDS = 5
SEND_PATIENCE_SECONDS = 1

router = APIRouter()


@dataclass(eq=False)
class _Viewer:
    socket: WebSocket
    request: Request
    """For its page, with its own cookie."""
    client: Client
    shown: str | None = None


@dataclass
class _View:
    subject: Watched | None
    """None if it is about the whole installation."""
    viewers: list[_Viewer] = field(default_factory=list)
    fingerprint: str | None = None
    rendered_at: float = -math.inf


class _Budget:
    def __init__(self) -> None:
        self._paid_off_at = 0.0

    @contextlib.asynccontextmanager
    async def spending(self) -> AsyncIterator[None]:
        await asyncio.sleep(self._paid_off_at - time.monotonic() - BURST_SECONDS / SHARE_OF_TIME)
        began = time.monotonic()
        yield
        # A wait for a database that is away is not work, and must not be paid off for minutes.
        self._paid_off_at = max(self._paid_off_at, began) + min(time.monotonic() - began, 1) / SHARE_OF_TIME


class _Audience:
    def __init__(self) -> None:
        self._views: dict[tuple[str, Role], _View] = {}
        self._fingerprints: dict[Watched | None, str] = {}
        self._budget = _Budget()
        self._serving: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def joined_by(self, viewer: _Viewer, address: str) -> AsyncIterator[None]:
        key = (address, viewer.client.actor.role)
        view = self._views.setdefault(key, _View(_subject_of(address)))
        view.viewers.append(viewer)
        view.rendered_at = -math.inf
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            view.viewers.remove(viewer)
            if not view.viewers:
                del self._views[key]

    async def _serve(self) -> None:
        while self._views:
            try:
                await self._bring_up_to_date(list(self._views.values()))
            except Exception as error:
                if not isinstance(error, BackbeatError):
                    log.exception("Open pages could not be brought up to date.")
                for view in list(self._views.values()):
                    await _dismiss(view.viewers, WS_1013_TRY_AGAIN_LATER)
            await asyncio.sleep(LOOK_SECONDS)

    async def _bring_up_to_date(self, views: list[_View]) -> None:
        client = views[0].viewers[0].client
        async with self._budget.spending():
            await run_in_threadpool(self._look, client, {view.subject for view in views if view.subject})
        for view in sorted(views, key=lambda view: view.rendered_at):
            fingerprint = self._fingerprints[view.subject]
            if fingerprint != view.fingerprint or time.monotonic() > view.rendered_at + REFRESH_SECONDS:
                async with self._budget.spending():
                    view.fingerprint, view.rendered_at = fingerprint, time.monotonic()
                    await _refresh(view.viewers)

    def _look(self, client: Client, subjects: set[Watched]) -> None:
        everything = client.overview.fingerprint()
        if everything != self._fingerprints.get(None) or not subjects <= self._fingerprints.keys():
            self._fingerprints = {None: everything}
            self._fingerprints.update(client.overview.fingerprints(subjects).items())


_audience = _Audience()


@router.websocket("/live")
async def live(socket: WebSocket, address: str) -> None:
    """The first message must be the CSRF token, since browsers let any site's page open a socket."""
    await socket.accept()
    request = Request(_scope_of_page(socket.scope, addresses.own_path(address)))
    code = WS_1008_POLICY_VIOLATION
    try:
        token = (await asyncio.wait_for(socket.receive(), LOGIN_CHECK_SECONDS)).get("text") or ""
        if hmac.compare_digest(token.encode(), csrf_token(request).encode()):
            viewer = _Viewer(socket, request, await browser(request))
            async with _audience.joined_by(viewer, address):
                await _stay(viewer)
    except (LoginError, TimeoutError):
        pass
    except BackbeatError:
        code = WS_1013_TRY_AGAIN_LATER
    await _close(socket, code)


def _subject_of(address: str) -> Watched | None:
    path = address.partition("?")[0]
    dag_id, run_id = addresses.dag_of(path), addresses.run_of(path)
    return Watched(dag_id, run_id) if dag_id and f"{dag_id}{run_id}".isprintable() else None


async def _stay(viewer: _Viewer) -> None:
    """Until the page is closed, the login ends or the role changes."""
    while (await browser(viewer.request)).actor == viewer.client.actor:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(viewer.socket.receive(), LOGIN_CHECK_SECONDS)
            return


async def _refresh(viewers: list[_Viewer]) -> None:
    if not viewers:
        return
    first = viewers[0]
    status, content = await _render(first.request)
    if content is None:
        # The page loads itself again to learn why. Any others are served next time, by a login of their own.
        await _dismiss([first], WS_1013_TRY_AGAIN_LATER if status >= 500 else WS_1008_POLICY_VIOLATION)
        return
    for viewer in [viewer for viewer in viewers if viewer.shown != content]:
        # One that is too far behind to take it gets the next.
        with contextlib.suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            async with asyncio.timeout(SEND_PATIENCE_SECONDS):
                await viewer.socket.send_text(content)
            viewer.shown = content


async def _render(request: Request) -> tuple[int, str | None]:
    """Through the application itself, so that a page is made and guarded in one way only."""
    status, shared, body = 500, False, bytearray()

    async def receive() -> Message:
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        nonlocal status, shared
        if message["type"] == "http.response.start":
            status, shared = message["status"], CONTENT_ONLY.encode() in dict(message["headers"])
        elif shared:
            body.extend(message["body"])

    await EncodedSlashes(request.app)(dict(request.scope), receive, send)
    return status, body.decode() if shared else None


def _scope_of_page(socket: Scope, address: str) -> Scope:
    path, _, query = quote(address, safe="%/?&=+:!").partition("?")
    return {name: socket[name] for name in ("app", "client", "server")} | {
        "type": "http",
        "method": "GET",
        "scheme": socket["scheme"].replace("ws", "http"),
        "raw_path": path.encode(),
        "query_string": query.encode(),
        "headers": [*socket["headers"], (CONTENT_ONLY.encode(), b"yes")],
    }


async def _dismiss(viewers: list[_Viewer], code: int) -> None:
    for viewer in list(viewers):
        await _close(viewer.socket, code)


async def _close(socket: WebSocket, code: int) -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # It has closed already.
        await socket.close(code)
