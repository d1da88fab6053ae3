"""Logging in and out."""

from fastapi import APIRouter, Request, Response

from backbeat.rules.access import LoginError, ThrottledError
from backbeat_web import access
from backbeat_web.pages.forms import Text
from backbeat_web.pages.rendering import Visit, go_to, render

router = APIRouter()


@router.get("/login")
def form(next: str = "/") -> Response:
    return render("login.html", next=next, username="", problem=None)


@router.post("/login")
def log_in(request: Request, username: Text = "", password: Text = "", next: Text = "/") -> Response:
    response = go_to(next)
    try:
        access.log_in(request, response, username, password)
    except (LoginError, ThrottledError) as error:
        status = 429 if isinstance(error, ThrottledError) else 401
        return render("login.html", status, next=next, username=username, problem=str(error))
    return response


@router.post("/logout")
def log_out(visit: Visit) -> Response:
    response = go_to("/login")
    access.log_out(visit.request, response)
    return response
