"""A task for each table that a Variable lists. Changing the Variable changes the DAG.

backbeat variables set tables '["orders", "customers"]'
"""

from datetime import datetime

from airflow import DAG
from airflow.models import Variable
from airflow.operators.python import PythonOperator


def refresh(table, ds):
    return f"{table} refreshed for {ds}"


with DAG("tables_from_variable", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False):
    for table in Variable.get("tables", default_var=[], deserialize_json=True):
        PythonOperator(task_id=f"refresh_{table}", python_callable=refresh, op_kwargs={"table": table})
