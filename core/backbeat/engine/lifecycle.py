"""A run from queued to running to its end."""

from collections.abc import Iterable
from typing import Literal

from backbeat.engine import instances
from backbeat.engine.advance import Advance
from backbeat.engine.step import Step
from backbeat.rules.records import RunQuery, TaskQuery
from backbeat.rules.states import FAILED_TASK_STATES, FINISHED_TASK_STATES, RunState, TaskState
from backbeat.rules.trigger_rules import OPEN
from backbeat.rules.work import CallbackJob
from backbeat.store import backfills, claims, dags, runs, tasks
from backbeat.store.database import Statement
from backbeat.store.runs import RunRow

_UNDER_WAY = frozenset({TaskState.RUNNING, TaskState.RESTARTING, TaskState.DEFERRED, TaskState.UP_FOR_RESCHEDULE})


def start_waiting_runs(step: Step, scope: str) -> None:
    """Start as many runs as `max_active_runs` allows: ordinary ones first, then each backfill's.

    A backfill has a limit of its own, and all runs together stay within the largest limit that is in force.
    """
    lines = step.tx.all(runs.LINES, scope=scope, dag_id=step.dag_id)
    if not any(line.first_waiting for line in lines) or (dag := step.dag).is_stale:
        return
    limits = {line: line.max_active_runs if line.backfill_id else dag.spec.max_active_runs for line in lines}
    room_in_dag = max(limits.values()) - lines[0].running_in_dag

    for line, limit in limits.items():
        if line.first_waiting is None:
            continue
        if (room := min(limit - line.running, room_in_dag)) > 0:
            started = _take(step, runs.START_NEWEST if line.run_backwards else runs.START_OLDEST, scope, line, room)
            room_in_dag -= len(started)
        else:
            started = _take_place_of_stalled(step, scope, line, is_full=line.running >= limit)
        # Settling one run looks at the next, so all of them have their instances before any is settled.
        for advance in [_begin(step, run) for run in sorted(started, key=lambda run: run.dated)]:
            carry_on(advance)
        if started and dag.spec.dagrun_timeout is not None:
            step.wake_schedulers()


def _take_place_of_stalled(step: Step, scope: str, line: runs.Line, *, is_full: bool) -> list[RunRow]:
    """A run that only waits for the past makes way for an earlier one, or each would wait for the other."""
    if not (line.first_waiting and line.latest_running and line.first_waiting < line.latest_running):
        return []
    stalled = step.tx.first(
        runs.LATEST_STALLED,
        scope=scope,
        dag_id=step.dag_id,
        after=line.first_waiting,
        line=line.backfill_id if is_full else None,
        finished=list(FINISHED_TASK_STATES),
    )
    if stalled and (started := _take(step, runs.START_EARLIER, scope, line, 1, before=stalled.dated)):
        step.tx.send(runs.STEP_BACK, run_pk=stalled.id)
        return started
    return []


def _take(step: Step, which: Statement[RunRow], scope: str, line: runs.Line, room: int, **more: object) -> list[RunRow]:
    return step.tx.all(
        which,
        scope=scope,
        dag_id=step.dag_id,
        backfill_id=line.backfill_id,
        paused=step.dag.is_paused,
        room=room,
        version_id=step.dag.version_id,
        timeout=step.dag.spec.dagrun_timeout,
        **more,
    )


def _begin(step: Step, run: RunRow) -> Advance:
    instances.create_all(step, run)
    if run.is_restarted or step.dag.spec.task_dates:
        return _afresh(step, run)
    advance = Advance(step, run)
    advance.visit(advance.topology.roots)
    return advance


def _afresh(step: Step, run: RunRow) -> Advance:
    advance = Advance(step, run)
    advance.repeat_skips(advance.topology.tasks)
    advance.visit(advance.topology.tasks)
    advance.awaited.update(*advance.topology.awaited_by_next_run.values())
    return advance


def review(step: Step, run: RunRow) -> None:
    """Look at every task of a running run afresh: after a clear, a mark, or a doubt."""
    carry_on(_afresh(step, run))


def review_following(step: Step, run: RunRow) -> None:
    """Let later runs that depend on this one's past look again."""
    for later in step.tx.all(runs.FOLLOWING, dag_id=step.dag_id, dated=run.dated):
        if step.topology(later).awaited_by_next_run:
            review(step, later)


def carry_on(advance: Advance) -> None:
    """Settle the run, end it if it is over, and do the same for later runs that waited for it."""
    step, pending = advance.step, [advance]
    while pending:
        advance = pending.pop()
        if not advance.settle():
            if advance.parked_some:
                step.perhaps_over[advance.run.id] = advance.run
            else:
                end_if_over(step, advance.run)
        if advance.topology.awaited_by_next_run:
            # It may have stalled just now, in the way of an earlier run.
            step.start_runs_in.add(advance.run.scope)
        if advance.awaited:
            for run in step.tx.all(runs.FOLLOWING, dag_id=step.dag_id, dated=advance.run.dated):
                pending.append(Advance(step, run))
                pending[-1].visit(advance.awaited)


def end_if_over(step: Step, run: RunRow) -> None:
    if (state := outcome(step, run)) is None:
        return
    # A run that was marked as failed has gone on only for its teardowns.
    if step.topology(run).teardowns and (error := step.tx.one(runs.GET, run_pk=run.id).error):
        end(step, run, RunState.FAILED, reason=None, error=error)
    else:
        end(step, run, state, reason="task_failure" if state is RunState.FAILED else "success")


def outcome(step: Step, run: RunRow) -> RunState | None:
    """What its tasks make of a run. None while one of them is unfinished."""
    topology = step.topology(run)
    whole = (0, len(topology.tasks))
    states = instances.states_in(step.tx, run, {whole, *topology.leaf_spans})
    if OPEN in states[whole]:
        return None
    failed = any(states[span] & FAILED_TASK_STATES for span in topology.leaf_spans)
    return RunState.FAILED if failed else RunState.SUCCESS


def end(step: Step, run: RunRow, state: RunState, *, reason: str | None, error: str | None = None) -> None:
    """`reason` is what the DAG's callback is told; without one, it is not called."""
    ended = step.tx.first(runs.END_IF_OTHERWISE, run_pk=run.id, state=state, error=error)
    if ended is None:
        return
    step.start_runs_in.add(run.scope)
    if run.backfill_id is not None:
        step.tx.send(backfills.COMPLETE_IF_DONE, id=run.backfill_id)

    spec = step.dag.spec
    kind: Literal["success", "failure"] = "failure" if state is RunState.FAILED else "success"
    if reason is not None and kind in spec.callbacks:
        found = tasks.find(step.tx, TaskQuery(runs=RunQuery(dag_ids=(run.dag_id,), run_ids=(run.run_id,))))
        blamed = [task for task in found if task.state is TaskState.FAILED and state is RunState.FAILED]
        step.call_back(CallbackJob(kind, ended, tuple((blamed or found)[-1:]), reason), run)

    # Only a failure that has come by itself is a reason to look.
    count = spec.max_consecutive_failed_dag_runs if reason and state is RunState.FAILED else 0
    if count and step.tx.all(runs.LATEST_STATES, dag_id=run.dag_id, count=count) == [RunState.FAILED] * count:
        step.tx.send(dags.SET_PAUSED, dag_id=run.dag_id, paused=True)
        step.forget_dag()


def force(step: Step, run: RunRow, found: Iterable[tasks.Instance], state: TaskState, error: str | None) -> None:
    """Put instances in a finished state, whatever they are doing."""
    topology = step.topology(run)
    for task_id, indexes in instances.ranges((instance.task_id, instance.map_index) for instance in found):
        where = instances.within(run, task_id, indexes)
        step.tx.send(tasks.FORCE_STATE, **where, state=state, error=error)
        step.tx.send(claims.SAVE_TRIES, **where, rendered=None)
        step.free_slots(run, topology.tasks[task_id])


def halt(step: Step, run: RunRow, why: str, *, under_way: TaskState, spare_teardowns: bool = False) -> None:
    """Stop every unfinished task. Those that had not begun are skipped."""
    spared = step.topology(run).teardowns if spare_teardowns else ()
    unfinished = [
        instance
        for instance in step.tx.all(tasks.OF_RUN, run_pk=run.id)
        if instance.state not in FINISHED_TASK_STATES and instance.task_id not in spared
    ]
    force(step, run, (each for each in unfinished if each.state in _UNDER_WAY), under_way, why)
    force(step, run, (each for each in unfinished if each.state not in _UNDER_WAY), TaskState.SKIPPED, None)


def move_to_scope(step: Step, run_pks: list[int], scope: str) -> None:
    """Hand unfinished runs to the services of another scope."""
    step.tx.send(runs.MOVE_TO_SCOPE, run_pks=run_pks, scope=scope)
    step.tx.send(tasks.MOVE_TO_SCOPE, run_pks=run_pks, scope=scope)
    step.start_runs_in.add(scope)
    step.admit_in.add(scope)
    step.wake_schedulers()
