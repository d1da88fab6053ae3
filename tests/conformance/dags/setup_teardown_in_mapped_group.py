"""In a mapped group, work and teardown depend only on the setup of their own index."""
from datetime import datetime

from airflow.decorators import task, task_group
from airflow.exceptions import AirflowSkipException
from airflow.models import DAG


@task
def create(ending):
    if ending == "skip":
        raise AirflowSkipException
    assert ending == "succeed"


@task
def step():
    pass


@task_group
def site(ending):
    created = create(ending)
    load, check, delete = (step.override(task_id=name)() for name in ("load", "check", "delete"))
    created >> load >> check >> delete.as_teardown(setups=created)


with DAG("setup_teardown_in_mapped_group", start_date=datetime(2024, 1, 1), schedule=None):
    site.expand(ending=["succeed", "fail", "skip"])
