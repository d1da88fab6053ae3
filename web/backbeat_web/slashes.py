"""Names with a slash in them, such as a run id, as one segment of a path."""

from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send

# Browsers resolve these segments, encoded or not. A "!" that is part of a name is always encoded.
DOT_SEGMENTS = {".": "!.", "..": "!.."}


class EncodedSlashes:
    """Leaves %2F and %25 in the path that routes are matched against, so a route must unquote its parameters."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        names = map(name_in, scope["raw_path"].decode(errors="replace").split("/"))
        path = "/".join(name.replace("%", "%25").replace("/", "%2F") for name in names)
        await self._app({**scope, "path": path}, receive, send)


def name_in(segment: str) -> str:
    return segment[1:] if segment in DOT_SEGMENTS.values() else unquote(segment)
