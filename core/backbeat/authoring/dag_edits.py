"""Starting a DAG's runs from code, and finding and clearing their tasks, with Airflow 2's arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from backbeat.authoring.arguments import unsupported
from backbeat.authoring.dag_run import DagRun, task_states
from backbeat.authoring.exceptions import AirflowException, DagRunAlreadyExists
from backbeat.authoring.moments import in_utc
from backbeat.authoring.runtime import current_runtime
from backbeat.rules.records import RunQuery, RunRecord, RunRequest, TaskQuery, TaskRecord
from backbeat.rules.schedule import Interval
from backbeat.rules.states import FAILED_TASK_STATES, RunState, RunType, TaskState

if TYPE_CHECKING:
    from backbeat.authoring.node import AbstractOperator
    from backbeat.authoring.task_instance import TaskInstance

Named = Collection[str | tuple[str, int]]
"""Tasks by their ids, and single instances by id and map index."""

_UNFINISHED = (RunState.QUEUED, RunState.RUNNING)


class DagEdits:
    dag_id: str
    task_dict: dict[str, AbstractOperator]
    partial = False
    """It came from `partial_subset`, and lacks some of the tasks that its runs have."""

    def create_dagrun(
        self,
        state: str = RunState.QUEUED,
        execution_date: datetime | None = None,
        run_id: str | None = None,
        start_date: datetime | None = None,
        external_trigger: bool | None = None,
        conf: dict[str, Any] | None = None,
        run_type: str | None = None,
        session: object = None,
        dag_hash: object = None,
        creating_job_id: object = None,
        data_interval: tuple[datetime, datetime] | None = None,
    ) -> DagRun:
        """A manual run, which starts when the DAG has room for it, whatever `state` and `start_date` say."""
        if state not in _UNFINISHED:
            raise unsupported(f"create_dagrun(state={state})", "make it `queued`, and then call the run's set_state")
        if run_type not in (None, RunType.MANUAL):
            raise unsupported(f"create_dagrun(run_type={run_type})", "make a `manual` run, or use `backbeat backfill`")
        if not (run_id or (run_type and execution_date)):
            raise AirflowException("create_dagrun needs a `run_id`, or else `run_type` and `execution_date`.")
        request = RunRequest(
            run_id=run_id or None,
            logical_date=execution_date and in_utc(execution_date),
            interval=Interval(*map(in_utc, data_interval)) if data_interval else None,
            conf=conf or {},
        )
        return self._as_run(start_run(self.dag_id, request))

    def clear(
        self,
        task_ids: Named | None = None,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        only_failed: bool = False,
        only_running: bool = False,
        confirm_prompt: bool = False,
        include_subdags: bool = True,
        include_parentdag: bool = True,
        dag_run_state: str | bool = RunState.QUEUED,
        dry_run: bool = False,
        session: object = None,
        *,
        exclude_task_ids: Named | None = None,
    ) -> int | list[TaskInstance]:
        """Have tasks of the runs between two logical dates run again. Gives their number, or with `dry_run`, them."""
        if confirm_prompt:
            raise unsupported("clear(confirm_prompt=True)", "nobody is there to answer, so look with `dry_run=True`")
        if dag_run_state not in _UNFINISHED:
            raise unsupported(f"clear(dag_run_state={dag_run_state})", "a run with cleared tasks always goes on")
        if only_failed and only_running:
            raise unsupported("clear(only_failed=True, only_running=True)", "call it once for each")
        if not include_subdags and any(task.subdag_prefix or task.also_clears for task in self.task_dict.values()):
            raise unsupported("clear(include_subdags=False)", "name the tasks that are wanted in `task_ids`")

        latest = in_utc(end_date or datetime.now(UTC))
        runs = RunQuery(dag_ids=(self.dag_id,), earliest=start_date and in_utc(start_date), latest=latest)
        states = tuple(FAILED_TASK_STATES) if only_failed else (TaskState.RUNNING,) if only_running else None
        found = self._find_tasks(runs, states)
        chosen = [
            task
            for task in found
            if (task_ids is None or _is_among(task, task_ids)) and not _is_among(task, exclude_task_ids or ())
        ]
        if dry_run:
            return self._as_instances(chosen, runs)
        if not chosen:
            return 0
        run_ids, ids = tuple({task.run_id for task in chosen}), tuple({task.task_id for task in chosen})
        indexes = _map_indexes(chosen, found)
        return current_runtime().clear_tasks(self.dag_id, run_ids, ids, indexes, only_failed, only_running)

    def get_task_instances(
        self,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        state: str | Iterable[str | None] | None = None,
        session: object = None,
    ) -> list[TaskInstance]:
        """Those of the runs between two logical dates: by default, from midnight 30 days ago until now."""
        now = datetime.now(UTC)
        earliest = start_date or datetime.combine(now.date() - timedelta(days=30), time(), UTC)
        runs = RunQuery(dag_ids=(self.dag_id,), earliest=in_utc(earliest), latest=in_utc(end_date or now))
        return self._as_instances(self._find_tasks(runs, task_states(state)), runs)

    def _find_tasks(self, runs: RunQuery, states: tuple[TaskState, ...] | None) -> list[TaskRecord]:
        task_ids = tuple(self.task_dict) if self.partial else None
        return current_runtime().find_tasks(TaskQuery(runs=runs, task_ids=task_ids, states=states))

    def _as_run(self, record: RunRecord) -> DagRun:
        return DagRun(record, self)  # type: ignore[arg-type]

    def _as_instances(self, tasks: list[TaskRecord], query: RunQuery) -> list[TaskInstance]:
        from backbeat.authoring.task_instance import TaskInstance

        runs = {record.run_id: self._as_run(record) for record in current_runtime().find_runs(query)}
        return [TaskInstance(task, runs[task.run_id]) for task in tasks]


def start_run(dag_id: str, request: RunRequest) -> RunRecord:
    triggered = current_runtime().trigger(dag_id, request)
    if not triggered.created:
        raise DagRunAlreadyExists(f"The run {triggered.run.run_id} of {dag_id} exists already.")
    return triggered.run


def _is_among(task: TaskRecord, named: Named) -> bool:
    return any(name in (task.task_id, (task.task_id, task.map_index)) for name in named)


def _map_indexes(chosen: list[TaskRecord], found: list[TaskRecord]) -> tuple[int, ...] | None:
    """None if the tasks are chosen whole. One clear takes the same indexes of each of its tasks."""
    instances = {(task.task_id, task.map_index) for task in chosen}
    ids, indexes = map(set, zip(*instances, strict=True))
    spared = {
        task.map_index for task in found if task.task_id in ids and (task.task_id, task.map_index) not in instances
    }
    if spared & indexes:
        raise unsupported("clear() with other map indexes for each task", "call it once for each task")
    return tuple(indexes) if spared else None
