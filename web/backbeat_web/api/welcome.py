"""What needs no token: getting one, and the version."""

import importlib.metadata

from fastapi import APIRouter, Request
from pydantic import BaseModel

from backbeat_web.access import address_of
from backbeat_web.api.callers import LOGIN_LIFETIME
from backbeat_web.api.shapes import Body, Text
from backbeat_web.site import site_of

AIRFLOW_VERSION = "3.3.2"
"""The release whose API this one follows. Tools choose between /api/v1 and /api/v2 by it."""

BACKBEAT_VERSION = importlib.metadata.version("backbeat")

router = APIRouter(tags=["Login and version"])


class Login(Body):
    username: Text
    password: Text


class Token(BaseModel):
    access_token: str


class Version(BaseModel):
    version: str = AIRFLOW_VERSION
    git_version: str = f"backbeat {BACKBEAT_VERSION}"


@router.post("/auth/token", status_code=201)
def create_token(request: Request, body: Login) -> Token:
    """A token that is good for a day."""
    logins = site_of(request).logins
    return Token(access_token=logins.log_in(body.username, body.password, address_of(request), "login", LOGIN_LIFETIME))


@router.get("/api/v2/version")
@router.get("/api/v1/version", operation_id="get_version_v1")
async def get_version() -> Version:
    return Version()
