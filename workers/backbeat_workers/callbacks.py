"""Running user code that belongs to no live try."""

from backbeat.engine.runtime import EngineRuntime
from backbeat.forks import wire
from backbeat.rules.graph import UNMAPPED, TaskKey
from backbeat.store import callbacks, logs
from backbeat.store.receipts import exactly_once
from backbeat_workers.log_buffer import LogBuffer
from backbeat_workers.supervision import Supervision
from backbeat_workers.worker import Worker


def run_callback(worker: Worker, callback_id: int) -> None:
    broker, name = worker.engine.broker, str(callback_id)

    def take() -> callbacks.Taken | None:
        with worker.engine.database.transaction() as tx:
            if taken := tx.first(callbacks.TAKE, id=callback_id):
                # Before its row is gone, so that at no moment does it seem to be over.
                broker.begin_callbacks(taken.job.run.id, name)
            return taken

    if taken := exactly_once(take, worker.patiently):
        try:
            _run(worker, taken)
        finally:
            broker.end_callbacks(taken.job.run.id, name)


def _run(worker: Worker, taken: callbacks.Taken) -> None:
    database, where = worker.engine.database, _log_of(taken)

    def store(start: int, chunk: bytes) -> None:
        with database.session() as session:
            session.send(logs.WRITE, **where, start=start, chunk=chunk)

    def size() -> int:
        with database.session() as session:
            return session.one(logs.SIZE, **where)

    runtime = EngineRuntime(worker.engine)
    log = LogBuffer(runtime.masker, worker.patiently(size), worker.settings.max_log_bytes, store)
    worker.patiently(worker.leases.catch_up)
    with worker.launcher.fresh(worker.launcher.profiles[taken.filepath]) as process:
        process.runtime, process.output = worker.patient(runtime), log.write
        supervision = Supervision(worker, process, taken.filepath, log)
        supervision.start(wire.RunCallback(taken.filepath, taken.job))
        supervision.see_callbacks_out()


def _log_of(taken: callbacks.Taken) -> dict[str, object]:
    """A dead try's callbacks write to that try's log, and a DAG's to the run's."""
    job = taken.job
    if job.kind == "task_died":
        [task] = job.tasks
        return {**TaskKey(job.run.id, task.task_id, task.map_index)._asdict(), "try_number": task.try_number}
    return {**TaskKey(job.run.id, logs.RUN_LOG, UNMAPPED)._asdict(), "try_number": 0}
