"""A client's way to an installation through its web server."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec

from backbeat.client import wire
from backbeat.client.accounts import Accounts
from backbeat.errors import BackbeatError, InvalidInputError, UnavailableError
from backbeat.rules.access import Actor

log = logging.getLogger("backbeat")

# A backfill of a hundred thousand dates is one call.
TIMEOUT = httpx.Timeout(300, connect=5)

_ERRORS = {status: kind for kind, status in reversed(wire.STATUSES.items())}
_ERRORS |= {413: InvalidInputError, 502: UnavailableError, 504: UnavailableError}


class _Refusal(msgspec.Struct):
    detail: str


class WebServer:
    def __init__(self, url: str, token: str) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise InvalidInputError("A client's url must look like https://host:8080.")
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError("That is not a token. Make one with `backbeat users tokens create`.")
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=self._url + wire.PATH, headers=headers, timeout=TIMEOUT)

    @cached_property
    def actor(self) -> Actor:
        return Accounts(self).whoami()

    def call(self, method: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        try:
            reply = self._http.post(method.__qualname__, content=wire.encode_arguments(arguments))
        except httpx.TransportError as error:
            raise UnavailableError(f"The web server at {self._url} does not answer: {error}") from None
        error_type = _ERRORS.get(reply.status_code, BackbeatError)
        try:
            if not reply.is_success:
                raise error_type(msgspec.json.decode(reply.content, type=_Refusal).detail)
            result, notices = wire.decode_result(method, reply.content, self)
        except msgspec.DecodeError:
            raise error_type(f"{self._url} does not answer as Backbeat does (HTTP {reply.status_code}).") from None
        for notice in notices:
            log.warning(notice)
        return result

    def close(self) -> None:
        self._http.close()
