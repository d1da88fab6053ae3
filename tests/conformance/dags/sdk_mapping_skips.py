"""A short circuit that closes on the empty list that others are mapped over, and one that is mapped itself."""
from datetime import datetime

from airflow.sdk import DAG, task


@task.short_circuit
def found(value):
    return value


@task
def load(name):
    return name


@task
def total(counts):
    return sum(counts)


with DAG("sdk_mapping_skips", start_date=datetime(2024, 1, 1)):
    load.expand(name=found.override(task_id="no_files")([]))
    total(found.expand(value=[3, 0]))
