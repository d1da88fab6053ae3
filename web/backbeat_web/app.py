"""The web application. Each part is loaded by its first request, so a server that nobody uses stays small."""

from functools import cached_property
from typing import TYPE_CHECKING

from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from backbeat.installation import Installation
from backbeat_web.guard import Guard
from backbeat_web.slashes import EncodedSlashes

if TYPE_CHECKING:
    from backbeat_web.parts import Parts


def make_app(installation: Installation) -> ASGIApp:
    return Guard(GZipMiddleware(EncodedSlashes(_Dispatch(installation)), minimum_size=2048, compresslevel=1))


class _Dispatch:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._parts.for_path(scope["path"])(scope, receive, send)

    @cached_property
    def _parts(self) -> "Parts":
        from backbeat_web.parts import Parts

        return Parts(self._installation)
