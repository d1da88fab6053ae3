"""A sensor that waits for a run, some tasks or a task group of another DAG."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, Unpack

from backbeat.authoring.calling import determine_kwargs
from backbeat.authoring.context import Context
from backbeat.authoring.dates import date_of_run
from backbeat.authoring.exceptions import AirflowSkipException
from backbeat.authoring.logs import say
from backbeat.authoring.sensor import BaseSensorOperator, SensorArguments, resolve_deferrable
from backbeat.errors import InvalidInputError
from backbeat.operators import external_runs
from backbeat.operators.external_runs import Verdict, Watched
from backbeat.operators.triggers import WorkflowTrigger
from backbeat.rules.states import RunState, TaskState

States = Iterable[str | None]


class ExternalTaskSensor(BaseSensorOperator):
    """Watches the run with this run's logical date, less `execution_delta`; or those that `execution_date_fn` gives."""

    template_fields: Collection[str] = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: States | None = None,
        skipped_states: States | None = None,
        failed_states: States | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float = 2,
        deferrable: bool | None = None,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        super().__init__(**kwargs)
        if sum(map(bool, (external_task_id, external_task_ids, external_task_group_id))) > 1:
            raise InvalidInputError("Give only one of external_task_id, external_task_ids and external_task_group_id.")
        if execution_delta is not None and execution_date_fn is not None:
            raise InvalidInputError("Give only one of execution_delta and execution_date_fn.")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = [external_task_id] if external_task_id else external_task_ids
        self.external_task_group_id = external_task_group_id
        self.allowed_states = _names(allowed_states) or ["success"]
        self.skipped_states = _names(skipped_states)
        self.failed_states = _names(failed_states)
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.check_existence = check_existence
        self.poll_interval = poll_interval
        self.deferrable = resolve_deferrable(deferrable)
        self._check_states()

    def poke(self, context: Context) -> bool:
        watched = self._watched(context)
        if self.check_existence:
            watched.check_existence()
        say(f"Looking at {self._subject()} on {', '.join(date.isoformat() for date in watched.dates)}")
        return self._settle(watched.verdict(self.allowed_states, self.failed_states, self.skipped_states))

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        if not self.poke(context):
            trigger = WorkflowTrigger(
                self.external_dag_id,
                logical_dates=self._get_dttm_filter(context),
                external_task_ids=self.external_task_ids,
                external_task_group_id=self.external_task_group_id,
                allowed_states=self.allowed_states,
                failed_states=self.failed_states,
                skipped_states=self.skipped_states,
                poke_interval=self.poll_interval,
            )
            self.defer(trigger=trigger, method_name="execute_complete", timeout=self.timeout)
        return None

    def execute_complete(self, context: Context, event: dict[str, Verdict]) -> None:
        self._settle(event["status"])

    def _get_dttm_filter(self, context: Context) -> list[datetime]:
        """Subclasses written for Airflow call and override it under this name."""
        date = date_of_run(context)
        if self.execution_date_fn is None:
            return [date - (self.execution_delta or timedelta())]
        offered = context.copy()
        offered["context"] = context
        for positional in ("logical_date", "execution_date"):
            offered.pop(positional, None)
        dates = self.execution_date_fn(date, **determine_kwargs(self.execution_date_fn, (date,), offered))
        dates = dates if isinstance(dates, list) else [dates]
        if wrong := [each for each in dates if not isinstance(each, datetime) or each.utcoffset() is None]:
            raise InvalidInputError(f"execution_date_fn must give times with a zone, and gave {wrong[0]!r}.")
        return dates

    def _watched(self, context: Context) -> Watched:
        dates = self._get_dttm_filter(context)
        return Watched(self.external_dag_id, (), dates, self.external_task_ids or (), self.external_task_group_id)

    def _subject(self) -> str:
        parts = self.external_task_group_id or ", ".join(self.external_task_ids or ())
        return f"{parts} in the DAG {self.external_dag_id}" if parts else f"the DAG {self.external_dag_id}"

    def _settle(self, verdict: Verdict | None) -> bool:
        if verdict == "skipped" or (verdict == "failed" and self.soft_fail):
            raise AirflowSkipException(f"The wait for {self._subject()} ended as {verdict}.")
        if verdict != "failed":
            return verdict == "success"
        message = f"The wait for {self._subject()} met one of the failed_states: {', '.join(self.failed_states)}."
        if self.external_task_ids:
            raise external_runs.ExternalTaskFailedError(message)
        if self.external_task_group_id:
            raise external_runs.ExternalTaskGroupFailedError(message)
        raise external_runs.ExternalDagFailedError(message)

    def _check_states(self) -> None:
        given = self.allowed_states + self.skipped_states + self.failed_states
        of_tasks = self.external_task_ids or self.external_task_group_id
        known = [*TaskState, "removed"] if of_tasks else [*RunState]
        for state in given:
            if state not in known:
                raise InvalidInputError(f"{state!r} is none of the states to wait for: {', '.join(known)}.")
            if given.count(state) > 1:
                raise external_runs.DuplicateStateError(f"{state!r} is among the sensor's states more than once.")


def _names(states: States | None) -> list[str]:
    return [str(state or TaskState.NONE) for state in states or ()]
