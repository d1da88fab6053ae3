"""`backbeat standalone`, and the health that the web server reports."""

import json
import os
import re
import signal
import socket

import pytest

import backbeat
from backbeat.ports import is_listening
from backbeat.settings import Settings
from tests.support import programs
from tests.support.cluster import Cluster
from tests.support.network import fetch, free_port
from tests.support.wait import until


def unhealthy(port):
    report = json.loads(fetch(port, "/api/v2/monitor/health").text)
    return {name for name, part in report.items() if part["status"] != "healthy"}


def test_a_new_home_has_working_examples_and_ctrl_c_stops_everything(tmp_path):
    home, port, flower_port = tmp_path / "home", free_port(), free_port()
    env = programs.environment(home)
    command = [programs.BACKBEAT, "standalone", "--port", port, "--flower-port", flower_port, "--concurrency", 2]
    with programs.Program(command, env, tmp_path / "log") as standalone:
        standalone.wait_for("Backbeat is running")
        until(lambda: not unhealthy(port))
        assert fetch(flower_port, "/").status == 200
        password = re.search(r"admin, with the password (\S+)", standalone.log)[1]
        assert fetch(port, "/api/v1/dags", login=f"admin:{password}").status == 200
        with backbeat.Client(settings=Settings.load(env)) as client:
            assert client.accounts.create_first_admin() is None
            client.sync()
            paused = {dag.dag_id: dag.is_paused for dag in client.dags()}
            assert paused == {"example_branching": True, "example_etl": True, "example_greeting": True}
            runs = [client.test(dag_id, "2024-01-07", {"name": "$(id)"}).wait(timeout=60) for dag_id in sorted(paused)]
            assert [run.state for run in runs] == ["success"] * 3
            assert runs[-1].xcoms("shout") == {"return_value": "HELLO, $(ID)!"}
        standalone.press_ctrl_c()
        assert standalone.wait() == 0
    servers = [int(file.read_text()) for file in (home / "servers").glob("*.port")]
    assert [is_listening(each) for each in (port, flower_port, *servers)] == [False] * 4


def test_a_port_in_use_is_refused_before_anything_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = ("--port", free_port(), "--flower-port", taken.getsockname()[1])
        result = programs.backbeat("standalone", *ports, env=programs.environment(tmp_path / "home"), check=False)
    assert result.returncode == 1
    assert "Choose another with --flower-port" in result.stderr
    assert not (tmp_path / "home").exists()


def test_health_follows_what_is_really_running(tmp_path):
    port = free_port()
    with Cluster(tmp_path, schedulers=0, workers=0) as cluster:
        cluster.start_cli("webserver", "--port", port).wait_for("The web server is at")
        assert unhealthy(port) == {"scheduler", "dag_processor", "triggerer"}
        scheduler = cluster.start_cli("scheduler")
        until(lambda: unhealthy(port) == {"triggerer"})
        assert scheduler.stop() == 0
        assert "scheduler" in unhealthy(port)

        for server, part in (("redis", "broker"), ("postgres", "metadatabase")):
            assert part not in unhealthy(port)
            os.kill(int((tmp_path / f"servers/{server}.pid").read_text()), signal.SIGINT)
            until(lambda part=part: part in unhealthy(port))


@pytest.mark.full
def test_dead_servers_are_restarted_and_killing_standalone_itself_leaves_nothing_running(tmp_path):
    port, flower_port = free_port(), free_port()
    command = [programs.BACKBEAT, "standalone", "--port", port, "--flower-port", flower_port]
    with programs.Program(command, programs.environment(tmp_path), tmp_path / "log") as standalone:
        standalone.wait_for("Backbeat is running")
        # The ports are taken before the services have finished starting.
        until(lambda: not unhealthy(port))
        assert fetch(flower_port, "/").status == 200
        pid_file = tmp_path / "servers/postgres.pid"
        first = pid_file.read_text()
        os.kill(int(first), signal.SIGKILL)
        until(lambda: pid_file.read_text() != first and not unhealthy(port))
        standalone.kill()
    servers = [int(file.read_text()) for file in (tmp_path / "servers").glob("*.port")]
    until(lambda: not any(map(is_listening, (port, flower_port, *servers))))
