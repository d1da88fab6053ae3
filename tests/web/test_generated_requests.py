"""Schemathesis makes requests, good and bad, from our own OpenAPI description."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.cluster import Cluster
from tests.support.network import fetch
from tests.support.web import Web

SCHEMATHESIS = "schemathesis==4.32.5"

# The first would try to reach made-up hosts, and the second waits for as long as it is told to.
LEFT_OUT = "test_connection|wait_dag_run_until_finished"
DELETIONS = "delete_dag|delete_dag_run"

SOURCE = """
    from datetime import datetime
    from backbeat import DAG, Asset, task

    with DAG("etl", schedule="0 0 1 1 *", start_date=datetime(2024, 1, 1)):
        task(lambda: [1], task_id="load", outlets=[Asset("table")])()
"""

# Without real ids, nearly every request would end at a 404.
CONFIG = """
[parameters]
"path.dag_id" = "etl"
"path.dag_run_id" = "run"
"path.task_id" = "load"
"""


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    """Installed apart, since its pytest plugin would slow the start of every other test."""
    target = tmp_path_factory.mktemp("schemathesis")
    # Another release of Hypothesis would make other requests from the same seed.
    packages = [SCHEMATHESIS, f"hypothesis=={version('hypothesis')}"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", target, *packages], check=True)
    return target


@pytest.mark.full
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("config", [CONFIG, ""], ids=["real ids", "any ids"])
def test_no_request_gets_a_500_or_an_answer_of_another_shape(tool, tmp_path, config):
    (tmp_path / "schemathesis.toml").write_text(config)
    with Cluster(tmp_path / "home") as cluster:
        cluster.run(SOURCE, run_id="run")
        web = Web(cluster)
        # The first request loads the API, which on a busy machine takes longer than Schemathesis waits.
        assert fetch(web.port, "/openapi.json").status == 200
        result = subprocess.run(
            [
                *(sys.executable, tool / "bin/schemathesis", "run", f"{web.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {web.tokens['Admin']}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "fuzzing", "--max-examples", "15", "--seed", "1"),
                *("--exclude-operation-id-regex", f"^({LEFT_OUT}|{DELETIONS})$" if config else f"^({LEFT_OUT})$"),
            ],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tool), "NO_PROXY": "127.0.0.1"},
        )
        assert result.returncode == 0
        assert "Traceback" not in web.program.log
