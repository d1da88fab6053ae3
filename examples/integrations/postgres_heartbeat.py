"""Write each run's date into Postgres, and count the rows.

backbeat providers install postgres
export AIRFLOW_CONN_WAREHOUSE=postgres://USER:PASSWORD@HOST:5432/DATABASE
"""

from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

with DAG("postgres_heartbeat", schedule="@hourly", start_date=datetime(2024, 1, 1), catchup=False):
    create = SQLExecuteQueryOperator(
        task_id="create",
        conn_id="warehouse",
        sql="CREATE TABLE IF NOT EXISTS heartbeat (run_at timestamptz PRIMARY KEY)",
    )
    insert = SQLExecuteQueryOperator(
        task_id="insert",
        conn_id="warehouse",
        sql="INSERT INTO heartbeat VALUES ('{{ ts }}') ON CONFLICT DO NOTHING",
    )

    @task
    def count():
        return PostgresHook("warehouse").get_first("SELECT count(*) FROM heartbeat")[0]

    create >> insert >> count()
