"""Edges, groups, ids, setups and teardowns, as a DAG file draws them."""

import pytest

from backbeat import (
    DAG,
    AirflowException,
    EmptyOperator,
    Label,
    PythonOperator,
    TaskGroup,
    chain,
    chain_linear,
    setup,
    task,
    task_group,
    teardown,
)
from backbeat.operators.subdag import SubDagOperator


def empty(names, **options):
    return [EmptyOperator(task_id=name, **options) for name in names.split()]


def edges(dag):
    return {f"{task.task_id}>{child}" for task in dag.tasks for child in task.downstream_task_ids}


def test_shifts_work_in_both_directions_and_on_lists():
    with DAG("d") as dag:
        a, b, c, d, e = empty("a b c d e")
        a >> [b, c] >> d
        e << d

    assert edges(dag) == {"a>b", "a>c", "b>d", "c>d", "d>e"}


def test_a_task_joins_a_dag_by_an_edge_or_by_shifting_the_dag():
    dag = DAG("d")
    a, b = empty("a b")

    dag >> a >> b

    assert dag.task_ids == ["a", "b"]
    assert b.dag is dag


def test_a_dags_own_task_decorator_needs_no_open_block():
    dag = DAG("sales.daily")

    @dag.task
    def extract():
        pass

    @dag.task(task_id="store", is_teardown=True)
    def load(rows):
        pass

    load(extract())

    assert edges(dag) == {"extract>store"}
    assert (dag.safe_dag_id, dag.teardowns) == ("sales__dot__daily", [dag.get_task("store")])


def test_an_edge_between_two_dags_is_refused():
    with pytest.raises(AirflowException, match="is in DAG 'two'"):
        EmptyOperator(task_id="a", dag=DAG("one")) >> EmptyOperator(task_id="b", dag=DAG("two"))


def test_an_edge_to_a_task_function_that_was_not_called_says_so():
    with DAG("d"), pytest.raises(TypeError, match="Call it first"):
        EmptyOperator(task_id="a") >> task(print)


def test_chain_refuses_lists_that_it_cannot_pair():
    with DAG("d"), pytest.raises(AirflowException, match="lengths are 2 and 1"):
        chain(empty("a b"), empty("c"))


def test_labels_name_the_edges_that_pass_through_them():
    with DAG("d") as dag:
        a, b, c, d, e, f = empty("a b c d e f")
        a >> Label("out") >> [b, c]
        d << Label("back") << c
        chain(d, [Label("left"), Label("right")], [e, f])
        chain_linear([e], Label("across"), [f])

    assert dag.edge_labels == {
        ("a", "b"): "out",
        ("a", "c"): "out",
        ("c", "d"): "back",
        ("d", "e"): "left",
        ("d", "f"): "right",
        ("e", "f"): "across",
    }
    assert edges(dag) == {f"{above}>{below}" for above, below in dag.edge_labels}


def test_an_output_anywhere_in_a_templated_field_draws_an_edge():
    with DAG("d") as dag:
        a, b = empty("a b")
        PythonOperator(task_id="c", python_callable=print, op_kwargs={"deep": [{"x": a.output}, (b.output["key"],)]})

    assert edges(dag) == {"a>c", "b>c"}


def test_tasks_and_groups_share_one_namespace():
    with DAG("d"):
        TaskGroup("load")
        with pytest.raises(AirflowException, match="already has a task or group with the id 'load'"):
            EmptyOperator(task_id="load")


@pytest.mark.parametrize("task_id", ["", "two words", "a/b", "x" * 251])
def test_an_id_that_could_not_stand_in_a_url_is_refused(task_id):
    with DAG("d"), pytest.raises(AirflowException, match="letters, digits"):
        EmptyOperator(task_id=task_id)


def test_a_group_function_called_twice_inside_a_group_gets_a_suffix():
    @task_group
    def inner():
        empty("a")

    with DAG("d") as dag, TaskGroup("outer"):
        inner() >> inner()

    assert edges(dag) == {"outer.inner.a>outer.inner__1.a"}


def test_what_follows_a_group_does_not_wait_for_its_teardown():
    with DAG("d") as dag:
        with TaskGroup("g") as group:
            create, work, delete = empty("create work delete")
            create >> work >> delete.as_teardown(setups=create)
        group >> empty("next")

    assert dag.get_task("next").upstream_task_ids == {"g.work"}
    assert (create.is_setup, delete.trigger_rule) == (True, "all_done_setup_success")


def test_a_setup_block_puts_its_tasks_between_the_setup_and_the_teardown():
    @setup
    def create():
        pass

    @teardown(on_failure_fail_dagrun=True)
    def delete():
        pass

    with DAG("d") as dag, create() >> delete():
        chain(*empty("a b"))

    assert edges(dag) == {"create>delete", "create>a", "a>b", "b>delete"}
    assert dag.get_task("delete").on_failure_fail_dagrun


def test_nested_setup_blocks_open_and_close_in_order():
    with DAG("d") as dag:
        outer_up, outer_down, inner_up, inner_down = empty("outer_up outer_down inner_up inner_down")
        with outer_down.as_teardown(setups=outer_up), inner_down.as_teardown(setups=inner_up):
            empty("work")

    assert edges(dag) >= {"outer_up>inner_up", "inner_up>work", "work>inner_down", "inner_down>outer_down"}


def test_a_sub_dag_becomes_a_group_between_two_empty_tasks():
    with DAG("d.section") as section:
        chain(*empty("a b"))
    with DAG("d") as dag:
        first, last = empty("first last")
        first >> SubDagOperator(task_id="section", subdag=section, trigger_rule="all_done") >> last

    assert edges(dag) == {
        "first>section.subdag_start",
        "section.subdag_start>section.a",
        "section.a>section.b",
        "section.b>section.subdag_end",
        "section.subdag_start>section.subdag_end",
        "section.subdag_end>last",
    }
    assert dag.get_task("section.subdag_start").trigger_rule == "all_done"


def test_appending_to_one_task_s_callbacks_leaves_the_others_alone(load):
    [dag] = load("""
        from airflow.sdk import DAG, BaseOperator
        with DAG("etl", default_args={"on_failure_callback": [print]}):
            BaseOperator(task_id="first").on_failure_callback.append(repr)
            BaseOperator(task_id="second")
    """).values()

    assert [task.on_failure_callback for task in dag.tasks] == [[print, repr], [print]]


@pytest.mark.parametrize(("schedule", "normalized"), [("@daily", "0 0 * * *"), ("@once", None), (None, None)])
def test_a_preset_is_normalized_to_its_cron_expression(load, schedule, normalized):
    [dag] = load(f"""
        from datetime import datetime
        from airflow import DAG
        dag = DAG("etl", start_date=datetime(2024, 1, 1), schedule={schedule!r})
    """).values()

    assert dag.normalized_schedule_interval == normalized
