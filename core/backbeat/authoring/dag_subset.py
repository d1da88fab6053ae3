"""A part of a DAG, which DAG code takes to list or to clear some of its tasks."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backbeat.authoring.groups import RootGroup, TaskGroup

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG


def named(dag: DAG, ids_or_pattern: str | re.Pattern[str] | Iterable[str]) -> set[str]:
    if isinstance(ids_or_pattern, str | re.Pattern):
        return {task_id for task_id in dag.task_dict if re.search(ids_or_pattern, task_id)}
    return dag.task_dict.keys() & set(ids_or_pattern)


def setups_and_teardowns(dag: DAG, task_ids: set[str]) -> set[str]:
    """Those of every setup whose scope holds one of these tasks. A setup without teardowns covers all below it."""
    work = {task_id for task_id in task_ids if not dag.task_dict[task_id].is_teardown}
    found: set[str] = set()
    for setup in (task for task in dag.tasks if task.is_setup):
        teardowns = {child.task_id for child in setup.downstream_list if child.is_teardown}
        scope = dag.reachable([setup.task_id])
        if teardowns:
            scope &= dag.reachable(teardowns, upstream=True)
        if scope & work:
            found |= {setup.task_id, *teardowns}
    return found


def subset(dag: DAG, task_ids: set[str]) -> DAG:
    """Its tasks and groups are copies, so that their edges can end at its border."""
    part = copy.copy(dag)
    part.partial = len(task_ids) < len(dag.task_dict) or dag.partial
    part.task_dict = {task.task_id: copy.copy(task) for task in dag.tasks if task.task_id in task_ids}
    for task in part.tasks:
        task._dag = part
        task.upstream_task_ids = task.upstream_task_ids & task_ids
        task.downstream_task_ids = task.downstream_task_ids & task_ids
    part.task_group, part.task_group_dict = RootGroup(part), {}
    _fill(part.task_group, dag.task_group)
    return part


def _fill(group: TaskGroup, original: TaskGroup) -> None:
    part = group.dag
    for child_id, child in original.children.items():
        if isinstance(child, TaskGroup) and any(task.task_id in part.task_dict for task in child):
            inner = group.children[child_id] = part.task_group_dict[child_id] = copy.copy(child)
            inner.dag, inner.task_group, inner.children = part, group, {}
            _fill(inner, child)
        elif task := part.task_dict.get(child_id):
            group.children[child_id], task.task_group = task, group
