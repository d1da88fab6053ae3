"""Which runs, and which of their task instances, a clear or a mark reaches."""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from backbeat.engine.engine import Engine, require_run
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules.records import RunQuery
from backbeat.rules.states import FAILED_TASK_STATES, TaskState
from backbeat.rules.topology import Topology
from backbeat.store import runs, tasks
from backbeat.store.runs import RunRow


class Selection(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Some of a run's tasks. With neither ids nor a pattern, all of them."""

    task_ids: tuple[str, ...] | None = None
    pattern: str | None = None
    """A regular expression, searched for in each task id."""
    map_indexes: tuple[int, ...] | None = None
    """Narrows the named tasks, and what follows them in their mapped group."""
    upstream: bool = False
    downstream: bool = False
    only_failed: bool = False
    only_running: bool = False


def matching_runs(engine: Engine, dag_id: str, query: RunQuery, selection: Selection) -> list[int]:
    with transition(engine, dag_id) as step:
        for run_id in query.run_ids or ():
            require_run(step.tx, dag_id, run_id)
        found = runs.find(step.tx, query)
        versions = {step.dag.version_id, *(run.version_id for run in found if run.version_id)}
        known = {task_id for version in versions for task_id in engine.topology(step.tx, version).tasks}
    for task_id in selection.task_ids or ():
        if task_id not in known:
            raise NotFoundError.among("task", task_id, known, where=f"DAG {dag_id!r}")
    return [run.id for run in found]


def select_instances(
    step: Step, run: RunRow, selection: Selection, *, with_setups: bool = False
) -> list[tasks.Instance]:
    topology = step.topology(run)
    named = _named(topology, selection)
    chosen = set(named)
    if selection.upstream:
        chosen |= topology.ancestors(named)
    if selection.downstream:
        chosen |= topology.descendants(named)
    if with_setups:
        chosen |= topology.setups_and_teardowns(chosen)
    groups = {topology.tasks[task_id].mapped_group for task_id in named} - {None}

    def wanted(instance: tasks.Instance) -> bool:
        narrowed = instance.task_id in named or topology.tasks[instance.task_id].mapped_group in groups
        return (
            (selection.map_indexes is None or not narrowed or instance.map_index in selection.map_indexes)
            and (not selection.only_failed or instance.state in FAILED_TASK_STATES)
            and (not selection.only_running or instance.state is TaskState.RUNNING)
        )

    found = [each for each in step.tx.all(tasks.OF_RUN, run_pk=run.id) if each.task_id in chosen and wanted(each)]
    return sorted(found, key=lambda each: (topology.graph.positions[each.task_id], each.map_index))


def beyond_markers(
    step: Step, run: RunRow, found: list[tasks.Instance], selection: Selection
) -> Iterator[tuple[str, int, Selection]]:
    """The DAG, the run and the tasks that each marker among these instances points to."""
    specs = step.topology(run).tasks
    below = Selection(downstream=True, only_failed=selection.only_failed, only_running=selection.only_running)
    for target in filter(None, (specs[each.task_id].also_clears for each in found)):
        if other := step.tx.first(runs.DATED, dag_id=target.dag_id, logical_date=run.logical_date):
            yield target.dag_id, other.id, structs.replace(below, task_ids=(target.task_id,))


def _named(topology: Topology, selection: Selection) -> set[str]:
    named = set(topology.tasks) if selection.task_ids is None else topology.tasks.keys() & selection.task_ids
    try:
        return set(filter(re.compile(selection.pattern or "").search, named))
    except re.error as error:
        raise InvalidInputError(f"{selection.pattern!r} is not a regular expression: {error}.") from None
