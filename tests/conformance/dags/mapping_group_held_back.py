"""A mapped group that is blocked expands only from the first task that may run, and one that waits expands whole."""
from datetime import datetime

from airflow.decorators import task, task_group
from airflow.models import DAG


@task
def give(value):
    return value


@task
def check(ok, after):
    assert ok


@task_group
def site(number):
    give.override(task_id="report", trigger_rule="all_done")(give.override(task_id="load")(give(number)))


with DAG("mapping_group_held_back", start_date=datetime(2024, 1, 1), schedule=None):
    numbers = give([1, 2])
    check.override(task_id="bad")(False, numbers) >> site.override(group_id="blocked").expand(number=numbers)
    check.override(task_id="good")(True, numbers) >> site.override(group_id="late").expand(number=numbers)
