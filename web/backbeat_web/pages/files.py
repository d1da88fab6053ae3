"""Styles, scripts and icons. Their address changes with their content, so browsers may keep them for ever."""

import hashlib
from pathlib import Path
from typing import Any

from starlette.responses import Response
from starlette.routing import Mount, Router
from starlette.staticfiles import StaticFiles

_FOLDER = Path(__file__).with_name("static")
_CONTENT = b"".join(path.read_bytes() for path in sorted(_FOLDER.rglob("*")) if path.is_file())
_VERSION = hashlib.sha256(_CONTENT).hexdigest()[:12]

PREFIX = f"/static/{_VERSION}"


class _Lasting(StaticFiles):
    def file_response(self, *positional: Any, **named: Any) -> Response:
        response = super().file_response(*positional, **named)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


static = Router([Mount(f"/{_VERSION}", _Lasting(directory=_FOLDER))])
