"""Errors as HTTP statuses and messages. Pages and each version of the API put them in a shape of their own."""

import logging
from collections.abc import Callable
from typing import Any

import psycopg2
import sqlalchemy.exc
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from backbeat.client.logins import THROTTLE_SECONDS
from backbeat.client.wire import STATUSES
from backbeat.errors import BackbeatError, UnavailableError

log = logging.getLogger("backbeat")

Problems = list[dict[str, Any]]
"""What is wrong with each field of a request."""

Answer = Callable[[Request, int, str | Problems], Response]

_last_outage = ""


def handle_errors(app: FastAPI, answer: Answer) -> None:
    def handler(request: Request, error: Exception) -> Response:
        status, detail = _explain(error)
        response = answer(request, status, detail)
        if status == 429:
            response.headers["Retry-After"] = str(THROTTLE_SECONDS)
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    for kind in (BackbeatError, HTTPException, RequestValidationError, *_UNSTORABLE, Exception):
        app.add_exception_handler(kind, handler)


def status_of(error: BackbeatError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)


def as_sentence(detail: str | Problems) -> str:
    if isinstance(detail, str):
        return detail
    return " ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}." for problem in detail)


# Values that get as far as Postgres and have no place there, such as a number of thirty digits.
_UNSTORABLE = (psycopg2.DataError, sqlalchemy.exc.DataError, OverflowError, UnicodeEncodeError, RecursionError)


def _explain(error: Exception) -> tuple[int, str | Problems]:
    if isinstance(error, RequestValidationError):
        # The input is left out, as it may be a password.
        return 422, [{name: problem[name] for name in ("type", "loc", "msg")} for problem in error.errors()]
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, UnavailableError):
        _log_once(str(error))
    if isinstance(error, BackbeatError):
        return status_of(error), str(error)
    if isinstance(error, _UNSTORABLE):
        return 400, f"A value cannot be used: {str(getattr(error, 'orig', error)).splitlines()[0]}."
    return 500, "Something went wrong in the web server. Its log has the details."


def _log_once(outage: str) -> None:
    global _last_outage
    if outage != _last_outage:
        log.warning("%s. Still trying.", outage.rstrip("."))
    _last_outage = outage
