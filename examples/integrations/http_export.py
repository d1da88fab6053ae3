"""Ask a service for a day's export, and wait until it is done.

backbeat providers install http
export AIRFLOW_CONN_REPORTS=http://HOST:PORT
"""

import json
from datetime import datetime

from airflow import DAG
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.http.sensors.http import HttpSensor

with DAG("http_export", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False):
    request = HttpOperator(
        task_id="request",
        http_conn_id="reports",
        endpoint="exports",
        data=json.dumps({"day": "{{ ds }}"}),
        headers={"Content-Type": "application/json"},
        response_filter=lambda response: response.json()["id"],
    )
    wait = HttpSensor(
        task_id="wait",
        http_conn_id="reports",
        endpoint="exports/{{ ti.xcom_pull('request') }}",
        response_check=lambda response: response.json()["state"] == "done",
        poke_interval=1,
        timeout=600,
    )
    request >> wait
