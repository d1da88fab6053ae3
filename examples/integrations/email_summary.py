"""Mail a day's figure.

backbeat providers install smtp
export AIRFLOW_CONN_MAIL=smtp://USER:PASSWORD@HOST:587?disable_ssl=true
"""

from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.providers.smtp.operators.smtp import EmailOperator

with DAG("email_summary", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False):

    @task
    def count_orders():
        return 42

    count_orders() >> EmailOperator(
        task_id="send",
        conn_id="mail",
        from_email="backbeat@example.com",
        to="sales@example.com",
        subject="Orders on {{ ds }}",
        html_content="<p>{{ ti.xcom_pull('count_orders') }} orders.</p>",
    )
