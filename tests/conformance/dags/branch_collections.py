"""Branches that return other collections, a short circuit above a teardown, and hooks that raise."""
from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.exceptions import AirflowSkipException
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator


def fail(*_):
    raise RuntimeError("the hook is broken")


def skip(*_):
    raise AirflowSkipException("not today")


with DAG("branch_collections", start_date=datetime(2024, 1, 1), schedule=None):
    for name, answer in {"tuple": ("tuple_a",), "all": ["all_a", "all_b"], "number": 3, "blank": ""}.items():
        branch = BranchPythonOperator(task_id=name, python_callable=lambda answer=answer: answer, do_xcom_push=name != "tuple")
        branch >> [EmptyOperator(task_id=f"{name}_{letter}") for letter in "ab"]

    create = PythonOperator(task_id="create", python_callable=lambda: "created")
    delete = PythonOperator(task_id="delete", python_callable=lambda: "deleted")
    closed = ShortCircuitOperator(task_id="closed", python_callable=lambda: [])
    create >> closed >> EmptyOperator(task_id="work") >> delete.as_teardown(setups=create)

    PythonOperator(task_id="pre_skips", python_callable=lambda: 1, pre_execute=skip)
    PythonOperator(task_id="post_fails", python_callable=lambda: 1, post_execute=fail)
    PythonOperator(task_id="callback_fails", python_callable=lambda: 1, on_execute_callback=fail)

    @task
    def takes_params(params):
        return params

    takes_params.override(task_id="by_position")("mine")
    takes_params.override(task_id="by_keyword")(params="mine")

    @task(multiple_outputs=True)
    def outputs(value):
        return value

    outputs.override(task_id="outputs_list")([1])
    outputs.override(task_id="outputs_none")(None)
    outputs.override(task_id="outputs_with_none")({"a": None})
