"""`backbeat assets`."""

from tests.support.wait import until

SOURCE = """
from airflow.sdk import DAG, Asset, task

orders = Asset(name="cli_orders", uri="s3://cli/orders")

with DAG("cli_producer"):
    task(lambda: None, task_id="write", outlets=[orders])()

with DAG("cli_consumer", schedule=[orders]):
    task(lambda: None, task_id="read")()
"""


def test_materializing_or_emitting_starts_the_dags_that_wait_for_an_asset(cluster, cli):
    cluster.add(SOURCE)
    row = {"name": "cli_orders", "uri": "s3://cli/orders", "producers": ["cli_producer"], "consumers": ["cli_consumer"]}
    assert row in cli.rows("assets list")

    cli("assets materialize --uri s3://cli/orders")
    until(lambda: len(cluster.client.runs("cli_consumer")) == 1)
    cli("assets emit --name cli_orders --extra", '{"rows": 1}')
    until(lambda: len(cluster.client.runs("cli_consumer")) == 2)

    emitted, written = cli.rows("assets events --name cli_orders")
    assert (emitted["extra"], written["source_dag_id"]) == ({"rows": 1}, "cli_producer")
    assert cli.rows("assets details --name cli_orders") == [row | {"updated_at": emitted["timestamp"]}]
    assert "Did you mean 'cli_orders'?" in cli.refusal("assets details --name cli_order")
