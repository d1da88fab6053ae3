"""One task in one run: `ti` in the context."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from backbeat.authoring.configuration import conf
from backbeat.authoring.context import Context
from backbeat.authoring.context_variables import recipes_for
from backbeat.authoring.enums import DagRunState, TaskInstanceState
from backbeat.authoring.logs import LoggingMixin
from backbeat.authoring.moments import as_pendulum, record_date
from backbeat.authoring.no_database import Model
from backbeat.authoring.run_questions import RunQuestions
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.unset import NOTSET, ArgNotSet
from backbeat.authoring.xcoms import XComs
from backbeat.rules.graph import RETURN_VALUE, UNMAPPED
from backbeat.rules.records import TaskRecord
from backbeat.rules.states import TaskState
from backbeat.rules.work import Assignment

if TYPE_CHECKING:
    from uuid import UUID

    from pendulum import DateTime

    from backbeat.authoring.dag_run import DagRun

# Read from the task, as Airflow keeps a copy of each on the instance.
_TASK_SETTINGS = frozenset(
    {"pool", "pool_slots", "queue", "priority_weight", "task_display_name", "operator_name", "executor_config"}
)


class TaskInstanceKey(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    try_number: int = 1
    map_index: int = UNMAPPED

    @property
    def primary(self) -> tuple[str, str, str, int]:
        """What stays the same from try to try."""
        return self.dag_id, self.task_id, self.run_id, self.map_index


class TaskInstance(RunQuestions, LoggingMixin, metaclass=Model):
    start_date = record_date("start_date")
    end_date = record_date("end_date")
    queued_dttm = record_date("queued_at")
    test_mode = False

    def __init__(self, record: TaskRecord, dag_run: DagRun, assignment: Assignment | None = None) -> None:
        """Only the instance that this process runs has an `assignment`."""
        self.record = record
        self.dag_run: DagRun = dag_run
        self.assignment = assignment
        self.dag_id: str = record.dag_id
        self.task_id: str = record.task_id
        self.run_id: str = record.run_id
        self.map_index: int = record.map_index
        self.try_number = record.try_number
        self.max_tries = record.max_tries
        self.task: Any = dag_run.dag and dag_run.dag.task_dict.get(record.task_id)
        self.skipped: list[str] = []

    def __repr__(self) -> str:
        index = "" if self.map_index == UNMAPPED else f" map_index={self.map_index}"
        return f"<TaskInstance: {self.dag_id}.{self.task_id} {self.run_id}{index} [{self.state}]>"

    def __getattr__(self, name: str) -> Any:
        if name in _TASK_SETTINGS:
            return getattr(self.task, name)
        raise AttributeError(f"A task instance has no {name!r} in Backbeat.", name=name, obj=self)

    @property
    def key(self) -> TaskInstanceKey:
        return TaskInstanceKey(self.dag_id, self.task_id, self.run_id, self.try_number, self.map_index)

    @property
    def id(self) -> UUID:
        """Each try has its own, as in Airflow 3. It is derived, so every process finds the same."""
        import uuid

        return uuid.uuid5(uuid.NAMESPACE_OID, repr((self.dag_run.id, *self.key)))

    @property
    def is_mapped(self) -> bool:
        return self.map_index != UNMAPPED

    @property
    def state(self) -> TaskInstanceState | None:
        return None if self.record.state == TaskState.NONE else TaskInstanceState(self.record.state)

    @property
    def prev_attempted_tries(self) -> int:
        return self.try_number

    @property
    def next_try_number(self) -> int:
        return self.try_number + 1

    @property
    def hostname(self) -> str | None:
        return self.record.hostname

    @property
    def rendered_map_index(self) -> str | None:
        return self.record.rendered_map_index

    @property
    def operator(self) -> str | None:
        return self.task.task_type if self.task else None

    @property
    def logical_date(self) -> DateTime | None:
        return as_pendulum(self.dag_run.record.logical_date)

    execution_date = logical_date

    @property
    def duration(self) -> float | None:
        start, end = self.record.start_date, self.record.end_date
        return (end - start).total_seconds() if start and end else None

    @property
    def first_start_date(self) -> datetime | None:
        """When the first try since the last clear began."""
        return (self.assignment and self.assignment.first_start_date) or self.record.start_date

    def by_own_clock(self, stored: datetime) -> datetime:
        """What this machine's clock read at a time that the database noted."""
        return stored + self.assignment.clock_error if self.assignment else stored

    @property
    def reschedules(self) -> int:
        return self.assignment.reschedules if self.assignment else 0

    @property
    def next_method(self) -> str | None:
        """The method that a deferred task is going on with."""
        resumption = self.assignment and self.assignment.resumption
        return resumption.method_name if resumption else None

    @property
    def log_url(self) -> str:
        index = "" if self.map_index == UNMAPPED else f"/mapped/{self.map_index}"
        return f"{self._run_url()}/tasks/{self.task_id}{index}"

    @property
    def mark_success_url(self) -> str:
        """The page that asks before it marks the task."""
        return f"{self._run_url()}/edit?action=success&task={self.task_id}&index={self.map_index}"

    def _run_url(self) -> str:
        site = conf.get("webserver", "base_url").rstrip("/")
        return f"{site}/dags/{self.dag_id}/runs/{quote(self.run_id, safe='')}"

    @cached_property
    def xcoms(self) -> XComs:
        return XComs(self)

    def xcom_push(self, key: str, value: Any, execution_date: object = None) -> None:
        """Store a value of at most 48 KB at once. It stays even if the task then fails."""
        self.xcoms.push(key, value)

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str | None = RETURN_VALUE,
        include_prior_dates: bool = False,
        session: object = None,
        *,
        map_indexes: int | Iterable[int] | ArgNotSet | None = NOTSET,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """One value for one task; several for a list of tasks or a mapped one."""
        return self.xcoms.pull(task_ids, dag_id, run_id, key, include_prior_dates, map_indexes, default)

    def skip(self, task_ids: Iterable[str]) -> None:
        """Have these tasks skipped, whatever their trigger rules, when this one's outcome is recorded."""
        if self.map_index != UNMAPPED:
            # One instance does not speak for the others, so what gathers them all is left to its trigger rule.
            mapped_children = {child.task_id for child in self.task.downstream_list if child.expansion}
            task_ids = filter(mapped_children.__contains__, task_ids)
        self.skipped.extend(task_ids)

    def get_dagrun(self, session: object = None) -> DagRun:
        return self.dag_run

    def current_state(self, session: object = None) -> TaskInstanceState | None:
        stored = self.dag_run.get_task_instance(self.task_id, map_index=self.map_index)
        return stored.state if stored else None

    def refresh_from_db(self, session: object = None) -> None:
        if stored := self.dag_run.get_task_instance(self.task_id, map_index=self.map_index):
            self.record, self.try_number, self.max_tries = stored.record, stored.try_number, stored.max_tries

    def set_state(self, state: str | None, session: object = None) -> None:
        """Mark it as `success`, `failed` or `skipped`, or clear it with None. If it is running, it is stopped."""
        current_runtime().set_task_state(self.record, TaskState(state or "none"))
        self.refresh_from_db()

    def is_eligible_to_retry(self) -> bool:
        return self.try_number <= self.max_tries

    def get_previous_dagrun(self, state: str | None = None, session: object = None) -> DagRun | None:
        return self.dag_run.get_previous_dagrun(state)

    def get_previous_ti(self, state: str | None = None, session: object = None) -> TaskInstance | None:
        """This task in the latest earlier run, or the latest one that ended in `state`."""
        run = self.get_previous_dagrun(state)
        return run.get_task_instance(self.task_id, map_index=self.map_index) if run else None

    previous_ti = property(get_previous_ti)

    def get_previous_execution_date(self, state: str | None = None, session: object = None) -> DateTime | None:
        previous = self.get_previous_ti(state)
        return previous.logical_date if previous else None

    def get_previous_start_date(self, state: str | None = None, session: object = None) -> DateTime | None:
        previous = self.get_previous_ti(state)
        return as_pendulum(previous.record.start_date) if previous else None

    @property
    def previous_ti_success(self) -> TaskInstance | None:
        return self.get_previous_ti(DagRunState.SUCCESS)

    @property
    def previous_start_date_success(self) -> DateTime | None:
        return self.get_previous_start_date(DagRunState.SUCCESS)

    @cached_property
    def previous_successful_run(self) -> DagRun | None:
        return self.get_previous_dagrun(DagRunState.SUCCESS)

    @cached_property
    def _context(self) -> Context:
        return Context.lazy(recipes_for(self), self)

    def get_template_context(self) -> Context:
        return self._context

    def render_templates(self, context: Context | None = None) -> None:
        self.task.render_template_fields(context or self._context)
