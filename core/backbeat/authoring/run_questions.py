"""What Airflow 3's `ti` can be asked about any DAG's runs and tasks."""

from collections.abc import Iterable
from datetime import datetime

from backbeat.authoring.exceptions import DagRunNotFound
from backbeat.authoring.moments import in_utc
from backbeat.authoring.runtime import current_runtime
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import RunQuery, TaskQuery, TaskRecord
from backbeat.rules.states import TaskState

Dates = Iterable[datetime] | None
Texts = Iterable[str] | None


class RunQuestions:
    @staticmethod
    def get_dr_count(dag_id: str, logical_dates: Dates = None, run_ids: Texts = None, states: Texts = None) -> int:
        runs, wanted = current_runtime().find_runs(_runs(dag_id, logical_dates, run_ids)), list(states or ())
        return sum(not wanted or run.state in wanted for run in runs)

    @staticmethod
    def get_dagrun_state(dag_id: str, run_id: str) -> str:
        if not (runs := current_runtime().find_runs(_runs(dag_id, None, [run_id]))):
            raise DagRunNotFound(f"The DAG {dag_id} has no run {run_id}.")
        return runs[0].state.value

    @staticmethod
    def get_ti_count(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Texts = None,
        *,
        logical_dates: Dates = None,
        run_ids: Texts = None,
        states: Texts = None,
    ) -> int:
        tasks, wanted = _tasks(_runs(dag_id, logical_dates, run_ids), task_ids, map_index), list(states or ())
        return sum(not wanted or task.state in wanted for task in tasks)

    @staticmethod
    def get_task_states(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Texts = None,
        *,
        logical_dates: Dates = None,
        run_ids: Texts = None,
    ) -> dict[str, dict[str, str | None]]:
        """By run id, then by task id or, for an instance of a mapped task, `TASK_INDEX`."""
        states: dict[str, dict[str, str | None]] = {}
        for task in _tasks(_runs(dag_id, logical_dates, run_ids), task_ids, map_index):
            name = task.task_id if task.map_index == UNMAPPED else f"{task.task_id}_{task.map_index}"
            states.setdefault(task.run_id, {})[name] = None if task.state is TaskState.NONE else task.state.value
        return states


def _runs(dag_id: str, logical_dates: Dates, run_ids: Texts) -> RunQuery:
    dates = tuple(map(in_utc, logical_dates or ()))
    return RunQuery(dag_ids=(dag_id,), logical_dates=dates or None, run_ids=tuple(run_ids or ()) or None)


def _tasks(runs: RunQuery, task_ids: Texts, map_index: int | None) -> list[TaskRecord]:
    indexes = None if map_index is None else (map_index,)
    query = TaskQuery(runs=runs, task_ids=tuple(task_ids or ()) or None, map_indexes=indexes)
    return current_runtime().find_tasks(query)
