"""An operator with a `logger` of its own, and operators that are run by hand."""

import logging
from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.models import BaseOperator
from airflow.operators.bash import BashOperator
from airflow.sensors.python import PythonSensor


class Talker(BaseOperator):
    def execute(self, context):
        self.logger = logging.getLogger("talker")
        self.log.info("Both loggers work.")
        return self.logger.name


with DAG("operators_by_hand", start_date=datetime(2024, 1, 1), schedule=None):
    Talker(task_id="own_logger")

    @task
    def bash_by_hand():
        return BashOperator(task_id="inner", bash_command="echo inner").execute({})

    @task
    def sensor_by_hand():
        PythonSensor(task_id="inner", python_callable=lambda: True).execute({})

    bash_by_hand()
    sensor_by_hand()
