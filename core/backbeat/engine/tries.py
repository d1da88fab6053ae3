"""Claiming a try and recording how it ended. Both can be repeated when an answer is lost with the connection."""

from collections.abc import Container
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from backbeat.engine import assets, instances, lifecycle
from backbeat.engine.advance import Advance
from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.rules.graph import TaskKey, TaskSpec
from backbeat.rules.retries import retry_delay, state_after
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.rules.work import Assignment, CallbackJob, Deferral, Outcome, Resumption
from backbeat.store import claims, deferrals, logs, signals, xcoms
from backbeat.store.database import AbortedError, Session, as_json, as_text

LONGEST_ERROR = 1000
LONGEST_SLEEP = 100 * 365 * 24 * 60 * 60
"""Keeps a wait such as `timedelta.max` within what a timestamp can hold."""


class Claim(Struct, frozen=True):
    key: TaskKey
    token: str
    details: claims.Claimed
    spec: TaskSpec


class Notes(Struct, frozen=True, kw_only=True):
    """What a try has produced that is not stored yet, besides its outcome."""

    log: bytes = b""
    log_start: int = 0
    rendered: dict[str, str] | None = None
    rendered_map_index: str | None = None


class Recorded(Struct, frozen=True):
    state: TaskState | None
    """None if the claim was no longer held, so that nothing but its log was written."""
    queued: Container[TaskKey]


def claim(engine: Engine, key: TaskKey, token: str, hostname: str, lease: float) -> Claim | None:
    """Start a try, if the task is queued."""
    with engine.database.session() as session:
        details = session.first(claims.CLAIM_IF_QUEUED, **key._asdict(), token=token, hostname=hostname, lease=lease)
        return _as_claim(engine, session, key, token, details) if details else held(engine, session, key, token)


def held(engine: Engine, session: Session, key: TaskKey, token: str) -> Claim | None:
    details = session.first(claims.HELD, **key._asdict(), token=token)
    return _as_claim(engine, session, key, token, details) if details else None


def _as_claim(engine: Engine, session: Session, key: TaskKey, token: str, details: claims.Claimed) -> Claim:
    return Claim(key, token, details, engine.topology(session, details.version_id).tasks[key.task_id])


def assignment(engine: Engine, claim: Claim) -> Assignment:
    details = claim.details
    resumption = details.resumption and msgspec.json.decode(engine.cipher.decrypt(details.resumption), type=Resumption)
    return Assignment(
        details.run,
        details.task,
        details.inputs,
        details.first_start_date,
        details.reschedules,
        resumption or None,
        clock_error=datetime.now(UTC) - details.now,
    )


def save_notes(engine: Engine, claim: Claim, notes: Notes) -> None:
    """Make a running try's log and rendered fields readable."""
    with engine.database.session() as session:
        _write_log(session, claim, notes)
        if notes.rendered is not None:
            where = instances.within(claim.details.run, claim.key.task_id, (claim.key.map_index, claim.key.map_index))
            session.send(claims.SAVE_TRIES, **where, rendered=as_json(notes.rendered))


def record(
    engine: Engine,
    claim: Claim,
    outcome: Outcome,
    notes: Notes,
    *,
    died: bool = False,
    carried: Container[TaskKey] = (),
) -> Recorded:
    """`died` says that no process is left to run the task's callbacks."""
    while claim.details.task.state is not TaskState.RESTARTING:
        try:
            with transition(engine, claim.details.run.dag_id, carried=carried) as step:
                state = _write_outcome(step, claim, outcome, notes)
                _follow_up(step, claim, outcome, state, died)
            return Recorded(state, step.queued)
        except AbortedError:
            with engine.database.session() as session:
                _write_log(session, claim, notes)
                if (current := held(engine, session, claim.key, claim.token)) is None:
                    _end_lease(session, claim)
                    return Recorded(_recorded_before(session, claim, outcome), ())
            claim = current
    return _restart(engine, claim, notes)


def _end_lease(session: Session, claim: Claim) -> None:
    if session.first(claims.END_LEASE, **claim.key._asdict(), try_number=claim.details.task.try_number):
        session.send(signals.NOTIFY, channel=signals.Channel.SCHEDULER, payload="")


def _recorded_before(session: Session, claim: Claim, outcome: Outcome) -> TaskState | None:
    """The state that an earlier call stored, if its answer was lost: the try's callbacks are still owed."""
    task = claim.details.task
    state = state_after(outcome.ending, task.try_number, task.max_tries)
    ending = {"try_number": task.try_number, "state": state, "error": _error(outcome)}
    return state if session.first(claims.WAS_RECORDED, **claim.key._asdict(), **ending) else None


def _restart(engine: Engine, claim: Claim, notes: Notes) -> Recorded:
    """The task was cleared while it ran, so its outcome counts for nothing."""
    with transition(engine, claim.details.run.dag_id) as step:
        _write_log(step.tx, claim, notes)
        if current := held(engine, step.tx, claim.key, claim.token):
            step.tx.send(claims.RESTART, **claim.key._asdict())
            step.free_slots(current.details.run, claim.spec)
            lifecycle.review(step, current.details.run)
        else:
            _end_lease(step.tx, claim)
    return Recorded(TaskState.NONE if current else None, ())


def _write_outcome(step: Step, claim: Claim, outcome: Outcome, notes: Notes) -> TaskState:
    details, key = claim.details, claim.key._asdict()
    state = state_after(outcome.ending, details.task.try_number, details.task.max_tries)
    continues = state in (TaskState.UP_FOR_RESCHEDULE, TaskState.DEFERRED)
    wake_in = _sleep(claim, outcome, state)
    step.tx.send(
        claims.RECORD_OR_ABORT,
        **key,
        token=claim.token,
        scope=details.run.scope,
        clear_number=details.run.clear_number,
        state=state,
        continues=continues,
        reschedules=details.reschedules + (state is TaskState.UP_FOR_RESCHEDULE) if continues else 0,
        wake_in=None if wake_in is None else min(wake_in, LONGEST_SLEEP),
        error=_error(outcome),
        skips=list(outcome.skip) or None,
        deferral=outcome.deferral and step.engine.cipher.encrypt(msgspec.json.encode(outcome.deferral)),
        rendered=notes.rendered and as_json(notes.rendered),
        rendered_map_index=notes.rendered_map_index and as_text(notes.rendered_map_index),
    )
    _write_log(step.tx, claim, notes)
    for write in outcome.xcoms:
        step.tx.send(xcoms.SAVE, **key, key=write.key, value=write.value, length=write.length)
    if wake_in is not None:
        step.wake_schedulers()
    return state


def _sleep(claim: Claim, outcome: Outcome, state: TaskState) -> float | None:
    if state is TaskState.UP_FOR_RETRY:
        return retry_delay(claim.spec.retry, claim.details.task.try_number)
    if state is TaskState.UP_FOR_RESCHEDULE:
        return outcome.reschedule_in
    return outcome.deferral.timeout if outcome.deferral else None


def _follow_up(step: Step, claim: Claim, outcome: Outcome, state: TaskState, died: bool) -> None:
    run, map_index = claim.details.run, claim.key.map_index
    step.free_slots(run, claim.spec)
    if died and claim.spec.alerts_on_failure:
        call_back(step, claim, outcome, state)
    if state is TaskState.FAILED and step.dag.spec.fail_fast:
        why = f"Stopped because {claim.spec.task_id} failed and the DAG has fail_fast."
        lifecycle.halt(step, run, why, under_way=TaskState.FAILED, spare_teardowns=True)
        lifecycle.review(step, run)
    elif state in FINISHED_TASK_STATES:
        advance = Advance(step, run)
        advance.skip(map_index, outcome.skip)
        advance.ended(claim.spec, [map_index], state)
        lifecycle.carry_on(advance)
        if state is TaskState.SUCCESS:
            for update in outcome.assets:
                assets.emit(step.tx, update, claim.details.task)


def call_back(step: Step, claim: Claim, outcome: Outcome, state: TaskState) -> None:
    """Have another process run the callbacks of a try whose own has died."""
    run, task = claim.details.run, msgspec.structs.replace(claim.details.task, state=state, error=outcome.error)
    step.call_back(CallbackJob("task_died", run, (task,), outcome.error or ""), run)


def resume(step: Step, deferred: deferrals.Deferred, resumption: Resumption) -> None:
    """Park a deferred task, so that its try goes on."""
    encrypted = step.engine.cipher.encrypt(msgspec.json.encode(resumption))
    scope = step.tx.first(
        deferrals.RESUME_IF_HELD, **deferred.key._asdict(), token=deferred.token, resumption=encrypted
    )
    if scope is not None:
        step.admit_in.add(scope)


def deferral_of(engine: Engine, deferred: deferrals.Deferred) -> Deferral:
    return msgspec.json.decode(engine.cipher.decrypt(deferred.deferral), type=Deferral)


def _write_log(session: Session, claim: Claim, notes: Notes) -> None:
    if notes.log:
        try_number = claim.details.task.try_number
        session.send(logs.WRITE, **claim.key._asdict(), try_number=try_number, start=notes.log_start, chunk=notes.log)


def _error(outcome: Outcome) -> str | None:
    return outcome.error and as_text(outcome.error)[:LONGEST_ERROR]
