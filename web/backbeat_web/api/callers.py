"""How programs say who they are: a bearer token, or on /api/v1 a password too."""

import base64
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.security.http import HTTPBase

from backbeat.client import Client
from backbeat.rules.access import Actor, LoginError
from backbeat_web import access
from backbeat_web.site import site_of

LOGIN_LIFETIME = timedelta(days=1)

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(scheme_name="Token", auto_error=False))]
# FastAPI's own HTTPBasic refuses a password that is not ASCII.
_Basic = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBase(scheme="basic", scheme_name="Password", auto_error=False))
]


async def by_token(request: Request, bearer: _Bearer) -> Client:
    if bearer:
        site = site_of(request)
        user = await run_in_threadpool(lambda: site.logins.holder(bearer.credentials, "login", "api"))
        return site.client(Actor(user.username, user.role, "api"))
    if access.COOKIE in request.cookies:
        return await access.browser(request)
    raise LoginError("Send a token as `Authorization: Bearer TOKEN`. POST /auth/token gives one for a password.")


async def by_password(request: Request, given: _Basic, bearer: _Bearer) -> Client:
    if not (given and given.scheme.lower() == "basic"):
        return await by_token(request, bearer)
    try:
        username, _, password = base64.b64decode(given.credentials).decode().partition(":")
    except ValueError:
        raise LoginError("Basic auth must be the Base64 of user:password in UTF-8.") from None
    site = site_of(request)
    role = await run_in_threadpool(lambda: site.logins.verify(username, password, access.address_of(request)))
    return site.client(Actor(username, role, "api"))


Caller = Annotated[Client, Depends(by_token)]
CallerV1 = Annotated[Client, Depends(by_password)]
