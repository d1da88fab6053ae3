"""Who is calling. What they may do is checked by each operation of the client that they are given."""

import hmac
import time
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection

from backbeat.client import Client
from backbeat.rules.access import Actor, ForbiddenError, LoginError
from backbeat_web.site import site_of

COOKIE = "backbeat_session"
SESSION_LIFETIME = timedelta(days=14)

# A page is many requests. A session that is ended from elsewhere lasts at most this much longer.
TRUST_SECONDS = 2

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_trusted: dict[str, tuple[Actor, float]] = {}


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def log_in(request: Request, response: Response, username: str, password: str) -> None:
    refuse_other_sites(request)
    secret = site_of(request).logins.log_in(username, password, address_of(request), "session", SESSION_LIFETIME)
    lifetime, secure = int(SESSION_LIFETIME.total_seconds()), request.url.scheme == "https"
    response.set_cookie(COOKIE, secret, max_age=lifetime, secure=secure, httponly=True, samesite="lax")


def log_out(request: Request, response: Response) -> None:
    secret = request.cookies.get(COOKIE, "")
    site_of(request).logins.log_out(secret)
    _trusted.pop(secret, None)
    response.delete_cookie(COOKIE)


def csrf_token(request: Request) -> str:
    """Only pages that were served to this session know it, and it does not give the session away."""
    return hmac.new(request.cookies.get(COOKIE, "").encode(), b"csrf", "sha256").hexdigest()


async def browser(request: Request) -> Client:
    is_safe = request.method in _SAFE_METHODS
    actor, until = _trusted.get(request.cookies.get(COOKIE, ""), (None, 0))
    if actor and is_safe and time.monotonic() < until:
        return site_of(request).client(actor)
    client = await run_in_threadpool(logged_in, request)
    if not is_safe:
        await _refuse_forgery(request)
    return client


Caller = Annotated[Client, Depends(browser)]


def logged_in(request: HTTPConnection) -> Client:
    """A client for the session's user, as the database has it now."""
    if not (secret := request.cookies.get(COOKIE)):
        raise LoginError("Log in first.")
    now = time.monotonic()
    for known, (_, until) in list(_trusted.items()):
        if until < now or known == secret:
            _trusted.pop(known, None)
    user = site_of(request).logins.holder(secret, "session")
    actor = Actor(user.username, user.role, "web")
    _trusted[secret] = actor, now + TRUST_SECONDS
    return site_of(request).client(actor)


async def _refuse_forgery(request: Request) -> None:
    refuse_other_sites(request)
    given = request.headers.get("X-CSRF-Token") or (await request.form()).get("csrf_token")
    if not (isinstance(given, str) and hmac.compare_digest(given.encode(), csrf_token(request).encode())):
        raise ForbiddenError("This form is out of date or not ours: its CSRF token is wrong. Reload the page.")


def refuse_other_sites(request: HTTPConnection) -> None:
    """Browsers say where a request began; over plain HTTP to another machine, only with Origin."""
    if began := request.headers.get("Sec-Fetch-Site"):
        ours = began in ("same-origin", "none")
    else:
        origin = request.headers.get("Origin")
        ours = origin is None or origin.partition("://")[2] == request.headers.get("Host")
    if not ours:
        raise ForbiddenError("This request came from another site's page.")
