"""Clearing, marking and deleting: what people do to runs."""

from collections import deque

from msgspec import Struct

from backbeat.engine import instances, lifecycle, triggering
from backbeat.engine.engine import Engine, require_run
from backbeat.engine.selection import Selection, beyond_markers, matching_runs, select_instances
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.errors import ConflictError, InvalidInputError
from backbeat.rules.graph import TaskKey
from backbeat.rules.records import RunQuery
from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, RunState, TaskState
from backbeat.store import backfills, claims, dags, runs, signals, tasks
from backbeat.store.runs import RunRow

MARKABLE = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)

_MARKED_FAILED = "Marked as failed."


class Touched(Struct, frozen=True):
    """An instance that a clear or a mark changes, with the state that it had."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: TaskState


def clear(
    engine: Engine, dag_id: str, query: RunQuery, selection: Selection, *, dry_run: bool, scope: str = ""
) -> list[Touched]:
    """Have tasks run again. Their earlier tries and logs are kept. A marker carries the clear on to another DAG."""
    touched: dict[TaskKey, Touched] = {}
    pending = deque((dag_id, run_pk, selection) for run_pk in matching_runs(engine, dag_id, query, selection))
    while pending:
        owner, run_pk, wanted = pending.popleft()
        with transition(engine, owner) as step:
            if (run := step.tx.first(runs.GET, run_pk=run_pk)) is None:
                continue
            chosen = select_instances(step, run, wanted, with_setups=True)
            # Markers may lead to one task by two ways, or round in a circle.
            new = {key: one for one in chosen if (key := TaskKey(run_pk, one.task_id, one.map_index)) not in touched}
            found = list(new.values())
            touched.update(zip(new, _touched(run, found), strict=True))
            pending += beyond_markers(step, run, found, wanted)
            if not dry_run and (found or wanted == Selection()):
                clear_instances(step, run, found)
                if scope:
                    lifecycle.move_to_scope(step, [run.id], scope)
    return list(touched.values())


def clear_instances(step: Step, run: RunRow, found: list[tasks.Instance]) -> None:
    _reset(step, run, found)
    _call_off_dependants(step, run, found)
    if found:
        _requeue_if_outdated(step, run)
    _go_on(step, step.tx.one(runs.REOPEN, run_pk=run.id))


def interrupt(engine: Engine, run: RunRow, key: TaskKey) -> None:
    """Have a running task start again, at no cost in retries, once its worker has stopped it."""
    with transition(engine, run.dag_id) as step:
        found = step.tx.all(tasks.INSTANCES, **instances.within(run, key.task_id, (key.map_index, key.map_index)))
        _reset(step, run, [each for each in found if each.state is TaskState.RUNNING])


def rerun_regardless(engine: Engine, run: RunRow, conf: object) -> None:
    """Run all of it again with this conf, paused or not."""
    with transition(engine, run.dag_id) as step:
        run = require_run(step.tx, run.dag_id, run.run_id)
        found = step.tx.all(tasks.OF_RUN, run_pk=run.id)
        _reset(step, run, found)
        _call_off_dependants(step, run, found)
        _requeue_if_outdated(step, run)
        step.tx.one(runs.REOPEN, run_pk=run.id)
        forced = step.tx.one(runs.FORCE_WITH_CONF, run_pk=run.id, conf=triggering.encode_conf(step.dag, conf))
        step.tx.send(backfills.COMPLETE_IF_DONE, id=run.backfill_id)
        if forced.state is RunState.RUNNING:
            instances.create_all(step, forced)
        _go_on(step, forced)


def mark(
    engine: Engine, dag_id: str, query: RunQuery, selection: Selection, state: TaskState, *, dry_run: bool
) -> list[Touched]:
    """Declare how tasks ended. Tasks below them that could not run for a failure get another look."""
    if state not in MARKABLE:
        raise InvalidInputError(f"A task can be marked {', '.join(MARKABLE)}, but not {state}.")
    touched = []
    for run_pk in matching_runs(engine, dag_id, query, selection):
        with transition(engine, dag_id) as step:
            if (run := step.tx.first(runs.GET, run_pk=run_pk)) is None:
                continue
            if query.run_ids and run.start_date is None and run.state is RunState.QUEUED:
                raise ConflictError(f"Run {run.run_id!r} has not started, so it has no tasks to mark. Mark the run.")
            found = [each for each in select_instances(step, run, selection) if each.state is not state]
            touched += _touched(run, found)
            if found and not dry_run:
                _mark_instances(step, run, found, state)
    return touched


def _mark_instances(step: Step, run: RunRow, found: list[tasks.Instance], state: TaskState) -> None:
    lifecycle.force(step, run, found, state, _MARKED_FAILED if state is TaskState.FAILED else None)
    _call_off_dependants(step, run, found)
    below = step.topology(run).descendants(each.task_id for each in found)
    others = step.tx.all(tasks.OF_RUN, run_pk=run.id)
    blocked = [each for each in others if each.task_id in below and each.state is TaskState.UPSTREAM_FAILED]
    if blocked or run.state not in FINISHED_RUN_STATES:
        clear_instances(step, run, blocked)
    elif not run.error and (ending := lifecycle.outcome(step, run)):
        # Nothing has run, so there is nothing to alert anyone of.
        lifecycle.end(step, run, ending, reason=None)


def mark_run(engine: Engine, dag_id: str, run_id: str, state: RunState) -> None:
    """End a run. Success marks all of its tasks so; failure stops those that have not ended.

    As in Airflow, the teardowns of a running run are left to do their work, unless they are all that remains.
    """
    if state not in FINISHED_RUN_STATES:
        raise InvalidInputError(f"A run can be marked success or failed, but not {state}. Clear it to run it again.")
    with transition(engine, dag_id) as step:
        run = require_run(step.tx, dag_id, run_id)
        found = step.tx.all(tasks.OF_RUN, run_pk=run.id)
        unfinished = {each.task_id for each in found if each.state not in FINISHED_TASK_STATES}
        teardowns = unfinished & step.topology(run).teardowns
        spared = teardowns if run.state is RunState.RUNNING and teardowns != unfinished else set()
        error = _MARKED_FAILED if state is RunState.FAILED else None
        if error:
            why = "Its run was marked as failed."
            lifecycle.halt(step, run, why, under_way=TaskState.FAILED, spare_teardowns=bool(spared))
        else:
            others = (each for each in found if each.state is not TaskState.SUCCESS and each.task_id not in spared)
            lifecycle.force(step, run, others, TaskState.SUCCESS, None)
        if spared:
            step.tx.send(runs.SET_ERROR, run_pk=run.id, error=error)
            lifecycle.review(step, run)
        else:
            lifecycle.end(step, run, state, reason=None, error=error)
            lifecycle.review_following(step, run)


def delete_run(engine: Engine, dag_id: str, run_id: str) -> None:
    with transition(engine, dag_id) as step:
        run = require_run(step.tx, dag_id, run_id)
        if run.state is RunState.RUNNING:
            raise ConflictError(f"Run {run_id!r} is running. Let it end, or mark it as failed, before deleting it.")
        step.tx.send(runs.DELETE, run_pk=run.id)
        step.tx.send(backfills.COMPLETE_IF_DONE, id=run.backfill_id)
        lifecycle.review_following(step, run)
        step.wake_schedulers()
        step.tell_waiters()


def delete_dag(engine: Engine, dag_id: str) -> None:
    """Forget a DAG and all of its history. If its file is still there, it comes back as a new DAG."""
    with transition(engine, dag_id) as step:
        if runs.find(step.tx, RunQuery(dag_ids=(step.dag.dag_id,), states=(RunState.RUNNING,), limit=1)):
            raise ConflictError(f"DAG {dag_id!r} has a run going. Let it end, or mark it as failed, first.")
        step.tx.send(dags.DELETE, dag_id=dag_id)
        step.tx.send(dags.DELETE_VERSIONS, dag_id=dag_id)
        step.tx.send(signals.NOTIFY, channel=signals.Channel.FOLDER, payload=step.dag.filepath)


def _touched(run: RunRow, found: list[tasks.Instance]) -> list[Touched]:
    return [Touched(run.dag_id, run.run_id, each.task_id, each.map_index, each.state) for each in found]


def _reset(step: Step, run: RunRow, found: list[tasks.Instance]) -> None:
    specs = step.topology(run).tasks
    for task_id, indexes in instances.ranges((each.task_id, each.map_index) for each in found):
        where = instances.within(run, task_id, indexes)
        step.tx.send(claims.SAVE_TRIES, **where, rendered=None)
        step.tx.send(claims.CUT_SHORT_TRIES, **where, error="Cleared before it ended.")
        step.tx.send(tasks.CLEAR, **where, retries=specs[task_id].retry.retries)
        step.free_slots(run, specs[task_id])
    step.wake_schedulers()


def _call_off_dependants(step: Step, run: RunRow, changed: list[tasks.Instance]) -> None:
    """What these instances had let through, and has not begun, is to be decided again: here, and in the next run."""
    topology, task_ids = step.topology(run), {each.task_id for each in changed}
    _call_off(step, run, {task.task_id for task_id in task_ids for task in topology.dependants.get(task_id, ())})
    for later in step.tx.all(runs.FOLLOWING, dag_id=run.dag_id, dated=run.dated):
        awaited = step.topology(later).awaited_by_next_run
        if waiting := {other for task_id in task_ids for other in awaited.get(task_id, ())}:
            _call_off(step, later, waiting)
            lifecycle.review(step, later)


def _call_off(step: Step, run: RunRow, task_ids: set[str]) -> None:
    for task_id in step.tx.all(tasks.CALL_OFF, run_pk=run.id, task_ids=list(task_ids)):
        step.free_slots(run, step.topology(run).tasks[task_id])


def _requeue_if_outdated(step: Step, run: RunRow) -> None:
    """A running run with nothing under way starts anew, to take up an edit such as a corrected pool or queue."""
    if run.state is RunState.RUNNING and run.version_id != step.dag.version_id:
        states = {each.state for each in step.tx.all(tasks.OF_RUN, run_pk=run.id)}
        if states <= {TaskState.NONE, *FINISHED_TASK_STATES}:
            step.tx.send(runs.STEP_BACK, run_pk=run.id)


def _go_on(step: Step, run: RunRow) -> None:
    if run.state is RunState.RUNNING:
        lifecycle.review(step, run)
    else:
        step.start_runs_in.add(run.scope)
