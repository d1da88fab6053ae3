"""A file written for Airflow, which runs as it is: a full refresh on Sundays and a partial one on other days.

backbeat dags test example_branching 2024-01-07
"""

from datetime import datetime

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import BranchPythonOperator

SUNDAY = 7


def choose_refresh(logical_date):
    return "full_refresh" if logical_date.isoweekday() == SUNDAY else "partial_refresh"


with DAG(
    "example_branching",
    schedule="0 6 * * *",
    start_date=datetime(2024, 1, 1),
    catchup=False,
    description="Takes one of two paths, by the day of the week",
    tags=["example"],
):
    choose = BranchPythonOperator(task_id="choose", python_callable=choose_refresh)
    full = BashOperator(task_id="full_refresh", bash_command="echo Refreshing everything up to {{ ds }}")
    partial = BashOperator(task_id="partial_refresh", bash_command="echo Refreshing {{ ds }}")
    done = EmptyOperator(task_id="done", trigger_rule="none_failed_min_one_success")

    choose >> [full, partial] >> done
