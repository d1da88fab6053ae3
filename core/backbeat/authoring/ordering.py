"""The order of a DAG's tasks."""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING

from backbeat.authoring.exceptions import AirflowDagCycleException

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.node import AbstractOperator


def topological_order(dag: DAG) -> list[AbstractOperator]:
    """Every task after its parents, and otherwise in the order that the file made them."""
    tasks = dag.tasks
    positions = {task.task_id: position for position, task in enumerate(tasks)}
    waiting = [len(task.upstream_task_ids) for task in tasks]
    ready = [position for position, parents in enumerate(waiting) if not parents]
    order = []
    while ready:
        task = tasks[heapq.heappop(ready)]
        order.append(task)
        for child in map(positions.__getitem__, task.downstream_task_ids):
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    if len(order) < len(tasks):
        stuck = {task.task_id for task, parents in zip(tasks, waiting, strict=True) if parents}
        raise AirflowDagCycleException(f"DAG {dag.dag_id!r} has a cycle: {' >> '.join(_cycle_among(stuck, dag))}.")
    return order


def _cycle_among(stuck: set[str], dag: DAG) -> list[str]:
    """Each stuck task has a stuck parent, so going up from any of them comes round."""
    path: dict[str, int] = {}
    task_id = min(stuck)
    while task_id not in path:
        path[task_id] = len(path)
        task_id = min(dag.task_dict[task_id].upstream_task_ids & stuck)
    return [task_id, *reversed(list(path)[path[task_id] :])]
