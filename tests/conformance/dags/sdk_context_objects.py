"""Airflow 3's context merges like a dict, its constants render by name, and callbacks and tags can be added to."""

import uuid
from datetime import datetime

from airflow.sdk import DAG, Asset, get_current_context, task

orders = Asset("sdk_context_objects_orders")


def note(key):
    return lambda context: context["ti"].xcom_push(key, True)


with DAG("sdk_context_objects", start_date=datetime(2024, 1, 1), schedule=None) as dag:
    dag.tags.add("daily")

    @task
    def as_dict():
        context = get_current_context()
        copies = [dict(context), {**context}, context.copy(), context | {"a": 1}, {"a": 1} | context]
        return [each["ds"] for each in copies]

    @task
    def instance(ti=None, dag=None):
        return [isinstance(ti.id, uuid.UUID), ti.is_mapped, sorted(dag.tags)]

    @task
    def echo(value):
        return value

    @task(outlets=[orders])
    def emit():
        return "emitted"

    @task(inlets=[orders])
    def source(inlet_events=None):
        emitter = inlet_events[orders][-1].source_task_instance
        return [emitter.task_id, emitter.xcom_pull()]

    @task
    def indexes(ti=None):
        return [
            ti.xcom_pull("letters", map_indexes=None, default="none"),
            ti.xcom_pull(["letters", "emit"], map_indexes=None),
            ti.xcom_pull("letters", map_indexes=[]),
            ti.xcom_pull("letters"),
        ]

    as_dict()
    instance()
    echo.override(task_id="constants")("{{ dag_run.run_type }} {{ dag_run.run_type.value }} {{ task.trigger_rule }}")
    [echo.override(task_id="letters").expand(value=["a", "b"]), emit() >> source()] >> indexes()
    for given in (None, note("given")):
        echo.override(on_success_callback=given)(1).operator.on_success_callback.append(note("added"))
