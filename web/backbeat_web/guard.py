"""What holds for every request: a limit on its size, and headers that tell browsers to take no chances."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 8 * 1024 * 1024

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; font-src 'self'; "
        "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """A response keeps any of the headers that it has set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        announced, received = int(Headers(scope=scope).get("Content-Length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            _refuse_if_over(announced)
            message = await receive()
            received += len(message.get("body", b""))
            _refuse_if_over(received)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive_within_limit, send_with_headers)


def _refuse_if_over(size: int) -> None:
    """Starlette has a limit of its own, whose refusal does not say what the limit is."""
    if size > MAX_REQUEST_BYTES:
        raise HTTPException(413, f"This request is over the limit of {MAX_REQUEST_BYTES:,} bytes.")
