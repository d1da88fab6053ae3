"""The services' own logs."""

import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

from backbeat.errors import UnavailableError
from backbeat.installation.outages import Outage
from tests.support import programs
from tests.support.cluster import Cluster
from tests.support.network import free_port
from tests.support.web import Web

CARELESS = """
import argparse, logging, os, warnings
from backbeat.installation.service import run_program

def main(_):
    logging.getLogger("library").warning("two\\nlines \\udcff", extra={"data": "attached"})
    warnings.warn("deprecated")
    raise ValueError(os.environ["BACKBEAT_DATABASE_URL"])

run_program(argparse.ArgumentParser(prog="backbeat careless"), main)
"""


def careless_log(home, log_format):
    url = "postgresql://user:hunter2@127.0.0.1/db"
    env = programs.environment(home, BACKBEAT_LOG_FORMAT=log_format, BACKBEAT_DATABASE_URL=url)
    result = subprocess.run([sys.executable, "-c", CARELESS], env=env, capture_output=True, text=True)
    assert result.returncode == 1
    assert "hunter2" not in result.stderr
    assert "attached" not in result.stderr
    return result.stderr


def test_warnings_and_crashes_are_json_lines_too_and_hold_no_secret(tmp_path):
    logged, warned, crashed = map(json.loads, careless_log(tmp_path, "json").splitlines())

    assert list(logged) == ["time", "level", "service", "host", "pid", "logger", "message"]
    assert (logged["level"], logged["service"], logged["message"]) == ("WARNING", "careless", "two\nlines \udcff")
    assert datetime.fromisoformat(logged["time"]).tzinfo
    assert "deprecated" in warned["message"]
    assert crashed["exception"].endswith("ValueError: ***")


def test_text_holds_no_secret_either(tmp_path):
    assert careless_log(tmp_path, "text").endswith("ValueError: ***\n")


def test_an_outage_is_not_called_over_by_a_thread_that_never_met_it(caplog):
    caplog.set_level("INFO", "backbeat")
    outage = Outage()

    with outage.tolerated():
        raise UnavailableError("Postgres is away.")
    with ThreadPoolExecutor() as pool:
        pool.submit(outage.outlast, lambda: None).result()
    assert caplog.messages == ["Postgres is away. Still trying."]

    for _ in range(2):
        outage.outlast(lambda: None)
    assert caplog.messages[1:] == ["The connection is back."]


@pytest.mark.full
def test_a_web_server_that_is_stopped_amid_a_long_request_breaks_it_off_with_no_traceback(tmp_path):
    with Cluster(tmp_path, workers=0) as cluster:
        cluster.add("from backbeat import DAG, task\nwith DAG('x'): task(lambda: 1, task_id='a')()")
        cluster.client.trigger("x", run_id="run")
        web = Web(cluster)
        with web.http("Viewer") as http, http.stream("GET", "/api/v2/dags/x/dagRuns/run/wait?interval=600") as answer:
            web.program.send(signal.SIGTERM)
            with pytest.raises(httpx.RemoteProtocolError):
                answer.read()
        web.program.wait()
    assert "Traceback" not in web.program.log


@pytest.mark.full
def test_every_service_writes_nothing_but_json_from_its_start_to_its_end(tmp_path):
    with Cluster(tmp_path, env={"BACKBEAT_LOG_FORMAT": "json"}) as cluster:
        for name in ("webserver", "flower"):
            cluster.start_cli(name, "--port", free_port()).wait_for("is at http")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            refused = cluster.start_cli("worker", env={"BACKBEAT_HEALTH_PORT": str(taken.getsockname()[1])})
            assert refused.wait() == 1
        cluster.run("from backbeat import DAG, task\nprint('top')\nwith DAG('x'): task(lambda: 1 / 0, task_id='a')()")

    logs = [[json.loads(line) for line in program.log.splitlines()] for program in cluster.programs]
    assert [log[0]["service"] for log in logs] == ["scheduler", "worker", "webserver", "flower", "worker"]
    assert "Choose another with BACKBEAT_HEALTH_PORT" in logs[-1][0]["message"]
    assert not any(cluster.servers.secret_key in program.log for program in cluster.programs)
