"""`backbeat providers install`, each time into a new environment."""

import json
import os
import subprocess

import pytest

from backbeat.providers import catalog
from backbeat_scheduler.watcher import LONGEST_ROUTINE_SECONDS
from tests.providers import public_names
from tests.providers.conftest import ClusterIn, succeed
from tests.providers.examples import succeeded
from tests.support.wait import until

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

ON_SQLITE = """
    from airflow import DAG
    from airflow.providers.sqlite.operators.sqlite import SqliteOperator

    with DAG("late", schedule=None, is_paused_upon_creation=False):
        SqliteOperator(task_id="select", sqlite_conn_id="memory", sql="SELECT 1")
"""


@pytest.fixture
def install(uv):
    def run(folder, *names):
        env = os.environ | {"PATH": f"{uv.parent}{os.pathsep}{os.environ['PATH']}"}
        command = [folder / "backbeat", "providers", "install", *names]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def packages(uv):
    def listed(folder):
        rows = json.loads(succeed(uv, "pip", "list", "--python", folder / "python", "--format=json"))
        return {row["name"]: row["version"] for row in rows}

    return listed


def test_pip_installs_a_provider_that_running_services_then_use(new_environment, install, packages, tmp_path):
    folder = new_environment(tmp_path / "venv", "pip")
    before = packages(folder)
    with ClusterIn(folder, tmp_path / "home") as cluster:
        cluster.cli("connections", "add", "memory", "--conn-uri", f"sqlite://{tmp_path}/local.db")
        cluster.write(ON_SQLITE)
        [problem] = until(cluster.client.import_errors)
        assert "`backbeat providers install sqlite`" in problem.error

        done = install(folder, "sqlite")

        assert (done.returncode, done.stdout) == (0, "Installed sqlite.\n"), done.stderr
        # Only a routine parse finds it, and those come more rarely after a slow one.
        until(cluster.client.dags, timeout=LONGEST_ROUTINE_SECONDS)
        succeeded(cluster.client.trigger("late"))

    after = packages(folder)
    assert before.items() <= after.items()
    assert {name: version for name, version in after.items() if name.startswith("apache-airflow")} == {
        catalog.PACKAGE_PREFIX + name: catalog.tested_versions()[name]
        for name in ("sqlite", "common-sql", "common-compat")
    }


def test_untested_providers_install_with_a_note_and_import(new_environment, install, python_in, tmp_path):
    folder = new_environment(tmp_path / "venv")
    done = install(folder, "microsoft.mssql", "microsoft-azure")
    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stderr.splitlines() if "is untested" in line] == [
        "microsoft-azure",
        "microsoft-mssql",
    ]
    assert python_in(folder, public_names.importing(public_names.OTHER)) == ""


def test_a_version_that_cannot_be_had_changes_nothing(new_environment, install, packages, tmp_path):
    folder = new_environment(tmp_path / "venv")
    before = packages(folder)
    done = install(folder, "sqlite", "http<0")
    assert done.returncode == 1
    assert "Error: Could not fetch sqlite, http" in done.stderr
    assert packages(folder) == before


def test_an_airflow_in_the_same_environment_keeps_working(new_environment, install, packages, python_in, tmp_path):
    folder = new_environment(tmp_path / "venv", "apache-airflow-core>=3")
    before = packages(folder)

    done = install(folder, "http")

    assert done.returncode == 0, done.stderr
    assert before.items() <= packages(folder).items()
    probe = "from airflow.providers.http.operators.http import HttpOperator as H; print(H.__mro__[1].__module__)"
    assert python_in(folder, probe) == "backbeat.authoring.operator"
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}
    assert succeed(folder / "python", "-c", probe, env=env).endswith("airflow.sdk.bases.operator")
