"""One claim, from the fork of its process to its recorded outcome."""

import contextlib
import functools
import time
from collections.abc import Container

import msgspec

from backbeat.engine import edits, tries
from backbeat.engine.engine import Engine
from backbeat.engine.runtime import EngineRuntime
from backbeat.engine.transition import transition
from backbeat.errors import BackbeatError, ConflictError, InvalidInputError, UnavailableError
from backbeat.forks import wire
from backbeat.forks.process import Process
from backbeat.rules.graph import TaskKey
from backbeat.rules.states import TaskState
from backbeat.rules.work import Ending, Outcome
from backbeat.store import claims
from backbeat.store.receipts import exactly_once
from backbeat_workers.log_buffer import CHUNK_BYTES, LogBuffer
from backbeat_workers.supervision import Supervision
from backbeat_workers.worker import Worker

TIMEOUT_MARGIN = 5.0
"""A task enforces its own `execution_timeout`. This much later it is taken to be stuck, or to have caught the error."""


class Attempt:
    """Use it in a `with` block: `run`, then `record`, then `run_callbacks`."""

    def __init__(self, worker: Worker, claim: tries.Claim, asked_at: float) -> None:
        self._worker = worker
        self._claim = claim
        self._asked_at = asked_at
        self._runtime = EngineRuntime(worker.engine, claim)
        self._masker = self._runtime.masker
        # Not a method: that cycle would keep each try's conf, XComs and log until the next full garbage collection.
        store_log = functools.partial(_store_log, worker.engine, claim)
        self._log = LogBuffer(self._masker, claim.details.log_size, worker.settings.max_log_bytes, store_log)
        self._rendered: wire.Rendered | None = None
        self._rendered_is_stored = False
        self._process: Process | None = None
        self._supervision: Supervision | None = None
        self._outcome: Outcome | None = None
        self._died = False

    def __enter__(self) -> "Attempt":
        self._worker.leases.hold(self._claim.token, self._claim.key, self._on_lease_lost)
        return self

    def __exit__(self, *_error: object) -> None:
        self._worker.leases.release(self._claim.token)
        if self._process:
            self._process.close()
        if self._outcome and self._outcome.callbacks_follow:
            self._worker.engine.broker.end_callbacks(self._claim.key.run_pk, self._claim.token)

    def run(self) -> Outcome:
        try:
            ending = self._supervise(self._start())
        except (BackbeatError, OSError) as error:
            ending = f"The worker could not run the task: {error}"
        if isinstance(ending, str):
            self._log.note(ending)
            self._died, ending = True, Outcome(Ending.FAILED, error=ending.partition("\n")[0])
        if self._process and not ending.callbacks_follow:
            self._process.close()
            if ending.error:
                # The next try may start at once.
                self._worker.guard.kill(self._process.pid)
        self._outcome = msgspec.structs.replace(ending, error=ending.error and self._masker.mask_text(ending.error))
        return self._outcome

    def record(self, carried: Container[TaskKey]) -> tries.Recorded:
        outcome, worker = self._outcome, self._worker
        assert outcome is not None
        if worker.aborting.is_set() and worker.scope and outcome.error:
            # Someone has interrupted the command that this worker serves, and expects to resume it.
            edits.interrupt(worker.engine, self._claim.details.run, self._claim.key)
        if outcome.callbacks_follow:
            worker.engine.broker.begin_callbacks(self._claim.key.run_pk, self._claim.token)
        self._log.wrap_up()
        worker.patiently(lambda: self._log.send_down_to(CHUNK_BYTES))
        notes = self._notes(*self._log.take())
        try:
            recorded = self._record(outcome, notes, self._died, carried)
        except InvalidInputError as error:
            self._log.note(problem := self._masker.mask_text(f"Its result could not be stored. {error}"))
            self._log.wrap_up()
            notes = tries.Notes(log=notes.log + self._log.take()[1], log_start=notes.log_start)
            recorded = self._record(Outcome(Ending.FAILED, error=problem), notes, not outcome.callbacks_follow, carried)
        worker.leases.release(self._claim.token)
        if recorded.state is TaskState.DEFERRED:
            worker.triggers.look_now()
        return recorded

    def run_callbacks(self, state: TaskState | None) -> None:
        """`state` is what `record` gave. Without one, someone else has said how the task ended."""
        assert self._process and self._supervision
        if state is None and self._worker.patiently(self._was_marked_failed):
            state = TaskState.FAILED
        if state is None or state is TaskState.NONE:
            return
        if self._process.has_died():
            # As it does if the outcome had to wait out an outage of both stores.
            exactly_once(lambda: self._hand_on_callbacks(state), self._worker.patiently)
        else:
            self._runtime.ended_as = state
            self._process.send(wire.Answer(wire.raw(state)))
            self._supervision.see_callbacks_out()

    def _hand_on_callbacks(self, state: TaskState) -> None:
        assert self._outcome is not None
        with transition(self._worker.engine, self._claim.details.run.dag_id) as step:
            tries.call_back(step, self._claim, self._outcome, state)

    def _record(self, outcome: Outcome, notes: tries.Notes, died: bool, carried: Container[TaskKey]) -> tries.Recorded:
        engine, claim = self._worker.engine, self._claim
        return self._worker.patiently(lambda: tries.record(engine, claim, outcome, notes, died=died, carried=carried))

    def _start(self) -> Supervision:
        worker, details = self._worker, self._claim.details
        worker.patiently(worker.leases.catch_up)
        runtime = worker.patient(self._runtime)
        job = wire.RunTry(details.filepath, tries.assignment(worker.engine, self._claim))
        if details.task.try_number > 1:
            process = worker.launcher.fresh(worker.launcher.profiles[details.filepath])
        else:
            tasks = worker.engine.cached_topology(details.version_id).size
            load = wire.Load(details.filepath, dag_id=details.run.dag_id)
            # After a clear, the file's present code is due.
            run = (details.run.id, details.run.clear_number)
            process = worker.launcher.for_run(load, run, tasks, runtime, self._log.write)
        self._process = process
        # After a slow file, or a spell of being frozen, the next try may be running elsewhere already.
        is_late = time.monotonic() - self._asked_at > worker.presence.interval
        if is_late and not worker.patiently(lambda: worker.leases.is_still_held(self._claim.token)):
            raise ConflictError("it was cleared or marked, or its lease ran out, before it began.")
        self._masker.add(process.masked)
        process.runtime, process.output = runtime, self._log.write
        self._supervision = Supervision(worker, process, details.filepath, self._log)
        self._supervision.start(job)
        return self._supervision

    def _supervise(self, supervision: Supervision) -> Outcome | str:
        assert self._process is not None
        self._limit_time(supervision)
        while True:
            match supervision.next_report(self._store_rendered):
                case wire.Rendered() as rendered:
                    self._rendered, self._rendered_is_stored = rendered, False
                case wire.Loaded(error=str(error)):
                    self._process.drain_output()
                    return error
                case wire.Loaded():
                    self._limit_time(supervision)
                case wire.Finished(outcome, packages):
                    self._process.drain_output()
                    self._worker.launcher.profiles[self._claim.details.filepath].learn(packages)
                    if supervision.stopped_because and outcome.error:
                        self._log.note(supervision.stopped_because)
                        return msgspec.structs.replace(outcome, error=supervision.stopped_because)
                    return outcome
                case str(ending):
                    return ending

    def _limit_time(self, supervision: Supervision) -> None:
        if (timeout := self._claim.spec.execution_timeout) is not None and self._process and self._process.has_dags:
            supervision.limit(timeout + TIMEOUT_MARGIN, f"It ran past its execution_timeout of {timeout:g} s.")

    def _on_lease_lost(self) -> None:
        if self._supervision and self._outcome is None:
            self._supervision.stop("It was stopped: someone cleared or marked it, its run ended, or its lease ran out.")

    def _was_marked_failed(self) -> bool:
        with self._worker.engine.database.session() as session:
            return bool(session.first(claims.WAS_MARKED_FAILED, **self._claim.key._asdict()))

    def _notes(self, log_start: int = 0, log: bytes = b"") -> tries.Notes:
        if self._rendered is None:
            return tries.Notes(log=log, log_start=log_start)
        mask, map_index = self._masker.mask_text, self._rendered.map_index
        fields = {name: mask(text) for name, text in self._rendered.fields.items()}
        return tries.Notes(
            log=log, log_start=log_start, rendered=fields, rendered_map_index=map_index and mask(map_index)
        )

    def _store_rendered(self) -> None:
        if self._rendered and not self._rendered_is_stored:
            with contextlib.suppress(UnavailableError):
                tries.save_notes(self._worker.engine, self._claim, self._notes())
                self._rendered_is_stored = True


def _store_log(engine: Engine, claim: tries.Claim, start: int, chunk: bytes) -> None:
    tries.save_notes(engine, claim, tries.Notes(log=chunk, log_start=start))
