"""The Celery tasks, and what Flower is told of them."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from celery.exceptions import Ignore

from backbeat.engine import tries
from backbeat.engine.broker import RUN_CALLBACK, RUN_TASK
from backbeat.engine.celery_app import OUTAGES
from backbeat.engine.errands import RUN_ERRAND
from backbeat.errors import UnavailableError
from backbeat.installation.tally import tally
from backbeat.rules.graph import TaskKey
from backbeat.rules.states import TaskState
from backbeat.rules.work import Ending
from backbeat.store import claims
from backbeat_workers.attempt import Attempt
from backbeat_workers.callbacks import run_callback
from backbeat_workers.canvas import Canvas
from backbeat_workers.errands import run_errand
from backbeat_workers.worker import Worker

log = logging.getLogger(__name__)


class TryFailed(Exception):
    """It says no more than that, since an error's text may hold data that must not reach Redis."""


@contextlib.contextmanager
def _dropped_in_an_outage() -> Iterator[None]:
    """Repair takes up what is left undone. As a failure, Celery would log a traceback and fail the task's chord."""
    try:
        yield
    except UnavailableError as error:
        log.warning("%s", error)
        raise Ignore from None


def register(worker: Worker) -> None:
    @_dropped_in_an_outage()
    def task(celery_task: Any, run_pk: int, task_id: str, map_index: int) -> str:
        return _look_at(worker, celery_task, TaskKey(run_pk, task_id, map_index))

    @_dropped_in_an_outage()
    def callback(callback_id: int) -> None:
        run_callback(worker, callback_id)

    @_dropped_in_an_outage()
    def errand(errand_id: int) -> None:
        run_errand(worker, errand_id)

    app = worker.engine.broker.app
    app.task(task, name=RUN_TASK, bind=True, throws=(TryFailed,), typing=False, trail=False, shared=False, lazy=False)
    app.task(callback, name=RUN_CALLBACK, shared=False, lazy=False)
    app.task(errand, name=RUN_ERRAND, shared=False, lazy=False)


def _look_at(worker: Worker, celery_task: Any, key: TaskKey) -> str:
    canvas = Canvas(worker.engine.broker, celery_task.request)
    token, hostname, lease = os.urandom(12).hex(), worker.presence.hostname, worker.settings.lease_seconds
    asked_at = time.monotonic()
    claim = worker.patiently(lambda: tries.claim(worker.engine, key, token, hostname, lease))
    if claim is None:
        _refuse(worker, celery_task, canvas, key)

    with Attempt(worker, claim, asked_at) as attempt:
        outcome = attempt.run()
        # Celery sends a chain's next step only once this returns, which callbacks would hold up and a failure forbids.
        may_continue = outcome.ending is Ending.SUCCESS and not outcome.callbacks_follow
        next_step = canvas.next_step if may_continue else None
        recorded = attempt.record(carried={step for step in (next_step, canvas.chord_body) if step})
        if not (next_step and next_step in recorded.queued):
            canvas.leave()
        if outcome.callbacks_follow:
            attempt.run_callbacks(recorded.state)
    tally.claim_ended(claim, recorded.state, time.monotonic() - asked_at)

    if recorded.state in (TaskState.FAILED, TaskState.UP_FOR_RETRY):
        raise TryFailed(f"Try {claim.details.task.try_number} failed, and the task is {recorded.state}. See its log.")
    if recorded.state in (None, TaskState.NONE):
        _revoke(celery_task, terminated=True)
    return str(recorded.state)


def _refuse(worker: Worker, celery_task: Any, canvas: Canvas, key: TaskKey) -> NoReturn:
    def state() -> TaskState | None:
        with worker.engine.database.session() as session:
            return session.first(claims.STATE, **key._asdict())

    # If this is a second copy of a running task's message, it is for the first to tell the chord.
    if canvas.chord_body and worker.patiently(state) is not TaskState.RUNNING:
        canvas.leave()
    _revoke(celery_task, terminated=False)


def _revoke(celery_task: Any, *, terminated: bool) -> NoReturn:
    """`Ignore` by itself would leave the task STARTED in Flower."""
    with contextlib.suppress(*OUTAGES):
        celery_task.send_event("task-revoked", retry=False, terminated=terminated, signum=None, expired=False)
    raise Ignore
