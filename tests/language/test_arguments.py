"""The arguments of operators and decorators, and `default_args`."""

from datetime import timedelta
from typing import TypedDict

import pytest

from backbeat import DAG, AirflowException, BaseOperator, BashOperator, EmptyOperator, TaskGroup, task, task_group


class Connects(BaseOperator):
    def __init__(self, *, conn_id, **kwargs):
        super().__init__(**kwargs)
        self.conn_id = conn_id


class Queries(Connects):
    def __init__(self, *, sql, limit=10, **kwargs):
        super().__init__(**kwargs)
        self.sql, self.limit = sql, limit


def test_default_args_reach_every_init_that_names_them():
    defaults = {"conn_id": "warehouse", "limit": 5, "retries": 2, "catchup": False, "misspelt": 1}
    with DAG("d", default_args=defaults), TaskGroup("g", default_args={"limit": 7}):
        query = Queries(task_id="q", sql="select 1", default_args={"retries": 3})

    assert (query.conn_id, query.limit, query.retries) == ("warehouse", 7, 3)


def test_default_args_reach_the_parameters_of_a_task_function():
    with DAG("d", default_args={"region": "eu", "size": 1}):
        output = task(lambda size, region: None, task_id="t")(2)

    assert output.operator.op_kwargs == {"region": "eu"}


def test_an_operator_may_use_private_names_for_its_own_dates():
    class Fetches(BaseOperator):
        template_fields = ("_start_date", "_end_date")

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self._start_date, self._end_date = "{{ ds }}", "{{ next_ds }}"

    fetch = Fetches(task_id="t")

    assert (fetch._start_date, fetch.start_date) == ("{{ ds }}", None)


def test_older_spellings_are_understood():
    shell = BashOperator(task_id="t", bash_command="true", task_concurrency=2, xcom_push=False, trigger_rule="dummy")

    assert (shell.max_active_tis_per_dag, shell.do_xcom_push, shell.trigger_rule) == (2, False, "always")


def test_seconds_become_a_timedelta_and_none_the_default():
    waits = EmptyOperator(task_id="t", retry_delay=1.5, retries=None, pool=None)

    assert (waits.retry_delay, waits.retries, waits.pool) == (timedelta(seconds=1.5), 0, "default_pool")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"retrys": 1}, "EmptyOperator 't' has no argument 'retrys'"),
        ({"retries": "many"}, "`retries` must be a whole number"),
        ({"pool_slots": 0}, "`pool_slots` must be a whole number of 1 or more"),
        ({"trigger_rule": "sometimes"}, "`trigger_rule` must be one of all_success"),
        ({"weight_rule": "plugins.Decreasing"}, "`weight_rule` must be one of"),
        ({"execution_timeout": "1h"}, "`execution_timeout` must be a timedelta"),
        ({"run_as_user": "etl"}, "does not support `run_as_user`: run a worker as that user"),
        ({"executor": "KubernetesExecutor"}, "does not support `executor='KubernetesExecutor'`"),
        ({"default_args": {"wait_for_past_depends_before_skipping": True}}, "`wait_for_past_depends_before_skipping`"),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_refused_by_name(arguments, message):
    with pytest.raises((AirflowException, TypeError), match=message):
        EmptyOperator(task_id="t", **arguments)


def test_arguments_that_change_no_result_are_accepted():
    with DAG("d", default_view="graph", orientation="TB", owner_links={}, access_control={}) as dag:
        EmptyOperator(task_id="t", executor_config={"a": 1}, resources={"cpus": 1}, doc_rst="Text", run_as_user=None)

    assert dag.task_ids == ["t"]


class Size(TypedDict):
    width: int


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [(dict, True), (dict[str, int], True), ("dict[str, int]", True), (Size, True), (list, False), ("Unknown", False)],
)
def test_a_dict_return_annotation_turns_on_multiple_outputs(annotation, expected):
    def measure():
        pass

    measure.__annotations__["return"] = annotation

    assert task(measure)().operator.multiple_outputs is expected


def test_a_call_that_could_never_work_is_refused_when_it_is_made():
    @task
    def load(table, ds):
        pass

    with pytest.raises(TypeError, match=r"load\(\) is missing its argument 'table'"):
        load()
    with pytest.raises(TypeError, match="unexpected keyword argument 'tabel'"):
        load(tabel="orders")


def test_override_and_partial_leave_the_original_unchanged():
    @task(retries=1)
    def load(table=None):
        """Copies one table."""

    changed = load.override(retries=2).partial(table="orders")().operator
    original = load().operator

    assert (changed.retries, changed.op_kwargs) == (2, {"table": "orders"})
    assert (original.retries, original.op_kwargs, original.doc_md) == (1, {}, "Copies one table.")


@task
def double(number, factor=2):
    return number * factor


@pytest.mark.parametrize(
    ("expand", "message"),
    [
        (lambda: double.expand(), "at least one keyword"),
        (lambda: double.expand(number="123"), "takes a list, a dict or a task's output, not str"),
        (lambda: double.expand(numbr=[1]), "has no argument 'numbr'"),
        (lambda: double.partial(number=1).expand(number=[1]), "has already given 'number'"),
        (lambda: double.expand(number=double(1)["key"]), "Only a return value can be mapped over"),
        (lambda: double.expand_kwargs([1]), "takes a list of dicts"),
        (lambda: double(1).map(double), "takes a plain function"),
        (lambda: list(double(1)), r"Use \.expand\(\)"),
        (lambda: BashOperator.partial(task_id="t").expand(command=["true"]), "has no argument 'command'"),
        (lambda: task_group(lambda n: double.expand(number=[n]), group_id="g").expand(n=[1]), "in a mapped group"),
    ],
)
def test_a_mapping_that_could_never_work_is_refused(expand, message):
    with DAG("d"), pytest.raises((AirflowException, TypeError, ValueError), match=message):
        expand()


def test_an_unknown_decorator_points_to_providers():
    with pytest.raises(AttributeError, match=r"There is no @task\.teleport"):
        task.teleport()
