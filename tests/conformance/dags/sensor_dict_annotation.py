"""A dict annotation on a sensor's function does not turn on `multiple_outputs`."""

from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.sensors.base import PokeReturnValue

with DAG("sensor_dict_annotation", start_date=datetime(2024, 1, 1), schedule=None):

    @task.sensor
    def found(value) -> dict:
        return PokeReturnValue(True, value)

    found({"rows": 1})
    found([1])
