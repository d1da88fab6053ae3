"""A run, as tasks and callbacks see it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from backbeat.authoring.asset_events import AssetEvent
from backbeat.authoring.calling import as_list
from backbeat.authoring.enums import DagRunState, DagRunType
from backbeat.authoring.moments import in_utc, record_date
from backbeat.authoring.no_database import Model
from backbeat.authoring.runtime import current_runtime
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import RunQuery, RunRecord, TaskQuery
from backbeat.rules.states import RunState, RunType, TaskState

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.task_instance import TaskInstance


def task_states(named: str | Iterable[str | None] | None) -> tuple[TaskState, ...] | None:
    """For a query. Airflow's sets of states also hold `removed`, which no task here is ever in."""
    wanted = {one or TaskState.NONE for one in as_list(named)}
    return tuple(one for one in TaskState if one in wanted) if wanted else None


class DagRun(metaclass=Model):
    logical_date = execution_date = record_date("logical_date")
    data_interval_start = record_date("data_interval_start")
    data_interval_end = record_date("data_interval_end")
    run_after = record_date("run_after")
    queued_at = record_date("queued_at")
    start_date = record_date("start_date")
    end_date = record_date("end_date")

    def __init__(self, record: RunRecord, dag: DAG | None = None) -> None:
        self.record = record
        self.dag = dag
        self.id = record.id
        self.dag_id = record.dag_id
        self.run_id = record.run_id
        self.conf = record.conf
        self.clear_number = record.clear_number

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id}: {self.state}>"

    @property
    def state(self) -> DagRunState:
        return DagRunState(self.record.state)

    @property
    def run_type(self) -> DagRunType:
        return DagRunType(self.record.run_type)

    @property
    def external_trigger(self) -> bool:
        return self.record.run_type == RunType.MANUAL

    @property
    def is_backfill(self) -> bool:
        return self.record.run_type == RunType.BACKFILL

    @property
    def date(self) -> datetime:
        """What orders runs: the logical date, or for a run without one, when it was due."""
        return self.record.logical_date or self.record.run_after

    @property
    def consumed_asset_events(self) -> list[AssetEvent]:
        """The events that started it."""
        return [AssetEvent(record) for record in current_runtime().find_triggering_events(self.dag_id, self.run_id)]

    @cached_property
    def note(self) -> str | None:
        return current_runtime().get_run_remarks(self.dag_id, self.run_id).note

    @property
    def triggering_user_name(self) -> str | None:
        """None for a run that no user triggered by itself: a scheduled one, a task's, or one of a batch."""
        return current_runtime().get_run_remarks(self.dag_id, self.run_id).triggering_user_name

    def get_state(self) -> DagRunState:
        return self.state

    def set_state(self, state: str) -> None:
        """End the run now, as `success` or `failed`."""
        current_runtime().mark_run(self.dag_id, self.run_id, RunState(state))
        self.refresh_from_db()

    def refresh_from_db(self, session: object = None) -> None:
        [self.record] = current_runtime().find_runs(RunQuery(dag_ids=(self.dag_id,), run_ids=(self.run_id,)))

    def get_dag(self) -> DAG | None:
        return self.dag

    def get_task_instances(
        self, state: str | Iterable[str | None] | None = None, session: object = None
    ) -> list[TaskInstance]:
        return self._find_tasks(states=task_states(state))

    def get_task_instance(
        self, task_id: str, session: object = None, *, map_index: int = UNMAPPED
    ) -> TaskInstance | None:
        return next(iter(self._find_tasks(task_ids=(task_id,), map_indexes=(map_index,))), None)

    def get_previous_dagrun(self, state: str | None = None, session: object = None) -> DagRun | None:
        previous = self.latest(self.dag_id, before=self.date, states=(RunState(state),) if state else None)
        return previous and DagRun(previous.record, self.dag)

    def get_previous_scheduled_dagrun(self, session: object = None) -> DagRun | None:
        types = tuple(one for one in RunType if one is not RunType.MANUAL)
        return self.latest(self.dag_id, before=self.date, run_types=types)

    @staticmethod
    def generate_run_id(run_type: str, execution_date: datetime) -> str:
        return DagRunType(run_type).generate_run_id(execution_date)

    @staticmethod
    def latest(dag_id: str, **conditions: Any) -> DagRun | None:
        """The newest run that meets the conditions of a `RunQuery`."""
        found = current_runtime().find_runs(RunQuery(dag_ids=(dag_id,), newest_first=True, limit=1, **conditions))
        return DagRun(found[0]) if found else None

    @staticmethod
    def find(
        dag_id: str | Iterable[str] | None = None,
        run_id: str | Iterable[str] | None = None,
        execution_date: datetime | Iterable[datetime] | None = None,
        state: str | None = None,
        external_trigger: bool | None = None,
        no_backfills: bool = False,
        run_type: str | None = None,
        session: object = None,
        execution_start_date: datetime | None = None,
        execution_end_date: datetime | None = None,
        *,
        logical_date: datetime | Iterable[datetime] | None = None,
        logical_start_date: datetime | None = None,
        logical_end_date: datetime | None = None,
    ) -> list[DagRun]:
        """The runs that meet every condition given, oldest first."""
        types = [one for one in RunType if run_type in (None, one) and not (no_backfills and one is RunType.BACKFILL)]
        earliest, latest = logical_start_date or execution_start_date, logical_end_date or execution_end_date
        query = RunQuery(
            dag_ids=tuple(as_list(dag_id)) or None,
            run_ids=tuple(as_list(run_id)) or None,
            logical_dates=tuple(map(in_utc, as_list(logical_date or execution_date))) or None,
            states=(RunState(state),) if state else None,
            run_types=tuple(one for one in types if external_trigger in (None, one is RunType.MANUAL)),
            earliest=earliest and in_utc(earliest),
            latest=latest and in_utc(latest),
        )
        return [DagRun(record) for record in current_runtime().find_runs(query)]

    def _find_tasks(self, **conditions: Any) -> list[TaskInstance]:
        from backbeat.authoring.task_instance import TaskInstance

        query = TaskQuery(runs=RunQuery(dag_ids=(self.dag_id,), run_ids=(self.run_id,)), **conditions)
        return [TaskInstance(record, self) for record in current_runtime().find_tasks(query)]
