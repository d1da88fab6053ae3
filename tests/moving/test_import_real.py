"""`import-airflow` on databases that Airflow 2.11 and 3 made, in Postgres and in SQLite."""

import os
import subprocess
import sys
import textwrap
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from cryptography.fernet import Fernet

from tests.benchmarks.lab import ensure_venv
from tests.support.cluster import Cluster
from tests.support.programs import Program
from tests.support.wait import PATIENCE, until

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

DAGS = """
    import os
    from datetime import datetime

    from airflow.models import Variable
    from airflow.operators.empty import EmptyOperator
    {imports}

    last_day = int(os.environ.get("LAST_DAY", 3))
    with DAG("daily", schedule="@daily", catchup=True, start_date=datetime(2024, 1, 1),
             end_date=datetime(2024, 1, last_day)):
        EmptyOperator(task_id="load", depends_on_past=True)

    with DAG("mixed", schedule=None):
        @task
        def numbers():
            return [1, 2]

        @task
        def double(number):
            return 2 * number

        @task
        def report(values):
            assert os.environ.get("LAST_DAY"), "It fails on Airflow."
            return sum(values), Variable.get("region")

        report(double.expand(number=numbers())) >> EmptyOperator(task_id="after")
"""
IMPORTS = {2: "from airflow import DAG; from airflow.decorators import task", 3: "from airflow.sdk import DAG, task"}


class Airflow:
    def __init__(self, version, home, url):
        self.version, self.home, self.url = version, home, url
        self.source = textwrap.dedent(DAGS).format(imports=IMPORTS[version])
        self.key = Fernet.generate_key().decode()
        self.program = ensure_venv(f"airflow{version}") / "bin/airflow"
        self.env = {
            "PATH": f"{self.program.parent}:{os.environ['PATH']}",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__FERNET_KEY": self.key,
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "1",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url,
        }

    def __call__(self, *arguments, check=True):
        done = subprocess.run([self.program, *arguments], env=self.env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr

    def make_history(self):
        if self.version == 2:
            # Airflow 2.11 cannot encrypt with the newer release in its lock file.
            self.env["PYTHONPATH"] = str(self.home / "packages")
            target = ["--python", self.program.with_name("python"), "--target", self.env["PYTHONPATH"]]
            subprocess.run(
                [sys.executable, "-m", "uv", "-q", "pip", "install", *target, "--no-deps", "cryptography==45.0.7"],
                check=True,
            )
        (self.home / "dags").mkdir(parents=True)
        (self.home / "dags/both.py").write_text(self.source)
        self("db", "migrate")
        self("dags", "reserialize")
        self("variables", "set", "region", "Zürich")
        self("connections", "add", "dw", "--conn-uri", "postgres://me:s%40cret@db.invalid:5433/sales?sslmode=require")
        self("pools", "set", "heavy", "3", "Heavy work")
        self("dags", "test", "mixed", "2024-02-01", "--conf", '{"size": 7}', check=False)
        self("dags", "unpause", "daily")
        with Program([self.program, "scheduler", "--skip-serve-logs"], self.env, self.home / "scheduler.log"):
            until(lambda: self.count("dag_run WHERE dag_id = 'daily' AND state = 'success'") == 3, 4 * PATIENCE)
        self("dags", "trigger", "mixed", "--run-id", "waiting")

    def count(self, rows):
        with sa.create_engine(self.url, poolclass=sa.NullPool).connect() as connection:
            return connection.scalar(sa.text(f"SELECT count(*) FROM {rows}"))


def postgres_database(cluster):
    url = sa.make_url(cluster.servers.database_url).set(drivername="postgresql+psycopg2")
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.execute(sa.text("CREATE DATABASE airflow"))
    return url.set(database="airflow").render_as_string(hide_password=False)


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


@pytest.mark.parametrize(("version", "kind"), [(2, "postgres"), (3, "postgres"), (2, "sqlite"), (3, "sqlite")])
def test_a_team_switches_over_and_carries_on(version, kind, tmp_path):
    with Cluster(tmp_path / "backbeat", env={"LAST_DAY": 5}) as cluster:
        client = cluster.client
        url = postgres_database(cluster) if kind == "postgres" else f"sqlite:///{tmp_path}/airflow/airflow.db"
        airflow = Airflow(version, tmp_path / "airflow", url)
        airflow.make_history()
        cluster.add(airflow.source, unpause=False)

        said = cluster.cli("import-airflow", url, "--fernet-key", airflow.key).stdout
        assert f"from Airflow {version}: 1 Variable, 1 Connection, 2 pools, 4 runs, 8 task states." in said
        assert "1 unfinished run: mixed waiting" in said
        assert ("The conf of 1 run" in said) == (version == 2)
        assert "Warning" not in said

        warehouse = client.vault.connection("dw")
        assert (warehouse.password, warehouse.port, warehouse.extra) == ("s@cret", 5433, '{"sslmode": "require"}')
        assert {pool.name: pool.slots for pool in client.pools()} == {"default_pool": 128, "heavy": 3}
        assert {dag.dag_id: dag.is_paused for dag in client.dags()} == {"daily": False, "mixed": True}

        # Catch-up adds only the new dates, and the first of them depends on an imported run.
        until(lambda: [run.state for run in client.runs("daily")] == ["success"] * 5)
        runs = client.runs("daily")
        assert [run.logical_date for run in runs] == list(map(day, range(1, 6)))
        assert [bool(run.tasks()[0].hostname) for run in runs] == [False, False, False, True, True]

        [failed] = client.runs("mixed")
        assert (failed.state, failed.record.conf) == ("failed", {"size": 7} if version == 3 else {})
        assert [(task.task_id, task.map_index, task.state) for task in failed.tasks()] == [
            ("numbers", -1, "success"),
            ("double", 0, "success"),
            ("double", 1, "success"),
            ("report", -1, "failed"),
            ("after", -1, "upstream_failed"),
        ]
        client.unpause("mixed")
        client.clear("mixed", run_id=failed.run_id)
        assert failed.wait(PATIENCE).state == "success"
        assert list(failed.xcoms("report")["return_value"]) == [6, "Zürich"]
        assert {task.try_number for task in failed.tasks() if task.task_id != "after"} == {2}

        again = cluster.cli("import-airflow", url, "--fernet-key", airflow.key).stdout
        assert "nothing new" in again
        assert client.run("mixed", failed.run_id).state == "success"
