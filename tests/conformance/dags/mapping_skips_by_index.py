"""An instance of a mapped short circuit or branch skips the same index of a mapped child, in no group."""
from datetime import datetime

from airflow.decorators import task
from airflow.models import DAG


@task.short_circuit
def worthwhile(size):
    return size


@task.branch
def route(size):
    return "large" if size > 1 else "small"


@task
def load(size):
    return size * 10


with DAG("mapping_skips_by_index", start_date=datetime(2024, 1, 1), schedule=None):
    load.expand(size=worthwhile.expand(size=[1, 0, 2, 0]))
    sizes = load.override(task_id="source").expand(size=[0, 1, 0])
    route.expand(size=sizes) >> [load.override(task_id=name).expand(size=sizes) for name in ("small", "large")]
