"""A task's place in the chain and the chord that carried it."""

import logging
from typing import Any

from celery import states
from celery.app.task import Context

from backbeat.engine.broker import Broker
from backbeat.errors import UnavailableError
from backbeat.rules.graph import TaskKey

log = logging.getLogger(__name__)


class Canvas:
    def __init__(self, broker: Broker, request: Context) -> None:
        self._broker = broker
        self._request = request
        # Celery keeps the rest of a chain in reverse, and puts a chord's details on the chain's last step.
        rest = request.chain or ()
        self.next_step = TaskKey(*rest[-1]["args"]) if rest else None
        self._member = _as_request(rest[0]) if rest else request
        self.chord_body = _first_step(self._member.chord) if self._member.chord else None

    def leave(self) -> None:
        """Send no further step, and count as done for the chord, which would otherwise wait for ever."""
        try:
            if self.chord_body:
                with self._broker.reporting_outages():
                    self._broker.app.backend.on_chord_part_return(self._member, states.SUCCESS, None)
        except UnavailableError as error:
            log.warning("%s", error)
        self._request.chain = self._request.chord = None


def _as_request(signature: dict[str, Any]) -> Context:
    options = signature["options"]
    return Context(
        id=options.get("task_id"),
        group=options.get("group_id"),
        group_index=options.get("group_index"),
        chord=options.get("chord"),
    )


def _first_step(signature: dict[str, Any]) -> TaskKey:
    is_chain = signature.get("subtask_type") == "chain"
    return TaskKey(*(signature["kwargs"]["tasks"][0] if is_chain else signature)["args"])
