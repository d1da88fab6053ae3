"""What must hold of a whole DAG before it may run."""

import inspect

from backbeat.authoring.arguments import unsupported
from backbeat.authoring.dag import DAG
from backbeat.authoring.enums import TriggerRule
from backbeat.authoring.exceptions import AirflowException, ParamValidationError
from backbeat.authoring.mapping import function_of
from backbeat.authoring.node import AbstractOperator
from backbeat.rules.schedule import Never, Once
from backbeat.runner.describe import first_date

_RULES_FOR_FAIL_FAST = (TriggerRule.ALL_SUCCESS, TriggerRule.ALL_DONE_SETUP_SUCCESS)

_STATE_STORES = ("task_state_store", "asset_state_store")


def check_dag(dag: DAG) -> None:
    for task in dag.topological_sort():
        _check_trigger_rule(task)
        _refuse_state_stores(task)
    for name in ("max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs"):
        if not isinstance(value := getattr(dag, name), int) or value < 0:
            raise AirflowException(f"`{name}` must be a whole number of 0 or more, not {value!r}.")
    schedule, _ = dag.timetable.describe()
    if not (isinstance(schedule, Never) or dag.has_default_schedule):
        _check_it_can_be_scheduled(dag, needs_start=dag.catchup or isinstance(schedule, Once))


def _check_trigger_rule(task: AbstractOperator) -> None:
    rule = TriggerRule(task.trigger_rule)
    has_rule = f"Task {task.task_id!r} has the trigger rule {rule}"
    if task.dag.fail_fast and rule not in _RULES_FOR_FAIL_FAST:
        raise AirflowException(f"{has_rule}, but a `fail_fast` DAG allows only all_success.")
    if rule != TriggerRule.ALL_SUCCESS and not task.is_teardown and any(one.is_setup for one in task.upstream_list):
        raise AirflowException(f"{has_rule}, but a task that follows a setup must have all_success.")
    if rule == TriggerRule.ALWAYS and task.expansion and task.expansion.sources:
        raise AirflowException(f"{has_rule}, so it cannot wait for the output that it is mapped over.")


def _refuse_state_stores(task: AbstractOperator) -> None:
    """Airflow 3.3 has them in the context. Here a parameter of that name would be left at its default."""
    function = function_of(task) or getattr(task.operator_class, "execute", None)
    if code := function and getattr(inspect.unwrap(function), "__code__", None):
        named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] + code.co_consts
        if name := next(filter(named.__contains__, _STATE_STORES), None):
            raise unsupported(name, f"have the task {task.task_id!r} keep its state in a Variable")


def _check_it_can_be_scheduled(dag: DAG, needs_start: bool) -> None:
    if needs_start and first_date(dag) is None:
        raise AirflowException(f"DAG {dag.dag_id!r} needs a `start_date` for its schedule.")
    try:
        dag.params.validate()
    except ParamValidationError as error:
        raise AirflowException(f"A scheduled run has no conf, so every param needs a valid default. {error}") from None
