"""A service's own log, on standard error, as text or as one JSON object a line."""

import logging
import socket
import sys
import threading
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from backbeat.settings import PRIVATE, Settings

log = logging.getLogger("backbeat")

_JSON_NAMES = {"timestamp": "time", "levelname": "level", "name": "logger", "process": "pid", "exc_info": "exception"}
_JSON_FIELDS = ("time", "level", "service", "host", "pid", "logger", "message", "exception")


def set_up(settings: Settings, service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(settings, service) if settings.log_format == "json" else _Text(settings))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for name in ("backbeat", "backbeat_scheduler", "backbeat_workers"):
        logging.getLogger(name).setLevel(logging.INFO)
    # Python would print these by itself, in no format.
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _traceback: log.critical("The %s failed", service, exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)


def _without_secrets(text: str, settings: Settings) -> str:
    for name in PRIVATE:
        if secret := getattr(settings, name):
            text = text.replace(secret, "***")
    return text


class _Text(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record), self._settings)


class _Json(JsonFormatter):
    def __init__(self, settings: Settings, service: str) -> None:
        super().__init__(
            ["levelname", "name", "process", "message"],
            rename_fields=_JSON_NAMES,
            static_fields={"service": service, "host": socket.gethostname()},
            timestamp=True,
        )
        self._settings = settings

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        """What libraries attach to their records is left out: nobody has checked it for secrets."""
        texts = {name: log_data[name] for name in ("message", "exception") if name in log_data}
        log_data |= {name: _without_secrets(text, self._settings) for name, text in texts.items()}
        return {name: log_data[name] for name in _JSON_FIELDS if name in log_data}
