"""Calls with which Airflow 2's DAGs work on runs and tasks other than their own."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from backbeat.authoring import task_instance
from backbeat.authoring.dag_edits import start_run
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.exceptions import DagNotFound, DagRunNotFound, TaskInstanceNotFound
from backbeat.authoring.moments import in_utc
from backbeat.authoring.no_database import Model
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.runtime import current_runtime
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import RunRequest


def trigger_dag(
    dag_id: str,
    run_id: str | None = None,
    conf: dict[str, Any] | str | None = None,
    execution_date: datetime | None = None,
    replace_microseconds: bool = True,
    *,
    logical_date: datetime | None = None,
    triggered_by: object = None,
) -> DagRun:
    """A run that is given no date gets one of its own, to the microsecond, so that two never collide."""
    if current_runtime().get_dag(dag_id) is None:
        raise DagNotFound(f"There is no DAG {dag_id!r}.")
    if date := logical_date or execution_date:
        date = in_utc(date.replace(microsecond=0) if replace_microseconds else date)
    values = json.loads(conf) if isinstance(conf, str) else conf
    return DagRun(start_run(dag_id, RunRequest(run_id=run_id, logical_date=date, conf=values or {})))


class LocalClient:
    def __init__(self, api_base_url: object = None, auth: object = None) -> None:
        """Airflow's ignores both too."""

    trigger_dag = staticmethod(trigger_dag)


def clear_task_instances(tis: Iterable[task_instance.TaskInstance], session: object = None, dag: object = None) -> None:
    for ti in list(tis):
        ti.set_state(None)


class _AnyTaskInstance(Model):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, task_instance.TaskInstance)


class TaskInstance(task_instance.TaskInstance, metaclass=_AnyTaskInstance):
    """With Airflow's constructor, which finds the stored instance of a task."""

    def __init__(
        self,
        task: AbstractOperator,
        execution_date: datetime | None = None,
        run_id: str | None = None,
        map_index: int = UNMAPPED,
    ) -> None:
        if not (run := (run_id or execution_date) and task.dag.get_dagrun(execution_date, run_id)):
            raise DagRunNotFound(f"The DAG {task.dag.dag_id} has no run {run_id or f'dated {execution_date}'}.")
        run.dag = task.dag
        if not (found := run.get_task_instance(task.task_id, map_index=map_index)):
            raise TaskInstanceNotFound(f"The run {run.run_id} has no task {task.task_id!r}.")
        super().__init__(found.record, run)
