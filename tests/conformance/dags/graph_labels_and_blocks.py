"""Labelled edges that cross a group's border, repeated groups, and setup blocks."""
from datetime import datetime

from airflow import DAG
from airflow.decorators import task_group
from airflow.operators.python import PythonOperator
from airflow.utils.edgemodifier import Label
from airflow.utils.task_group import TaskGroup


def node(name):
    return PythonOperator(task_id=name, python_callable=lambda task: sorted(task.upstream_task_ids))


def pair(group_id):
    with TaskGroup(group_id):
        first = node("first")
        return first, first >> Label("inside") >> node("second")


@task_group
def step():
    node("work")


with DAG("graph_labels_and_blocks", start_date=datetime(2024, 1, 1), schedule=None):
    pair("leaving")[0] >> Label("out") >> node("after_leaving")
    pair("output")[0].output >> Label("out") >> node("after_output")
    node("before_entering") >> Label("in") >> pair("entering")[1]
    pair("backwards")[1] << Label("in") << node("before_backwards")

    step()
    with TaskGroup("outer"):
        step()

    create, delete = node("create"), node("delete")
    with delete.as_teardown(setups=create):
        node("alone")
        node("opening") >> node("joined")
        inner_create, inner_delete = node("inner_create"), node("inner_delete")
        with inner_delete.as_teardown(setups=inner_create):
            node("inner_work")
