"""Turning a request and a template into a page."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any

import jinja2
from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from backbeat.rules.access import Role
from backbeat_web.access import Caller, csrf_token
from backbeat_web.pages import addresses, bars, files, formats, states

CONTENT_ONLY = "x-backbeat-content"
"""In a request, asks for a page without its frame. In the answer, says that all of one role would be sent the same."""

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(
    moment=formats.moment,
    duration=formats.duration,
    elapsed=formats.elapsed,
    state_name=formats.state_name,
    tally=formats.tally,
    counted=formats.counted,
    schedule=formats.schedule,
    sentence=formats.sentence,
    pretty_json=formats.pretty_json,
    as_json=formats.as_json,
    as_text=formats.as_text,
    markdown=formats.markdown,
    highlighted=formats.highlighted,
    segment=addresses.segment,
    run_bars=bars.run_bars,
    shares=states.shares,
)
_templates.globals.update(
    static=files.PREFIX,
    Role=Role,
    dag_url=addresses.dag_url,
    run_url=addresses.run_url,
    task_url=addresses.task_url,
    with_query=addresses.with_query,
)


def render(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(context), status)


def error_page(request: Request, status: int, message: str) -> Response:
    title = HTTPStatus(status).phrase
    if message == HTTPStatus.NOT_FOUND.phrase:
        message = "No page has this address."
    return render("message.html", status, title=title, message=message, is_good=False)


def go_to(address: str) -> Response:
    return RedirectResponse(addresses.own_path(address), HTTPStatus.SEE_OTHER)


@dataclass
class _Visit:
    """A request from someone who is logged in."""

    request: Request
    client: Caller

    @property
    def path(self) -> str:
        return str(self.request.scope["raw_path"].decode())

    def page(self, template: str, **context: Any) -> Response:
        return render(template, **self._frame(live=False) | context)

    def live_page(self, template: str, **context: Any) -> Response:
        """One that is kept current while it is open. Its content may depend on the viewer's role, and no more."""
        if CONTENT_ONLY not in self.request.headers:
            return render(template, **self._frame(live=True) | context)
        nobody: dict[str, Any] = {"actor": None, "csrf_token": ""}
        response = render(template, **self._frame(live=True) | nobody | context)
        response.headers[CONTENT_ONLY] = "shared"
        return response

    def here(self, **changes: object) -> str:
        """This page's address, with some parameters changed."""
        given = self.request.query_params
        return addresses.with_query(self.path, **{name: given.getlist(name) for name in given} | changes)

    def _frame(self, *, live: bool) -> dict[str, Any]:
        actor = self.client.actor
        return {
            "actor": actor,
            "may": actor.may,
            "csrf_token": csrf_token(self.request),
            "path": self.path,
            "here": self.here,
            "live": live,
        }


async def _visit(request: Request, client: Caller) -> _Visit:
    return _Visit(request, client)


Visit = Annotated[_Visit, Depends(_visit)]
