"""Answering what the web server may not work out itself: a connection test, or a timetable of the user's."""

import logging
import secrets

import msgspec

from backbeat.engine.engine import Engine, require_dag
from backbeat.engine.errands import (
    CONNECTION_TEST_SECONDS,
    Answer,
    ConnectionTest,
    ManualInterval,
    NextRuns,
    Question,
    TestConnection,
)
from backbeat.engine.runtime import EngineRuntime
from backbeat.errors import BackbeatError
from backbeat.forks import wire
from backbeat.forks.process import Died
from backbeat.rules.records import ConnectionRecord
from backbeat.rules.schedule import RunInfo, Timetable
from backbeat.store import errands
from backbeat_workers.worker import Worker

log = logging.getLogger(__name__)


def run_errand(worker: Worker, errand_id: int) -> None:
    """An outage is not waited out, as the asker will have given up."""
    engine = worker.engine
    with engine.database.session() as session:
        taken = session.first(errands.TAKE, id=errand_id)
    if taken is None:
        return
    try:
        answer = Answer(wire.raw(_answer(worker, msgspec.json.decode(engine.cipher.decrypt(taken), type=Question))))
    except BackbeatError as error:
        answer = Answer(error=str(error))
    except Exception:
        log.exception("An errand failed")
        answer = Answer(error="The worker that was asked ran into an error. Its log has the details.")
    with engine.database.session() as session:
        session.send(errands.SAVE_ANSWER, id=errand_id, answer=engine.cipher.encrypt(msgspec.json.encode(answer)))


def _answer(worker: Worker, question: Question) -> object:
    match question:
        case TestConnection(connection):
            return _test(worker, connection)
        case ManualInterval(dag_id, triggered_at):
            return _timetable(worker.engine, dag_id).manual_interval(triggered_at)
        case NextRuns():
            return _next_runs(_timetable(worker.engine, question.dag_id), question)


def _timetable(engine: Engine, dag_id: str) -> Timetable:
    with engine.database.session() as session:
        dag = require_dag(session, dag_id)
    return engine.timetable(dag)


def _next_runs(timetable: Timetable, question: NextRuns) -> list[RunInfo | None]:
    """A last item of None says that the schedule ends."""
    runs = [timetable.next_run(question.last, question.bounds, question.now)]
    while (last := runs[-1]) and len(runs) < question.count:
        runs.append(timetable.next_run(last.interval, question.bounds, question.now))
    return runs


class _WithConnection(EngineRuntime):
    """The connection need not be stored. Its made-up id keeps an environment variable from answering in its place."""

    def __init__(self, engine: Engine, connection: ConnectionRecord) -> None:
        super().__init__(engine)
        self.connection = msgspec.structs.replace(connection, conn_id=f"test_{secrets.token_hex(4)}")

    def get_connection(self, conn_id: str) -> ConnectionRecord | None:
        return self.connection if conn_id == self.connection.conn_id else super().get_connection(conn_id)


def _test(worker: Worker, connection: ConnectionRecord) -> ConnectionTest:
    runtime = _WithConnection(worker.engine, connection)
    with worker.launcher.fresh() as process:
        process.runtime = runtime
        process.send(wire.TestConnection(runtime.connection.conn_id))
        try:
            report = process.wait(CONNECTION_TEST_SECONDS)
        except Died:
            return ConnectionTest(False, f"The test's process {process.describe_death()}.")
    if not isinstance(report, wire.Answer):
        return ConnectionTest(False, f"The test had not ended after {CONNECTION_TEST_SECONDS} s.")
    ok, message = msgspec.json.decode(report.value, type=tuple[bool, str])
    return ConnectionTest(ok, runtime.masker.mask_text(message).replace(runtime.connection.conn_id, connection.conn_id))
