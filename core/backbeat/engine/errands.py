"""Asking a worker what only users' or providers' code can tell, from a process that must run none."""

import time
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from backbeat.engine.engine import Engine
from backbeat.errors import BackbeatError, ConflictError
from backbeat.rules.graph import DEFAULT_QUEUE
from backbeat.rules.records import ConnectionRecord
from backbeat.rules.schedule import Bounds, Interval, RunInfo
from backbeat.store import errands, services

Result = TypeVar("Result")

RUN_ERRAND = "backbeat.errand"

CONNECTION_TEST_SECONDS = 30
PATIENCE_SECONDS = 60
_RESEND_SECONDS = 5
_POLL_SECONDS = 0.02
_RUNS_AT_ONCE = 1000


class TestConnection(Struct, frozen=True, tag=True):
    connection: ConnectionRecord


class NextRuns(Struct, frozen=True, tag=True):
    dag_id: str
    last: Interval | None
    bounds: Bounds
    now: datetime
    count: int


class ManualInterval(Struct, frozen=True, tag=True):
    dag_id: str
    triggered_at: datetime


Question = TestConnection | NextRuns | ManualInterval


class Answer(Struct, frozen=True):
    value: Raw = Raw(b"null")
    error: str | None = None


class ConnectionTest(Struct, frozen=True):
    ok: bool
    message: str


def ask(engine: Engine, question: Question, kind: type[Result]) -> Result:
    queue = _served_queue(engine)
    with engine.database.session() as session:
        errand_id = session.one(errands.ASK, question=engine.cipher.encrypt(msgspec.json.encode(question)))
    try:
        answer = msgspec.json.decode(engine.cipher.decrypt(_await(engine, errand_id, queue)), type=Answer)
    finally:
        with engine.database.session() as session:
            session.send(errands.FORGET, id=errand_id)
    if answer.error:
        raise BackbeatError(answer.error)
    return msgspec.json.decode(answer.value, type=kind)


def _served_queue(engine: Engine) -> str:
    with engine.database.session() as session:
        queues = {queue for each in session.all(services.LIVE) if not each.scope for queue in each.queues}
    if not queues:
        raise ConflictError("This needs a worker, and none is running. Start one with `backbeat worker`.")
    return DEFAULT_QUEUE if DEFAULT_QUEUE in queues else min(queues)


def _await(engine: Engine, errand_id: int, queue: str) -> str:
    deadline, resend_at = time.monotonic() + PATIENCE_SECONDS, 0.0
    while (now := time.monotonic()) < deadline:
        if now > resend_at:
            resend_at = now + _RESEND_SECONDS
            with engine.broker.reporting_outages():
                engine.broker.app.send_task(RUN_ERRAND, (errand_id,), queue=queue, ignore_result=True)
        time.sleep(_POLL_SECONDS)
        with engine.database.session() as session:
            if answer := session.first(errands.ANSWER, id=errand_id):
                return answer
    raise ConflictError(f"No worker on queue {queue!r} answered in {PATIENCE_SECONDS} s. Its slots may all be busy.")


class WorkersTimetable:
    """A timetable class of the user's, evaluated by a worker."""

    def __init__(self, engine: Engine, dag_id: str) -> None:
        self._engine = engine
        self._dag_id = dag_id
        self._asked: Any = None
        self._following: dict[Interval | None, RunInfo | None] = {}

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        # The same question again is a walk through a range of dates, which will want many more.
        is_walk, self._asked = self._asked == (bounds, now), (bounds, now)
        if not (is_walk and last in self._following):
            question = NextRuns(self._dag_id, last, bounds, now, _RUNS_AT_ONCE if is_walk else 1)
            runs = ask(self._engine, question, list[RunInfo | None])
            self._following = dict(zip([last, *(run.interval for run in runs if run)], runs, strict=False))
        return self._following[last]

    def manual_interval(self, triggered_at: datetime) -> Interval:
        return ask(self._engine, ManualInterval(self._dag_id, triggered_at), Interval)
