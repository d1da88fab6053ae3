"""The chain of tasks that decided how long a run took."""

from collections.abc import Mapping
from datetime import datetime

from backbeat.rules.graph import Graph


def critical_path(graph: Graph, times: Mapping[str, tuple[datetime, datetime]]) -> list[str]:
    """From first to last: the task that ended last, the parent that it waited for longest, and so on back.

    `times` has the start and end of each task that started. A parent that ended after its child had started, as an
    eager trigger rule allows, held nothing up.
    """
    path: list[str] = []
    candidates = [task.task_id for task in reversed(graph.tasks) if task.task_id in times]
    while candidates:
        path.append(last := max(candidates, key=lambda task_id: times[task_id][1]))
        parents = filter(times.__contains__, graph.by_id[last].upstream)
        candidates = [parent for parent in parents if times[parent][1] <= times[last][0]]
    return path[::-1]
