"""What guarantees progress: lost messages are sent again, and the tries of dead workers are given up."""

import logging
import math
import secrets
import time
from collections import defaultdict

from backbeat.engine import lifecycle, scopes, tries
from backbeat.engine.engine import Engine
from backbeat.engine.transition import publish, transition
from backbeat.errors import UnavailableError
from backbeat.installation.outages import surviving
from backbeat.installation.tally import tally
from backbeat.rules.graph import DEFAULT_QUEUE
from backbeat.rules.planner import route
from backbeat.rules.states import RunState
from backbeat.rules.work import Ending, Outcome
from backbeat.store import agenda, callbacks, logs, parking, runs, services

log = logging.getLogger(__name__)

GRACE = 1.0
"""Seconds that a message may take from its commit to Redis."""

CALLBACK_PATIENCE = 300.0

PASSES_PER_SWEEP = 10


class Repair:
    INTERVAL = 1.0

    def __init__(self, engine: Engine, scope: str, lease: float) -> None:
        self._engine = engine
        self._session = engine.database.session
        self._scope = scope
        self._lease = lease
        self._passes = 0
        self._token = secrets.token_hex(12)
        self._watching_since = math.inf
        self._suspects: set[agenda.Unclaimed] = set()
        self._unserved_scopes: set[str] = set()

    def run(self) -> None:
        try:
            with self._session() as session:
                busy = session.one(agenda.ANYTHING_UNDER_WAY, scope=self._scope)
            self._keep_watch()
            if busy:
                self._resend_lost_tasks()
                self._resend_lost_callbacks()
                self._give_up_lapsed_tries()
            if self._passes % PASSES_PER_SWEEP == 0:
                self._sweep()
        except UnavailableError:
            self._watching_since, self._passes = math.inf, 0
            raise
        self._passes += 1

    def _keep_watch(self) -> bool:
        """Whether both stores have been in sight for a whole lease, so that every healthy worker has renewed.

        Repair holds a lease of its own in Redis. What costs it that, a wipe or a machine that slept, may have cost the
        workers theirs.
        """
        broker, now = self._engine.broker, time.monotonic()
        if broker.extend(self._token, self._lease):
            self._watching_since = min(self._watching_since, now)
        else:
            self._watching_since = now
            broker.hold([self._token], self._lease)
        return now - self._watching_since > self._lease

    def _resend_lost_tasks(self) -> None:
        """A long queue is not a lost message. One is lost if its list holds nothing as old, on two passes running."""
        with self._session() as session:
            unclaimed = session.all(agenda.UNCLAIMED, scope=self._scope, grace=GRACE)
        by_queue: dict[str, list[agenda.Unclaimed]] = defaultdict(list)
        for task in unclaimed:
            by_queue[route(task.queue, self._scope)].append(task)
        missing = {task for queue, tasks in by_queue.items() for task in self._missing_from(queue, tasks)}
        lost, self._suspects = missing & self._suspects, missing
        if not lost:
            return

        with self._session() as session:
            won = [
                session.one(parking.GET, **task.key._asdict())
                for task in sorted(lost, key=lambda task: task.published_at)
                if session.first(agenda.REPUBLISH_IF_UNCHANGED, **task.key._asdict(), published_at=task.published_at)
            ]
        if won:
            log.warning("Sending %d queued tasks again, as their messages are not in Redis.", len(won))
            publish(self._engine, self._scope, won, {})

    def _missing_from(self, queue: str, tasks: list[agenda.Unclaimed]) -> list[agenda.Unclaimed]:
        if (head := self._engine.broker.oldest_message(queue)) is None:
            return tasks
        oldest = next((task.published_at for task in tasks if task.key == head), None)
        if oldest is None:
            with self._session() as session:
                oldest = session.first(agenda.PUBLISHED_AT, **head._asdict())
        return [task for task in tasks if oldest and (oldest - task.published_at).total_seconds() > GRACE]

    def _resend_lost_callbacks(self) -> None:
        broker = self._engine.broker
        with self._session() as session:
            for callback in session.all(callbacks.UNTAKEN, grace=2 * GRACE):
                # An alert that no worker of its own queue is there to send goes out from the default queue.
                served = {queue for service in session.all(services.LIVE) for queue in service.queues}
                queue = DEFAULT_QUEUE if callback.queue not in served and DEFAULT_QUEUE in served else callback.queue
                if queue != callback.queue or callback.age > CALLBACK_PATIENCE or not broker.oldest_message(queue):
                    session.send(callbacks.REPUBLISH, id=callback.id, queue=queue)
                    broker.publish_callback(callback.id, queue)

    def _give_up_lapsed_tries(self) -> None:
        with self._session() as session:
            lapsed = session.all(agenda.LAPSED, scope=self._scope)
        for task in lapsed:
            if not self._engine.broker.is_held(task.token) and self._keep_watch():
                with surviving(f"Giving up {task.dag_id}.{task.task_id}"):
                    self._give_up(task)

    def _give_up(self, task: agenda.Lapsed) -> None:
        with self._session() as session:
            if (claim := tries.held(self._engine, session, task.key, task.token)) is None:
                return
            log_size = session.one(logs.SIZE, **task.key._asdict(), try_number=claim.details.task.try_number)
        error = f"Its worker, {claim.details.task.hostname}, was not heard from for {self._lease:g} s."
        log.warning("Giving up %s.%s in %s. %s", task.dag_id, task.task_id, claim.details.run.run_id, error)
        notes = tries.Notes(log=f"\n{error}\n".encode(), log_start=log_size)
        recorded = tries.record(self._engine, claim, Outcome(Ending.FAILED, error=error), notes, died=True)
        tally.try_ended(claim, recorded.state)

    def _sweep(self) -> None:
        """Take up what a crash between two transactions, or an edit to a DAG's limits, has left standing."""
        with self._session() as session:
            session.send(services.FORGET_DEAD)
            parked = {head.dag_id for head in session.all(parking.HEADS, scope=self._scope)}
            waiting = session.all(agenda.WITH_WAITING_RUNS, scope=self._scope)
            stalled = session.all(runs.SEVERAL, run_pks=session.all(agenda.STALLED_RUNS, scope=self._scope))
        for dag_id in parked.union(waiting):
            self._keep_watch()
            with surviving(dag_id), transition(self._engine, dag_id) as step:
                step.start_runs_in.add(self._scope)
                step.admit_in.add(self._scope)
        for seen in stalled:
            self._keep_watch()
            with surviving(seen.dag_id), transition(self._engine, seen.dag_id) as step:
                if (run := step.tx.first(runs.GET, run_pk=seen.id)) and run.state is RunState.RUNNING:
                    lifecycle.review(step, run)
        if not self._scope:
            self._take_over_abandoned_scopes()

    def _take_over_abandoned_scopes(self) -> None:
        """A command that was killed leaves runs that only its own services would have served."""
        with self._session() as session:
            unserved = set(session.all(agenda.PRIVATE_SCOPES)) - {each.scope for each in session.all(services.LIVE)}
        for scope in unserved & self._unserved_scopes:
            scopes.dissolve(self._engine, scope)
        self._unserved_scopes = unserved
