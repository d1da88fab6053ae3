"""A service's health port, which answers /live and /ready."""

import contextlib
import functools
import threading
from collections.abc import Callable, Collection
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

from backbeat.embedded import Servers
from backbeat.errors import BackbeatError
from backbeat.installation.vitals import vitals
from backbeat.ports import listen
from backbeat.settings import Settings
from backbeat.store.database import Database
from backbeat.store.migrate import require_current

Store = Literal["database", "broker"]

ANSWER_SECONDS = 3
"""A store that takes longer is taken to be away."""


class _Look(threading.Thread):
    """Asks each store in turn. It is a thread, since a call to a frozen server may never return."""

    def __init__(self, checks: dict[Store, Callable[[], None]]) -> None:
        super().__init__(daemon=True)
        self._checks = checks
        self.unanswered = list(checks)
        self.start()

    def run(self) -> None:
        with contextlib.suppress(BackbeatError):
            for store, check in self._checks.items():
                check()
                self.unanswered.remove(store)


class _Probes:
    """Each question gives what is wrong, or None."""

    def __init__(self, settings: Settings, servers: Servers, needs: Collection[Store]) -> None:
        self._patience = settings.liveness_timeout
        # Connections of its own, or a deadlock over the service's would pass for an outage.
        self._checks = {store: _check_for(store, servers) for store in needs}
        self._look: _Look | None = None
        self._lock = threading.Lock()

    def why_not_live(self) -> str | None:
        if (overdue := vitals.overdue(self._patience)) and not self._trouble_with_stores():
            return f"Stuck for over {self._patience:g} s: {', '.join(overdue)}."
        return None

    def why_not_ready(self) -> str | None:
        problem = self._trouble_with_stores() or self.why_not_live()
        return problem or (None if vitals.serving else "It is starting or stopping.")

    def _trouble_with_stores(self) -> str | None:
        with self._lock:
            if not (self._look and self._look.is_alive()):
                self._look = _Look(self._checks)
            look = self._look
        look.join(ANSWER_SECONDS)
        if store := next(iter(look.unanswered), None):
            vitals.note_outage()
            # Anyone who reaches the port may ask, so the error's addresses and names are left out.
            return f"The {store} does not answer, or cannot be used."
        return None


def _check_for(store: Store, servers: Servers) -> Callable[[], None]:
    if store == "database":
        return functools.partial(require_current, Database(servers.database_url, connections=1))
    # It brings Celery, which an idle web server does without.
    from backbeat.engine.broker import Broker

    return Broker(servers.broker_url).ping


def _handler(questions: dict[str, Callable[[], str | None]]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if not (question := questions.get(self.path)):
                self._answer(HTTPStatus.NOT_FOUND, f"This is a health port. Ask for {' or '.join(questions)}.")
            elif problem := question():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, problem)
            else:
                self._answer(HTTPStatus.OK, "OK")

        def _answer(self, status: HTTPStatus, text: str) -> None:
            # The asker may have stopped waiting.
            with contextlib.suppress(OSError):
                self.send_response_only(status)
                self.send_header("Content-Type", "text/plain; charset=utf-8")
                self.end_headers()
                self.wfile.write(f"{text}\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    return Handler


def answer_probes(settings: Settings, servers: Servers, *needs: Store) -> None:
    """From now until the process ends, if the settings name a port. The service is not ready without its `needs`."""
    if settings.health_port is None:
        return
    probes = _Probes(settings, servers, needs)
    handler = _handler({"/live": probes.why_not_live, "/ready": probes.why_not_ready})
    server = ThreadingHTTPServer((settings.health_host, settings.health_port), handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listen(settings.health_host, settings.health_port, "BACKBEAT_HEALTH_PORT")
    # Nothing ever shuts it down, so it need not wake to look for that.
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 3600}, daemon=True).start()
