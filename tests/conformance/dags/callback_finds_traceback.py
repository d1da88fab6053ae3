"""A failure callback runs while the task's error is being handled."""

import traceback
from datetime import datetime

from airflow import DAG
from airflow.decorators import task


def keep_last_line(context):
    context["ti"].xcom_push("last_line", traceback.format_exc().splitlines()[-1])


with DAG("callback_finds_traceback", start_date=datetime(2024, 1, 1), schedule=None):

    @task(on_failure_callback=keep_last_line)
    def load():
        raise ValueError("no rows")

    load()
