"""Waiting for runs, and bringing the services for them if nobody else has."""

import contextlib
import logging
import math
import secrets
import time
from collections.abc import Callable, Iterable

from backbeat.embedded import private_services
from backbeat.embedded.services import Services
from backbeat.engine import scopes, waiting
from backbeat.errors import ConflictError, NotFoundError, UnavailableError
from backbeat.installation import Installation
from backbeat.rules.planner import route
from backbeat.rules.states import FINISHED_RUN_STATES, RunState
from backbeat.store import callbacks, dags, runs, services
from backbeat.store.runs import RunRow
from backbeat.store.signals import Channel, Listener

log = logging.getLogger("backbeat")

LOOK_SECONDS = 1.0
"""How often things that send no notification are looked at: services, pauses, a notification that was missed."""


def wait(
    installation: Installation,
    awaited: Iterable[RunRow],
    *,
    timeout: float | None = None,
    on_end: Callable[[RunRow], object] = lambda _run: None,
    on_notice: Callable[[str], object] = log.warning,
) -> None:
    """Return when all have ended or been deleted. It outlasts an outage of either store."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    with contextlib.ExitStack() as stack:
        watch = _Watch(installation, stack, awaited, on_end, on_notice)
        while watch.pending:
            watch.look(min(LOOK_SECONDS, deadline - time.monotonic()))
            if watch.pending and time.monotonic() >= deadline:
                run = next(iter(watch.pending.values()))
                raise TimeoutError(f"Run {run.run_id!r} has not ended after {timeout:g} s. {watch.why(run)}")
        watch.let_callbacks_begin()
        watch.let_work_finish(deadline)


def sort_out(found: list[RunRow]) -> tuple[dict[int, RunRow], list[RunRow]]:
    """Those that go on, by key, and the others in the order of their ends: several may end between two looks."""
    unfinished = {run.id: run for run in found if run.state not in FINISHED_RUN_STATES}
    ended = (run for run in found if run.id not in unfinished)
    return unfinished, sorted(ended, key=lambda run: (run.end_date or run.run_after, run.id))


def needs_person(why: str) -> bool:
    """Whether what a run waits for may never pass by itself: the sentence names a command, or an earlier run."""
    return "`backbeat " in why or "depends on the past" in why


class _Watch:
    def __init__(
        self,
        installation: Installation,
        stack: contextlib.ExitStack,
        awaited: Iterable[RunRow],
        on_end: Callable[[RunRow], object],
        on_notice: Callable[[str], object],
    ) -> None:
        self.pending = {run.id: run for run in awaited}
        self._failed: dict[int, RunRow] = {}
        """A backfill's failed dates. One that is cleared while the others go on is waited for again."""
        self._installation = installation
        self._engine = installation.engine
        self._session = installation.engine.database.session
        self._on_end = on_end
        self._on_notice = on_notice
        self._stack = stack
        self._listener = self._stack.enter_context(Listener(self._engine.database, Channel.RUNS))
        self._scope = secrets.token_hex(8)
        self._private: Services | None = None
        self._said: set[str] = set()
        self._next_review = 0.0
        self._last_progress = time.monotonic()

    def look(self, timeout: float) -> None:
        try:
            heard = {payload for _, payload in self._listener.wait(min(timeout, self._next_review - time.monotonic()))}
            if "" in heard or time.monotonic() >= self._next_review:
                self._review()
            else:
                self._refresh(
                    {run_pk for run_pk in map(int, heard) if run_pk in self.pending or run_pk in self._failed}
                )
        except UnavailableError as error:
            self._say(f"{str(error).rstrip('.')}. Still waiting.")
            self._next_review = 0
            time.sleep(max(timeout, 0))

    def why(self, run: RunRow) -> str:
        try:
            return waiting.why(self._engine, run.dag_id, run.run_id)
        except (UnavailableError, NotFoundError) as error:
            return str(error)

    def let_callbacks_begin(self) -> None:
        """A DAG's callbacks come after its run has ended, and the private worker is about to go."""
        deadline = time.monotonic() + callbacks.CALLBACK_WAIT_SECONDS
        while self._private and time.monotonic() < deadline:
            with self._session() as session:
                if not session.one(callbacks.ANY_ON_QUEUE, queue=route("", self._scope)):
                    return
            time.sleep(0.01)

    def let_work_finish(self, deadline: float) -> None:
        """Callbacks may still be running on the private worker, and tasks of runs that the awaited ones triggered."""
        if self._private:
            self._private.ask_to_finish()
            began = time.monotonic()
            while not self._private.have_ended and time.monotonic() < deadline:
                if time.monotonic() - began > 5 * LOOK_SECONDS:
                    self._say("Waiting for the callbacks, or tasks of triggered runs, that are still running.")
                time.sleep(0.01)

    def _review(self) -> None:
        began = time.monotonic()
        self._refresh({*self.pending, *self._failed})
        if self.pending:
            self._refuse_if_paused()
            self._see_to_services()
        # Reading a hundred thousand runs takes a while, and must not take all of the time.
        self._next_review = time.monotonic() + max(LOOK_SECONDS, 20 * (time.monotonic() - began))

    def _refresh(self, run_pks: set[int]) -> None:
        if not run_pks:
            return
        with self._session() as session:
            found = session.all(runs.SEVERAL, run_pks=list(run_pks))
        unfinished, ended = sort_out([run for run in found if run != self._failed.get(run.id)])
        self.pending |= unfinished
        for run_pk in run_pks - unfinished.keys():
            if self.pending.pop(run_pk, None):
                self._last_progress = time.monotonic()
        for run in ended:
            self._failed.pop(run.id, None)
            if run.backfill_id and run.state is RunState.FAILED:
                self._failed[run.id] = run
            self._on_end(run)

    def _refuse_if_paused(self) -> None:
        with self._session() as session:
            for dag_id in {run.dag_id for run in self.pending.values() if not run.ignores_pause}:
                if (dag := session.first(dags.GET, dag_id=dag_id)) and dag.is_paused:
                    raise ConflictError(waiting.paused_message(dag_id))

    def _see_to_services(self) -> None:
        with self._session() as session:
            live = session.all(services.LIVE)
        ordinary = {service.kind for service in live if not service.scope}
        if self._private is None and not ordinary and self._installation.servers.embedded:
            self._stack.callback(self._dissolve)
            self._private = self._stack.enter_context(private_services(self._installation.settings, self._scope))

        if self._private:
            self._private.check()
            served = {self._scope, *(service.scope for service in live if service.kind == "worker" and service.scope)}
            scopes.move(self._engine, (run for run in self.pending.values() if run.scope not in served), self._scope)
        elif "worker" not in ordinary:
            self._say("No worker is running, so this waits for one. Start one with `backbeat worker`.")
            return
        if time.monotonic() - self._last_progress > 2 * LOOK_SECONDS:
            self._mention_obstacle()

    def _mention_obstacle(self) -> None:
        if needs_person(why := self.why(min(self.pending.values(), key=lambda run: run.start_date is None))):
            self._say(why)

    def _dissolve(self) -> None:
        # If this fails, the next scheduler does it.
        with contextlib.suppress(UnavailableError):
            scopes.dissolve(self._engine, self._scope)

    def _say(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self._on_notice(notice)
