"""Filled databases, one for each released schema, as the release of that schema wrote them.

`python -m tests.store.snapshot` writes the present schema's. Once that is released, its file never changes: it is what
users' databases hold, and every later release must pass `read_back` on it.
"""

import re
import socket
import subprocess
import tempfile
from pathlib import Path

from backbeat.embedded.postgres import client_program
from backbeat.rules.records import ConnectionRecord
from backbeat.store import migrate
from tests.support.cluster import Cluster
from tests.support.databases import query
from tests.support.wait import PATIENCE, until

FOLDER = Path(__file__).with_name("snapshots")
KEY = "the key of every snapshot"
PATHS = ["north/Łódź", "north/Oslo"]

ORDERS = """
from datetime import datetime
from backbeat import Asset, Variable, dag, task

@dag(schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 1, 23), catchup=True)
def orders():
    @task(pool="warehouse")
    def extract(shop):
        print(f"Reading {shop}")
        return f"{Variable.get('region')}/{shop}"

    @task(outlets=[Asset("s3://lake/orders")])
    def load(paths, dag_run=None):
        assert not dag_run.conf.get("fail")
        return list(paths)

    load(extract.expand(shop=["Łódź", "Oslo"]))

orders()
"""


def load(revision, url):
    """Make an empty database one of that revision's, filled."""
    migrate.migrate(url, up_to=revision)
    query(url, f"TRUNCATE pool;{(FOLDER / f'{revision}.sql').read_text(encoding='utf-8')}")


def read_back(client):
    """All that `fill` put in is there. It starts no run."""
    assert client.vault.variable("region").value == "north"
    assert client.vault.connection("shop").password == "sesame"
    assert {pool.name: pool.slots for pool in client.pools()} == {"default_pool": -1, "warehouse": 3}
    assert [(user.username, user.role) for user in client.accounts.users()] == [("viewer", "Viewer")]
    assert [event.source_task_id for event in client.overview.asset_events("", 10)] == ["load"]
    assert client.dag("orders").is_paused
    assert list(client.coming_runs("orders")) == []

    scheduled, failed, waiting = client.runs("orders")
    assert (scheduled.state, failed.state, waiting.state) == ("success", "failed", "queued")
    assert scheduled.data_interval_end.isoformat() == "2024-01-02T00:00:00+00:00"
    assert scheduled.xcoms("load") == {"return_value": PATHS}
    assert "Reading Łódź" in scheduled.log("extract", map_index=0)
    assert failed.conf == {"fail": True}
    assert [task.state for task in failed.tasks()] == ["success", "success", "failed"]
    assert [each.state for each in failed.tries("load")] == ["failed"]


def go_on(client):
    """The run that was waiting succeeds, and a new one gets a key that no old one has."""
    client.unpause("orders")
    for run in (client.run("orders", "waiting"), client.trigger("orders", logical_date="2024-01-01T18:00")):
        assert run.wait(PATIENCE).xcoms("load") == {"return_value": PATHS}


def fill(cluster):
    client = cluster.client
    client.set_variable("region", "north")
    client.set_connection(ConnectionRecord(conn_id="shop", conn_type="http", password="sesame"))
    client.set_pool("warehouse", 3)
    cluster.cli("users", "create", "--username", "viewer", "--role", "Viewer", "--use-random-password")
    cluster.add(ORDERS, "orders.py")
    until(lambda: client.runs("orders"))
    client.trigger("orders", {"fail": True}, logical_date="2024-01-01T06:00")
    client.wait(client.runs("orders"), timeout=PATIENCE)
    client.pause("orders")
    client.trigger("orders", run_id="waiting", logical_date="2024-01-01T12:00")


def _as_sql(url):
    left_out = [f"--exclude-table={table}" for table in ("service", migrate.VERSION_TABLE)]
    command = [client_program("pg_dump"), url, "--data-only", "--column-inserts", *left_out]
    dump = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    statements = re.findall(r"^(?:INSERT|SELECT pg_catalog.setval).*?\);\n", dump, re.MULTILINE | re.DOTALL)
    return "".join(statements).replace(f"'{socket.gethostname()}'", "'worker'")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home), env={"BACKBEAT_SECRET_KEY": KEY}) as cluster:
        fill(cluster)
        read_back(cluster.client)
        (FOLDER / f"{migrate.REVISIONS[-1]}.sql").write_text(_as_sql(cluster.servers.database_url), encoding="utf-8")
