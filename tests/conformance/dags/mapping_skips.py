"""An instance of a mapped branch or short circuit skips only its mapped children, at its own index."""
from datetime import datetime

from airflow.decorators import task, task_group
from airflow.models import DAG


@task
def echo(value=None):
    return value


@task.short_circuit
def has_rows(rows):
    return rows


@task.branch
def choose(side):
    return side


@task
def total(counts):
    return sum(counts)


@task_group
def table(rows):
    loaded = echo.override(task_id="load")(rows)
    has_rows(rows) >> loaded >> echo.override(task_id="tidy", trigger_rule="all_done")("tidied")
    return loaded


with DAG("mapping_skips", start_date=datetime(2024, 1, 1), schedule=None):
    total.override(task_id="after_group", trigger_rule="none_failed")(table.expand(rows=[3, 0, 4]))
    total.override(task_id="after_task")(has_rows.expand(rows=[3, 0]))
    choose.expand(side=["left", "right"]) >> [echo.override(task_id=side)(side) for side in ("left", "right")]
