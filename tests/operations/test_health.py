"""Liveness and readiness."""

import contextlib
import signal
import socket
import time

import psycopg2
import pytest

from tests.chaos.stage import Stage
from tests.support import programs
from tests.support.command_line import CommandLine
from tests.support.gates import Gates
from tests.support.network import fetch, free_port
from tests.support.wait import PATIENCE, until

TIMEOUT = 10
SERVICES = ("scheduler", "worker", "webserver", "flower")


class Probed:
    def __init__(self, stage, name):
        self.port = free_port()
        self.env = {"BACKBEAT_HEALTH_PORT": str(self.port), "BACKBEAT_LIVENESS_TIMEOUT": str(TIMEOUT)}
        arguments = ["--port", free_port()] if name in ("webserver", "flower") else []
        self.program = stage.start_cli(name, *arguments, env=self.env)
        self.cli = CommandLine(stage.env | self.env)

    def passes(self, path):
        with contextlib.suppress(OSError):
            return fetch(self.port, path).status == 200
        return False


def passing(services, path):
    return {name for name, service in services.items() if service.passes(path)}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("health"), schedulers=0, workers=0) as stage:
        yield stage


@pytest.fixture(scope="module")
def started(stage):
    return {name: Probed(stage, name) for name in SERVICES}


@pytest.fixture
def services(started):
    until(lambda: passing(started, "/ready") == set(SERVICES))
    return started


def stay_live(services, seconds):
    """That something does not happen can only be watched for."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert passing(services, "/live") == set(services)
        time.sleep(0.5)


def test_liveness_is_not_guessed_without_a_health_port(tmp_path):
    cli = CommandLine(programs.environment(tmp_path))
    assert "needs BACKBEAT_HEALTH_PORT" in cli.refusal("health worker --live")
    assert "No worker answers" in cli.refusal("health worker", env={"BACKBEAT_HEALTH_PORT": str(free_port())})


def test_a_service_that_starts_during_an_outage_is_live_and_not_ready(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        nowhere, port = f"someone:hunter2@127.0.0.1:{refusing.getsockname()[1]}", free_port()
        env = programs.environment(
            tmp_path,
            BACKBEAT_DATABASE_URL=f"postgresql://{nowhere}/db",
            BACKBEAT_BROKER_URL=f"redis://{nowhere}/0",
            BACKBEAT_HEALTH_PORT=port,
        )
        with programs.Program([programs.BACKBEAT, "scheduler"], env, tmp_path / "log") as scheduler:
            scheduler.wait_for("Still trying")
            assert "is alive" in CommandLine(env)("health scheduler --live").stdout
            assert fetch(port, "/ready") == (503, "The database does not answer, or cannot be used.\n")
            assert fetch(port, "/").status == 404


@pytest.mark.full
def test_an_outage_makes_those_that_need_the_store_unready_and_fails_no_liveness(stage, services):
    for name, service in services.items():
        service.cli("health", name)
    with stage.redis.killed():
        until(lambda: passing(services, "/ready") == {"webserver"})
        stay_live(services, TIMEOUT + 6)
    until(lambda: passing(services, "/ready") == set(SERVICES))

    # A frozen server raises no error: whoever calls it just hangs.
    with stage.postgres.frozen():
        until(lambda: passing(services, "/ready") == {"flower"})
        stay_live(services, TIMEOUT + 6)
        assert "database does not answer" in services["worker"].cli.refusal("health worker")


@pytest.mark.full
def test_a_loop_that_is_stuck_while_the_stores_answer_fails_liveness(stage, services):
    scheduler = services["scheduler"]
    with contextlib.closing(psycopg2.connect(stage.postgres.url)) as connection:
        connection.cursor().execute("LOCK TABLE asset_delivery")
        until(lambda: not scheduler.passes("/live"))
        assert "Beat._sleep_and_tick" in scheduler.cli.refusal("health scheduler --live")
        until(lambda: passing(services, "/ready") == set(SERVICES) - {"scheduler"})


@pytest.mark.full
def test_a_frozen_process_fails_the_command_in_time(services):
    worker = services["worker"]
    worker.program.send(signal.SIGSTOP)
    try:
        assert "timed out" in worker.cli.refusal("health worker --live")
    finally:
        worker.program.send(signal.SIGCONT)


@pytest.mark.full
def test_a_worker_that_drains_stays_live_and_is_not_ready(stage, services, tmp_path):
    gates, worker = Gates(tmp_path / "gates"), services["worker"]
    [dag_id] = stage.add(gates.source("with DAG('draining', schedule=None): gate('long')"))
    run = stage.client.trigger(dag_id)
    gates.wait_for("long")
    try:
        worker.program.send(signal.SIGTERM)
        until(lambda: fetch(worker.port, "/ready").text == "It is starting or stopping.\n")
        stay_live({"worker": worker}, TIMEOUT + 6)
    finally:
        gates.open()
    run.wait(timeout=PATIENCE)
    assert (run.state, worker.program.wait()) == ("success", 0)
    services["worker"] = Probed(stage, "worker")
