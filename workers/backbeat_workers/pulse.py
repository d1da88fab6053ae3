"""Tells the health port how Celery's event loop is doing."""

from typing import Any

from celery.bootsteps import StartStopStep

from backbeat.installation.vitals import vitals

PULSE_SECONDS = 5


class Pulse(StartStopStep):  # type: ignore[misc]
    def register_with_event_loop(self, _worker: Any, hub: Any) -> None:
        """Celery calls this each time that it has connected to Redis."""
        vitals.serving = True
        vitals.pulse(PULSE_SECONDS)
        hub.call_repeatedly(PULSE_SECONDS, vitals.pulse, PULSE_SECONDS)

    def close(self, _worker: Any) -> None:
        """The loop has ended, and the worker may now wait hours for its last tasks."""
        vitals.serving = False
        vitals.retire()
