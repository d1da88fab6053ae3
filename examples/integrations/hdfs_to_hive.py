"""Wait for a file in HDFS, and hand its name to the task that loads it into Hive.

backbeat providers install apache-hdfs apache-hive
export AIRFLOW_CONN_CLUSTER=webhdfs://USER@NAMENODE:9870
export AIRFLOW_CONN_HIVE='hive-cli://HOST:10000/default?use_beeline=true'
"""

import re
from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.providers.apache.hdfs.hooks.webhdfs import WebHDFSHook
from airflow.providers.apache.hdfs.sensors.web_hdfs import WebHdfsSensor
from airflow.providers.apache.hive.operators.hive import HiveOperator
from airflow.sensors.base import PokeReturnValue

INBOX = "/inbox"

with DAG("hdfs_to_hive", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False):
    inbox_exists = WebHdfsSensor(task_id="inbox_exists", webhdfs_conn_id="cluster", filepath=INBOX, poke_interval=1)

    @task.sensor(poke_interval=1, timeout=3600)
    def new_file():
        # The name goes into a statement, so only plain ones are taken.
        names = [name for name in WebHDFSHook("cluster").get_conn().list(INBOX) if re.fullmatch(r"[\w-]+\.csv", name)]
        return PokeReturnValue(is_done=bool(names), xcom_value=min(names, default=None))

    load = HiveOperator(
        task_id="load",
        hive_cli_conn_id="hive",
        # The folder is no param, as the conf of a triggered run could then put anything into the statement.
        hql="LOAD DATA INPATH '" + INBOX + "/{{ ti.xcom_pull('new_file') }}' INTO TABLE orders",
    )
    inbox_exists >> new_file() >> load
