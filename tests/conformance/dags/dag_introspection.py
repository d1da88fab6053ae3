"""What a task can find out about its DAG, parts of it, and its runs."""

from datetime import datetime

from airflow import DAG
from airflow.configuration import AIRFLOW_HOME
from airflow.decorators import task
from airflow.models import Connection
from airflow.operators.python import PythonOperator
from airflow.utils.task_group import TaskGroup


def step(task_id):
    return PythonOperator(task_id=task_id, python_callable=lambda: None)


with DAG("dag_introspection", start_date=datetime(2024, 1, 1), schedule=None):
    create = step("create")
    with TaskGroup("load") as load:
        step("orders") >> step("totals")
    step("start") >> create >> load >> step("delete").as_teardown(setups=create)

    @task
    def parts(dag=None):
        alone = dag.partial_subset(["load.totals"], include_upstream=False)
        return {
            "above": sorted(dag.partial_subset("orders").task_ids),
            "below": sorted(dag.partial_subset("^load.o", include_downstream=True, include_upstream=False).task_ids),
            "alone": sorted(alone.task_ids),
            "edges": [sorted(each.get_task("load.totals").upstream_task_ids) for each in (alone, dag)],
            "group": list(alone.task_group.children["load"].children),
        }

    @task
    def history(dag=None, logical_date=None):
        part = dag.partial_subset("^start$")
        return {
            "active": dag.get_num_active_runs(),
            "between": len(dag.get_dagruns_between(logical_date, logical_date)),
            "instances": len(dag.get_task_instances(logical_date)),
            "would_clear": [ti.task_id for ti in part.clear(start_date=logical_date, dry_run=True)],
        }

    @task
    def names(dag=None, ti=None):
        extra = Connection(conn_id="api", conn_type="http", extra='{"a": "[1]", "b": "text"}')
        return {
            "dag": [dag.is_subdag, load.dag_id],
            "ti": [ti.key.primary[1], ti.executor_config],
            "extra": extra.get_extra_dejson(nested=True),
            "home": bool(AIRFLOW_HOME),
        }

    parts()
    history()
    names()
