"""Making a run's task instances, and asking which states occur among them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta

from backbeat.engine.step import Step
from backbeat.rules.expansion import MAX_INSTANCES
from backbeat.rules.graph import UNMAPPED, TaskSpec
from backbeat.rules.limits import lane
from backbeat.rules.states import RunType, TaskState
from backbeat.rules.topology import Span
from backbeat.store import tasks
from backbeat.store.database import Command, Session, as_json
from backbeat.store.runs import RunRow

PREFETCHED_INPUTS = 16

Indexes = tuple[int, int]
"""The first and last of a range of map indexes."""

EVERY: Indexes = (UNMAPPED, tasks.LAST_INDEX)
PLACEHOLDER: Indexes = (UNMAPPED, UNMAPPED)


def within(run: RunRow, task_id: str, indexes: Indexes = EVERY) -> dict[str, object]:
    """The parameters of `tasks.RANGE`."""
    return {"run_pk": run.id, "task_id": task_id, "first": indexes[0], "last": indexes[1]}


def ranges(instances: Iterable[tuple[str, int]]) -> Iterator[tuple[str, Indexes]]:
    """Task ids and map indexes, merged into as few ranges as cover exactly them."""
    merged: dict[str, list[list[int]]] = defaultdict(list)
    for task_id, index in sorted(instances):
        if merged[task_id] and merged[task_id][-1][1] == index - 1:
            merged[task_id][-1][1] = index
        else:
            merged[task_id].append([index, index])
    return ((task_id, (first, last)) for task_id, found in merged.items() for first, last in found)


def states_in(session: Session, run: RunRow, spans: Iterable[Span]) -> dict[Span, frozenset[TaskState]]:
    if not (spans := list(spans)):
        return {}
    firsts, lasts = map(list, zip(*spans, strict=True))
    return dict(zip(spans, session.all(tasks.STATES_IN_SPANS, run_pk=run.id, firsts=firsts, lasts=lasts), strict=True))


def create_all(step: Step, run: RunRow) -> None:
    """Give a run that is starting its instances. One that was cleared keeps those that still have a place."""
    topology = step.topology(run)
    existing = step.tx.all(tasks.OF_RUN, run_pk=run.id) if run.is_restarted else []
    had = dict(ranges((instance.task_id, instance.map_index) for instance in existing))
    wanted: dict[str, Indexes] = {}
    for task in topology.graph.tasks:
        if 0 < (length := topology.fixed_lengths.get(task.task_id, 0)) <= MAX_INSTANCES:
            wanted[task.task_id] = (0, length - 1)
        elif _applies(step, run, task):
            wanted[task.task_id] = had.get(task.task_id, PLACEHOLDER) if task.expansion else PLACEHOLDER
    for task_id, indexes in had.items():
        if task_id not in wanted:
            step.tx.send(tasks.REMOVE, **within(run, task_id))
        elif wanted[task_id] != indexes:
            _remove_outside(step, run, task_id, wanted[task_id])
    _create(step, run, tasks.CREATE_OR_RENEW, wanted)


def resize(step: Step, run: RunRow, task: TaskSpec, length: int) -> None:
    """Leave a mapped task with that many instances or, if none, with its placeholder."""
    indexes = (0, length - 1) if length else PLACEHOLDER
    _remove_outside(step, run, task.task_id, indexes)
    create_missing(step, run, {task.task_id: indexes})
    if run.clear_number:
        step.free_slots(run, task)
    step.lengths[run.id][task.task_id] = length


def create_missing(step: Step, run: RunRow, wanted: dict[str, Indexes]) -> None:
    _create(step, run, tasks.CREATE_MISSING, wanted)


def _applies(step: Step, run: RunRow, task: TaskSpec) -> bool:
    """Whether the run lies within the task's own start and end dates. A backfill ignores the start."""
    start, end = step.dag.spec.task_dates.get(task.task_id, (None, None))
    if run.logical_date is None:
        return True
    too_early = start is not None and run.logical_date < start and run.run_type is not RunType.BACKFILL
    return not too_early and (end is None or run.logical_date <= end)


def _remove_outside(step: Step, run: RunRow, task_id: str, indexes: Indexes) -> None:
    step.tx.send(tasks.REMOVE, **within(run, task_id, (UNMAPPED, indexes[0] - 1)))
    step.tx.send(tasks.REMOVE, **within(run, task_id, (indexes[1] + 1, tasks.LAST_INDEX)))


def _create(step: Step, run: RunRow, statement: Command, wanted: dict[str, Indexes]) -> None:
    graph = step.topology(run).graph
    new = [
        _new_task(run, graph.by_id[task_id], graph.positions[task_id], indexes) for task_id, indexes in wanted.items()
    ]
    step.tx.send(
        statement,
        run_pk=run.id,
        dag_id=run.dag_id,
        scope=run.scope,
        version_id=run.version_id,
        ignores_pause=run.ignores_pause,
        was_cleared=run.clear_number > 0,
        tasks=as_json(new),
    )
    if any(task.sla_at for task in new):
        step.wake_schedulers()


def _new_task(run: RunRow, task: TaskSpec, position: int, indexes: Indexes) -> tasks.NewTask:
    # As in Airflow, only the schedule's own runs have an SLA, counted from the end of their interval.
    has_sla = task.sla is not None and run.run_type is RunType.SCHEDULED
    return tasks.NewTask(
        task.task_id,
        *indexes,
        retries=task.retry.retries,
        position=position,
        priority=max(-(2**31), min(task.priority, 2**31 - 1)),
        queue=task.queue,
        pool=task.pool,
        pool_slots=task.pool_slots,
        lane=lane(task, run.id, run.ignores_pause),
        task_limit=task.max_active_tis_per_dag,
        run_limit=task.max_active_tis_per_dagrun,
        inputs=task.inputs[:PREFETCHED_INPUTS],
        sla_at=run.run_after + timedelta(seconds=task.sla or 0) if has_sla else None,
    )
