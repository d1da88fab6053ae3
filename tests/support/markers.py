"""Two DAGs, of which one has a marker that carries a clear into the other."""

from tests.support.wait import PATIENCE

_SOURCE = """
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator
    from airflow.sensors.external_task import ExternalTaskMarker

    with DAG("{dag_id}", schedule=None):
        ExternalTaskMarker(task_id="marker", external_dag_id="{dag_id}_other", external_task_id="target")

    with DAG("{dag_id}_other", schedule=None):
        EmptyOperator(task_id="above") >> EmptyOperator(task_id="target") >> EmptyOperator(task_id="below")
"""


def marked_runs(cluster, dag_id):
    """A finished run of each, for the same date: "here" has the marker, and "there" its target."""
    dag_ids = sorted(cluster.add(_SOURCE.format(dag_id=dag_id)))
    return [
        cluster.client.trigger(each, logical_date="2024-01-15", run_id=run_id).wait(PATIENCE)
        for each, run_id in zip(dag_ids, ("here", "there"), strict=True)
    ]


def try_numbers(run):
    """Once it has ended."""
    return {task.task_id: task.try_number for task in run.wait(PATIENCE).tasks()}
