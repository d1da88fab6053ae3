"""The OpenAPI description as a page. FastAPI's own pages load their scripts from another host."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse

router = APIRouter(include_in_schema=False)

_HERE = Path(__file__).parent


@router.get("/docs")
def page(request: Request) -> HTMLResponse:
    description = request.app.openapi()
    by_tag = defaultdict(list)
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            by_tag[operation["tags"][0]].append((method.upper(), path, operation))
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)
    return HTMLResponse(templates.get_template("reference.html").render(api=description, by_tag=by_tag, json=_json))


@router.get("/docs/reference.css")
def style() -> FileResponse:
    return FileResponse(_HERE / "reference.css")


def _json(part: dict[str, Any]) -> Any:
    """The schema of a request's or a response's JSON, if it has any."""
    return part.get("content", {}).get("application/json", {}).get("schema")
