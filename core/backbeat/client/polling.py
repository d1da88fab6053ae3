"""Waiting for runs from afar, where Postgres's notifications do not reach."""

import math
import time
from collections.abc import Callable, Iterable

from backbeat.client.history import History
from backbeat.client.operations import Operations, operation
from backbeat.client.watching import LOOK_SECONDS, needs_person, sort_out
from backbeat.engine import waiting
from backbeat.engine.engine import require_dag
from backbeat.errors import ConflictError, UnavailableError
from backbeat.rules.access import Role
from backbeat.store.runs import RunRow

_SHORTEST_PAUSE = 0.01
# The end of a run is seen late by at most this share of the time that it took.
_LATENESS = 0.1
_QUIET_SECONDS = 2 * LOOK_SECONDS


class Polling(Operations):
    def wait(
        self,
        awaited: Iterable[RunRow],
        timeout: float | None,
        on_end: Callable[[RunRow], object],
        on_notice: Callable[[str], object],
    ) -> None:
        """Return when all have ended or been deleted. It outlasts an outage of the web server or its database."""
        pending, began, said = {run.id: run for run in awaited}, time.monotonic(), {""}
        while pending:
            looked_at = time.monotonic()
            try:
                pending, ended = sort_out(History(self._link).records(list(pending)))
                for run in ended:
                    on_end(run)
                why = self._why(list(pending.values())) if pending else ""
                is_notice = needs_person(why) and looked_at - began > _QUIET_SECONDS
            except UnavailableError as error:
                why, is_notice = f"{str(error).rstrip('.')}. Still waiting.", True
            if is_notice and why not in said:
                said.add(why)
                on_notice(why)
            now = time.monotonic()
            left = began + (math.inf if timeout is None else timeout) - now
            if pending and left <= 0:
                run_id = next(iter(pending.values())).run_id
                raise TimeoutError(f"Run {run_id!r} has not ended after {timeout:g} s. {why}")
            if pending:
                pause = max(_SHORTEST_PAUSE, now - looked_at, min(_LATENESS * (now - began), LOOK_SECONDS))
                time.sleep(min(pause, left))

    @operation(Role.VIEWER)
    def explain(self, dag_id: str, run_id: str, must_be_unpaused: list[str]) -> str:
        with self._session() as session:
            for other in must_be_unpaused:
                if require_dag(session, other).is_paused:
                    raise ConflictError(waiting.paused_message(other))
        return waiting.why(self._engine, dag_id, run_id)

    def _why(self, pending: list[RunRow]) -> str:
        nearest = min(pending, key=lambda run: (run.start_date is None, run.id))
        pausable = {run.dag_id for run in pending if not run.ignores_pause}
        return self.explain(nearest.dag_id, nearest.run_id, sorted(pausable))
