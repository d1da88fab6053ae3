"""A task's log, which is its standard output, and the `log` attribute of operators, hooks, triggers and notifiers."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logging import Logger


def say(text: str, level: str = "INFO") -> None:
    """Write a log line. It costs a fraction of a call to `logging`, which matters in a process forked for one try."""
    sys.stdout.write(f"[{datetime.now(UTC).isoformat(timespec='milliseconds')}] {level} - {text}\n")


def get_logger(name: str) -> "Logger":
    """For modules that every task has loaded, and that must therefore not import `logging`."""
    import logging

    return logging.getLogger(name)


class LoggingMixin:
    _log_config_logger_name: str | None = None
    _logger_name: str | None = None

    def __init__(self, context: Any = None) -> None:
        """Providers pass a `context` for Airflow's log handlers. Here a task's whole output is its log."""

    @classmethod
    def logger(cls) -> "Logger":
        return get_logger(f"{cls.__module__}.{cls.__name__}")

    @property
    def log(self) -> "Logger":
        # Not through `logger`: subclasses often keep one of their own under that name.
        return get_logger(self._logger_name or f"{type(self).__module__}.{type(self).__name__}")
