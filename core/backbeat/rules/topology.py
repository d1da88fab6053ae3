"""What the engine asks of a graph again and again, worked out once for each version."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from backbeat.rules.expansion import count, sources
from backbeat.rules.graph import Graph, TaskSpec

Span = tuple[int, int]
"""The first and last position of tasks that lie side by side. The parents of a wide join are usually one span."""


class Topology:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.tasks = graph.by_id
        self.children = graph.children

    def spans(self, task_ids: Iterable[str]) -> tuple[Span, ...]:
        spans: list[Span] = []
        for position in sorted(self.graph.positions[task_id] for task_id in task_ids):
            if spans and spans[-1][1] == position - 1:
                spans[-1] = (spans[-1][0], position)
            else:
                spans.append((position, position))
        return tuple(spans)

    def index_to_index(self, parent: TaskSpec, child: TaskSpec) -> bool:
        return child.mapped_group is not None and child.mapped_group == parent.mapped_group

    @cached_property
    def same_index_parents(self) -> dict[str, tuple[str, ...]]:
        return {
            task.task_id: tuple(parent for parent in task.upstream if self.index_to_index(self.tasks[parent], task))
            for task in self.graph.tasks
        }

    @cached_property
    def parent_spans(self) -> dict[str, tuple[Span, ...]]:
        """The parents of which every instance counts."""
        return {
            task.task_id: self.spans(set(task.upstream).difference(self.same_index_parents[task.task_id]))
            for task in self.graph.tasks
        }

    @cached_property
    def setups(self) -> dict[str, set[str]]:
        """For a teardown, its own setups. For other tasks, the setups further up whose scope it lies in."""
        setups: dict[str, set[str]] = defaultdict(set)
        for setup in (task for task in self.graph.tasks if task.is_setup):
            children = self.children[setup.task_id]
            teardowns = {child.task_id for child in children if child.is_teardown}
            scope = self.descendants([setup.task_id])
            if teardowns:
                scope &= self.ancestors(teardowns)
            scope -= {child.task_id for child in children}
            for task_id in teardowns | {task_id for task_id in scope if not self.tasks[task_id].is_teardown}:
                setups[task_id].add(setup.task_id)
        return dict(setups)

    @cached_property
    def same_index_setups(self) -> dict[str, set[str]]:
        """Those of a task's setups that are in its mapped group, and of which only its own index counts."""
        return {
            task_id: {setup for setup in setups if self.index_to_index(self.tasks[setup], self.tasks[task_id])}
            for task_id, setups in self.setups.items()
            if self.same_index_parents[task_id]
        }

    @cached_property
    def dependants(self) -> dict[str, list[TaskSpec]]:
        """Who must be looked at when a task ends: its children, and those that it sets up or gives a length."""
        dependants: dict[str, list[TaskSpec]] = {task_id: [] for task_id in self.tasks}
        for task in self.graph.tasks:
            lengths = {source.task_id for source in sources(task.expansion)}
            for task_id in {*task.upstream, *self.setups.get(task.task_id, ()), *lengths}:
                dependants[task_id].append(task)
        return dependants

    @cached_property
    def fixed_lengths(self) -> dict[str, int]:
        """The number of instances of each task that is mapped over literals alone."""
        literal = (task for task in self.graph.tasks if not sources(task.expansion))
        return {task.task_id: count(task.expansion, {}) for task in literal if task.expansion}

    @cached_property
    def size(self) -> float:
        """How many instances a run has, or infinity if that depends on what its tasks return."""
        return sum(self.fixed_lengths.get(t.task_id, math.inf) if t.expansion else 1 for t in self.graph.tasks)

    @cached_property
    def teardowns(self) -> frozenset[str]:
        return frozenset(task.task_id for task in self.graph.tasks if task.is_teardown)

    @cached_property
    def roots(self) -> list[str]:
        """The tasks that may start as soon as the run does."""
        return [task.task_id for task in self.graph.tasks if not task.upstream or task.trigger_rule == "always"]

    @cached_property
    def leaf_spans(self) -> tuple[Span, ...]:
        """The tasks that decide the run's state. A teardown is none, unless it asks to be."""

        def counts(task: TaskSpec) -> bool:
            return not task.is_teardown or task.on_failure_fail_dagrun

        return self.spans(
            task.task_id
            for task in self.graph.tasks
            if counts(task) and not any(map(counts, self.children[task.task_id]))
        )

    @cached_property
    def awaited_by_next_run(self) -> dict[str, set[str]]:
        """For each task, the tasks of the next run that wait for it."""
        awaited: dict[str, set[str]] = defaultdict(set)
        for task in self.graph.tasks:
            for task_id in self.past_dependencies(task):
                awaited[task_id].add(task.task_id)
        return dict(awaited)

    def past_dependencies(self, task: TaskSpec) -> list[str]:
        """The tasks that must have succeeded, or been skipped, in the run before."""
        if task.wait_for_downstream:
            return [task.task_id, *(child.task_id for child in self.children[task.task_id])]
        return [task.task_id] if task.depends_on_past else []

    def setups_and_teardowns(self, task_ids: Iterable[str]) -> set[str]:
        """What must run again around these tasks if they do."""
        setups = {
            other
            for task_id in task_ids
            for other in (task_id, *self.tasks[task_id].upstream, *self.setups.get(task_id, ()))
            if self.tasks[other].is_setup and not self.tasks[task_id].is_teardown
        }
        return setups | {child.task_id for setup in setups for child in self.children[setup] if child.is_teardown}

    def descendants(self, task_ids: Iterable[str]) -> set[str]:
        start, found = set(task_ids), set[str]()
        for task in self.graph.tasks:
            if not (start.isdisjoint(task.upstream) and found.isdisjoint(task.upstream)):
                found.add(task.task_id)
        return found

    def ancestors(self, task_ids: Iterable[str]) -> set[str]:
        start, found = set(task_ids), set[str]()
        for task in reversed(self.graph.tasks):
            if task.task_id in start or task.task_id in found:
                found.update(task.upstream)
        return found
