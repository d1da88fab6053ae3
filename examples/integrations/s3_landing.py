"""Make a bucket, wait for a day's file to land in it, and count its lines.

backbeat providers install amazon
export AIRFLOW_CONN_LAKE=aws://KEY_ID:SECRET@?region_name=us-east-1
"""

from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.operators.s3 import S3CreateBucketOperator
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor

BUCKET = "backbeat-landing"
KEY = "orders/{{ ds }}.csv"

with DAG(
    "s3_landing",
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    catchup=False,
    default_args={"aws_conn_id": "lake"},
):
    create = S3CreateBucketOperator(task_id="create", bucket_name=BUCKET)
    wait = S3KeySensor(task_id="wait", bucket_name=BUCKET, bucket_key=KEY, mode="reschedule", poke_interval=1)

    @task
    def count_lines(key):
        return len(S3Hook("lake").read_key(key, BUCKET).splitlines())

    create >> wait >> count_lines(KEY)
