"""How far another DAG's runs or tasks have got, for the sensor, the operator and the triggers that wait on them."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.moments import in_utc
from backbeat.authoring.runtime import current_runtime
from backbeat.rules.graph import Graph
from backbeat.rules.records import RunQuery, RunRecord, TaskQuery

Verdict = Literal["success", "skipped", "failed"]

_FIRST_PAUSE = 0.02


class AirflowExternalTaskSensorException(AirflowException):
    pass


class ExternalDagNotFoundError(AirflowExternalTaskSensorException):
    pass


class ExternalDagDeletedError(AirflowExternalTaskSensorException):
    pass


class ExternalTaskNotFoundError(AirflowExternalTaskSensorException):
    pass


class ExternalTaskGroupNotFoundError(AirflowExternalTaskSensorException):
    pass


class ExternalDagFailedError(AirflowExternalTaskSensorException):
    pass


class ExternalTaskFailedError(AirflowExternalTaskSensorException):
    pass


class ExternalTaskGroupFailedError(AirflowExternalTaskSensorException):
    pass


class DuplicateStateError(AirflowExternalTaskSensorException):
    pass


@dataclass(frozen=True)
class Watched:
    """The runs of a DAG with these ids, or else with these logical dates; or some tasks, or a group, in each."""

    dag_id: str
    run_ids: Collection[str] = ()
    dates: Collection[datetime] = ()
    task_ids: Collection[str] = ()
    group_id: str | None = None
    known_to_exist: bool = False
    """If so, what is missing has been deleted, and to wait for it is an error."""

    def verdict(
        self, allowed: Collection[str], failed: Collection[str] = (), skipped: Collection[str] = ()
    ) -> Verdict | None:
        """One failed or skipped state decides; success takes an allowed state everywhere. None means not yet."""
        states, all_exist = self.states()
        if self.known_to_exist and not all_exist:
            raise AirflowException(f"The run {', '.join(self.run_ids)} of {self.dag_id} was deleted while awaited.")
        if not set(failed).isdisjoint(states):
            return "failed"
        if not set(skipped).isdisjoint(states):
            return "skipped"
        return "success" if all_exist and set(allowed).issuperset(states) else None

    def states(self) -> tuple[list[str], bool]:
        """The states of the watched runs or task instances, and whether all of those exist yet."""
        run_ids, dates = tuple(set(self.run_ids)), tuple({in_utc(date) for date in self.dates})
        runs = RunQuery(dag_ids=(self.dag_id,), run_ids=run_ids or None, logical_dates=None if run_ids else dates)
        expected = len(run_ids or dates)
        found = current_runtime().find_runs(runs)
        if not (self.task_ids or self.group_id):
            return [run.state for run in found], len(found) >= expected
        wanted = self._tasks_of(found)
        task_ids = tuple({task_id for _, task_id in wanted})
        candidates = current_runtime().find_tasks(TaskQuery(runs=runs, task_ids=task_ids))
        tasks = [task for task in candidates if (task.run_id, task.task_id) in wanted]
        seen = {(task.run_id, task.task_id) for task in tasks}
        return [task.state for task in tasks], seen == wanted and len({run_id for run_id, _ in seen}) >= expected

    def check_existence(self) -> None:
        dag = current_runtime().get_dag(self.dag_id)
        if dag is None:
            raise ExternalDagNotFoundError(f"The external DAG {self.dag_id} does not exist.")
        if dag.is_stale:
            raise ExternalDagDeletedError(f"The file of the external DAG {self.dag_id} is gone or does not load.")
        graph = current_runtime().get_graph(dag.version_id)
        if missing := [task_id for task_id in self.task_ids if task_id not in graph.by_id]:
            raise ExternalTaskNotFoundError(f"The external task {missing[0]} in DAG {self.dag_id} does not exist.")
        if self.group_id and not any(group.group_id == self.group_id for group in graph.groups):
            raise ExternalTaskGroupNotFoundError(f"The task group {self.group_id} in DAG {self.dag_id} does not exist.")

    def _tasks_of(self, runs: Sequence[RunRecord]) -> set[tuple[str, str]]:
        """Pairs of a run's id and a task's. A run's group is as it was when the run started, whatever was edited."""
        if self.task_ids:
            return {(run.run_id, task_id) for run in runs for task_id in self.task_ids}
        versions = {run.version_id for run in runs if run.version_id}
        members = {version: _tasks_in(current_runtime().get_graph(version), self.group_id) for version in versions}
        return {(run.run_id, task_id) for run in runs if run.version_id for task_id in members[run.version_id]}


def pauses(longest: float) -> Iterator[float]:
    """Times to sleep between looks: a tenth of the wait so far, so that a short run's end is seen soon after it."""
    began = time.monotonic()
    while True:
        yield min(max((time.monotonic() - began) / 10, _FIRST_PAUSE), longest)


def _tasks_in(graph: Graph, group_id: str | None) -> list[str]:
    inner = (group.group_id for group in graph.groups if group.parent_id == group_id)
    own = [task.task_id for task in graph.tasks if task.group_id == group_id]
    return own + [task_id for each in inner for task_id in _tasks_in(graph, each)]
