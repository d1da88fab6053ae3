"""Running one try of one task, in a process of its own."""

import os
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Protocol

from msgspec.structs import replace

from backbeat.authoring.calling import call
from backbeat.authoring.context import use_context
from backbeat.authoring.context_variables import context_to_airflow_vars
from backbeat.authoring.dag import DAG
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.exceptions import (
    AirflowException,
    AirflowTaskTimeout,
    UnmappableXComTypePushed,
    XComForMappingNotPushed,
)
from backbeat.authoring.logs import say
from backbeat.authoring.mapping import MappedOperator
from backbeat.authoring.operator import TRIGGER_FAILED, BaseOperator
from backbeat.authoring.task_instance import TaskInstance
from backbeat.authoring.timeouts import timeout
from backbeat.rules.graph import RETURN_VALUE
from backbeat.rules.states import TaskState
from backbeat.rules.work import Assignment, Ending, Outcome, Resumption, XComWrite
from backbeat.rules.xcom import decode
from backbeat.runner.callbacks import alert, has_alerts, run_each
from backbeat.runner.endings import outcome_of
from backbeat.runner.hooks import run_post_execute, run_pre_execute
from backbeat.runner.rendered import rendered_fields
from backbeat.runner.termination import fail_on_term


class Reporter(Protocol):
    def rendered(self, fields: dict[str, str], map_index: str | None) -> None:
        """The templated fields as JSON texts, and the instance's name. A second call replaces the first."""

    def outcome(self, outcome: Outcome) -> TaskState:
        """Record it. Unless `callbacks_follow`, this need not return."""


def run_try(dag: DAG, assignment: Assignment, reporter: Reporter) -> None:
    ti = TaskInstance(assignment.task, DagRun(assignment.run, dag), assignment)
    if ti.task is None:
        problem = f"The DAG file no longer has a task {ti.task_id!r}."
        say(problem, "ERROR")
        _report(reporter, Outcome(Ending.GAVE_UP, error=problem))
        return
    attempt = _Try(ti, reporter)
    try:
        outcome = attempt.run()
    except BaseException as error:
        # Inside the handler, so that `traceback.format_exc()` and `log.exception()` in a callback find the error.
        _finish(ti, reporter, attempt.interrupted_by(error), error)
    else:
        _finish(ti, reporter, outcome, None)


def _finish(ti: TaskInstance, reporter: Reporter, outcome: Outcome, error: BaseException | None) -> None:
    if not has_alerts(ti.task, outcome.ending):
        _report(reporter, outcome)
        return
    state = _report(reporter, replace(outcome, callbacks_follow=True))
    ti.record = replace(ti.record, state=state, end_date=datetime.now(UTC))
    alert(ti, error)
    _flush()


def _report(reporter: Reporter, outcome: Outcome) -> TaskState:
    _flush()
    return reporter.outcome(outcome)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if not getattr(stream, "closed", False):
            stream.flush()


class _Try:
    def __init__(self, ti: TaskInstance, reporter: Reporter) -> None:
        self._ti = ti
        self._reporter = reporter
        self._context = ti.get_template_context()
        self._definition = ti.task
        self._fields: dict[str, str] = {}
        self._xcoms: tuple[XComWrite, ...] = ()
        self._pid = os.getpid()

    def run(self) -> Outcome:
        ti, context = self._ti, self._context
        fail_on_term(self._on_kill)
        use_context(context)
        task = self._prepare()
        os.environ.update(context_to_airflow_vars(context, in_env_var_format=True))
        run_pre_execute(task, context)
        run_each(task.on_execute_callback, context)
        try:
            result = self._execute_in_time(task)
        finally:
            self._name_instance(task)
        if ti.skipped:
            say(f"Skipping {', '.join(ti.skipped)}.")
        xcoms = self._writes(task, result)
        if task.dag.dialect.stores_result_before_post_execute:
            self._xcoms = xcoms
        run_post_execute(task, context, result)
        assets = context["outlet_events"].updates(task.outlets) if task.outlets else ()
        return Outcome(Ending.SUCCESS, xcoms, skip=tuple(ti.skipped), assets=assets)

    def interrupted_by(self, error: BaseException) -> Outcome:
        if os.getpid() != self._pid:
            # The task forked, and this is its child on the way out: only the task itself may report.
            _flush()
            os._exit(error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else 1)
        # A task that pushed its result, or skipped others, and then raised keeps both, as in Airflow.
        return replace(outcome_of(error), xcoms=self._xcoms, skip=tuple(self._ti.skipped))

    def _prepare(self) -> BaseOperator:
        ti, context = self._ti, self._context
        if isinstance(ti.task, MappedOperator):
            ti.task = context["task"] = ti.task.unmap(context)
        task: BaseOperator = ti.task
        task.running_context = context
        if task.own_params:
            context["params"]  # Reading them checks them.
        task.resolve_template_files()
        task.render_template_fields(context)
        self._fields = rendered_fields(task)
        if self._fields:
            self._reporter.rendered(self._fields, None)
        return task

    def _execute_in_time(self, task: BaseOperator) -> Any:
        if not task.execution_timeout:
            return self._execute(task)
        limit = task.execution_timeout.total_seconds()
        # The time that a task spent deferred counts.
        began = self._ti.record.start_date if self._ti.next_method else None
        spent = (datetime.now(UTC) - self._ti.by_own_clock(began)).total_seconds() if began else 0
        try:
            with timeout(limit - spent, f"The task ran longer than its execution_timeout of {limit:g} seconds."):
                return self._execute(task)
        except AirflowTaskTimeout:
            task.on_kill()
            raise

    def _execute(self, task: BaseOperator) -> Any:
        resumption = self._ti.assignment and self._ti.assignment.resumption
        try:
            if resumption:
                return task.resume_execution(*_next_call(resumption), self._context)
            if task.start_from_trigger and task.start_trigger_args:
                task.start_trigger_args.defer()
            return call(task.execute, self._context, context=self._context)
        except SystemExit as leaving:
            if leaving.code or not task.dag.dialect.exit_zero_succeeds or os.getpid() != self._pid:
                raise
            return None

    def _name_instance(self, task: BaseOperator) -> None:
        """After the task's code, which may put into the context what the template names."""
        if not task.map_index_template:
            return
        try:
            name = task.render_template(task.map_index_template, self._context)
        except Exception as error:
            say(f"The map_index_template cannot be rendered: {error}", "WARNING")
        else:
            self._reporter.rendered(self._fields, str(name))

    def _writes(self, task: BaseOperator, result: Any) -> tuple[XComWrite, ...]:
        is_mapped = self._definition.expansion is not None
        if self._ti.skipped and not (is_mapped or task.dag.dialect.stores_result_when_skipping):
            return ()
        must_be_mappable = self._definition.is_mapped_over and not is_mapped
        if result is None or not task.do_xcom_push:
            if must_be_mappable:
                raise XComForMappingNotPushed("Other tasks are mapped over this task's result, but it returned none.")
            return ()
        whole = self._ti.xcoms.prepare(RETURN_VALUE, result)
        if must_be_mappable and whole.length is None:
            raise UnmappableXComTypePushed(
                f"Other tasks are mapped over this task's result, so it must be a list or a dict, "
                f"not {type(result).__name__}."
            )
        if not task.multiple_outputs:
            return (whole,)
        if not isinstance(result, Mapping):
            raise AirflowException(f"With multiple_outputs the result must be a dict, not {type(result).__name__}.")
        return (*(self._ti.xcoms.prepare(key, value) for key, value in result.items() if key != RETURN_VALUE), whole)

    def _on_kill(self) -> None:
        if isinstance(self._ti.task, BaseOperator):
            self._ti.task.on_kill()


def _next_call(resumption: Resumption) -> tuple[str, dict[str, Any]]:
    if resumption.timed_out or resumption.error is not None:
        problem = resumption.error or "The trigger did not fire in time."
        return TRIGGER_FAILED, {"error": problem, "timed_out": resumption.timed_out}
    event = None if resumption.event is None else decode(resumption.event)
    return resumption.method_name, {**decode(resumption.method_kwargs), "event": event}
