"""An operator that starts a run of another DAG, and can wait for its end."""

import json
import time
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Unpack

from backbeat.authoring import timezone
from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowException, AirflowSkipException, DagRunAlreadyExists
from backbeat.authoring.logs import say
from backbeat.authoring.moments import in_utc
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.sensor import resolve_deferrable
from backbeat.authoring.unset import NOTSET, ArgNotSet
from backbeat.errors import InvalidInputError
from backbeat.operators.external_runs import Watched, pauses
from backbeat.operators.triggers import DagStateTrigger
from backbeat.rules.records import RunRecord, RunRequest
from backbeat.rules.states import RunState


class TriggerDagRunOperator(BaseOperator):
    """The run is dated now, unless `logical_date` says otherwise; `execution_date` is that argument's old name.

    If the run exists already the task fails, or clears it (`reset_dag_run`), or skips (`skip_when_already_exists`).
    """

    template_fields: Collection[str] = (
        "trigger_dag_id",
        "trigger_run_id",
        "logical_date",
        "run_after",
        "conf",
        "wait_for_completion",
        "skip_when_already_exists",
    )

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: dict[str, Any] | str | None = None,
        logical_date: datetime | str | ArgNotSet | None = NOTSET,
        execution_date: datetime | str | None = None,
        run_after: datetime | str | None = None,
        reset_dag_run: bool = False,
        skip_when_already_exists: bool = False,
        fail_when_dag_is_paused: bool = False,
        wait_for_completion: bool = False,
        poke_interval: float = 60,
        allowed_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        deferrable: bool | None = None,
        note: str | None = None,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        super().__init__(**kwargs)
        given = execution_date or logical_date
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.logical_date = None if given is NOTSET else given
        self.run_after = run_after
        self.reset_dag_run = reset_dag_run
        self.skip_when_already_exists = skip_when_already_exists
        self.fail_when_dag_is_paused = fail_when_dag_is_paused
        self.wait_for_completion = wait_for_completion
        self.poke_interval = poke_interval
        self.allowed_states = [RunState(state) for state in allowed_states or ["success"]]
        self.failed_states = [RunState(state) for state in (["failed"] if failed_states is None else failed_states)]
        self.deferrable = resolve_deferrable(deferrable)
        self.note = note
        self._dated_now = given is NOTSET and not run_after

    def execute(self, context: Context) -> None:
        self._mind_pause()
        run = self._start()
        context["ti"].xcom_push("trigger_run_id", run.run_id)
        if run.logical_date and self.dag.dialect.has_execution_date:
            context["ti"].xcom_push("trigger_logical_date_iso", run.logical_date.isoformat())
        if not self.wait_for_completion:
            return
        if self.deferrable:
            ends = self.allowed_states + self.failed_states
            trigger = DagStateTrigger(
                self.trigger_dag_id, ends, [run.run_id], poll_interval=self.poke_interval, known_to_exist=True
            )
            self.defer(trigger=trigger, method_name="execute_complete")
        self._wait_for(run.run_id)

    def execute_complete(self, context: Context, event: tuple[str, dict[str, Any]]) -> None:
        self._wait_for(event[1]["run_ids"][0])

    def _mind_pause(self) -> None:
        dag = current_runtime().get_dag(self.trigger_dag_id)
        if dag and dag.is_paused:
            paused = f"The DAG {dag.dag_id} is paused"
            if self.fail_when_dag_is_paused:
                raise AirflowException(f"{paused}.")
            say(f"{paused}, so its run waits until `backbeat dags unpause {dag.dag_id}`.", "WARNING")

    def _start(self) -> RunRecord:
        request = RunRequest(
            run_id=str(self.trigger_run_id) if self.trigger_run_id else None,
            logical_date=_moment(self.logical_date) or (timezone.utcnow() if self._dated_now else None),
            run_after=_moment(self.run_after),
            conf=_json_object(self.conf),
            note=self.note,
        )
        triggered = current_runtime().trigger(self.trigger_dag_id, request)
        run = triggered.run
        if triggered.created:
            say(f"Triggered the run {run.run_id} of {run.dag_id}.")
        elif self.reset_dag_run:
            current_runtime().clear_run(run.dag_id, run.run_id)
            say(f"Cleared the run {run.run_id} of {run.dag_id}, which was there already.")
        else:
            refusal = AirflowSkipException if self.skip_when_already_exists else DagRunAlreadyExists
            raise refusal(f"The run {run.run_id} of {run.dag_id} exists already. reset_dag_run=True would clear it.")
        return run

    def _wait_for(self, run_id: str) -> None:
        watched, pause = Watched(self.trigger_dag_id, [run_id], known_to_exist=True), pauses(self.poke_interval)
        while not (verdict := watched.verdict(self.allowed_states, self.failed_states)):
            time.sleep(next(pause))
        if verdict == "failed":
            states = ", ".join(self.failed_states)
            raise AirflowException(f"The run {run_id} of {self.trigger_dag_id} ended in a failed state: {states}.")


def _moment(value: datetime | str | None) -> datetime | None:
    return in_utc(timezone.as_moment(value)) if value else None


def _json_object(conf: dict[str, Any] | str | None) -> dict[str, Any]:
    try:
        # A whole conf may be rendered from a template, and `params` is a mapping but no dict.
        value = json.loads(conf if isinstance(conf, str) else json.dumps(conf or {}, default=dict))
    except (TypeError, ValueError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInputError(f"The conf of a triggered run must be a JSON object, not {conf!r:.200}.")
    return value
