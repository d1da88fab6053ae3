"""Schedulers and workers that share nothing but two servers and a DAG folder."""

import signal
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from tests.chaos.namespaces import Network, needs_namespaces
from tests.chaos.stage import Stage
from tests.support.wait import PATIENCE, until
from tests.support.web import Web

pytestmark = [pytest.mark.full, needs_namespaces]

# Every start gets an empty disk, as a container does, on which the DAG folder is read-only and has a path of its own.
BOOT = """
    echo "$NAME" > /proc/sys/kernel/hostname
    mount -t tmpfs disk "$HOME"
    mkdir "$TMPDIR" "$BACKBEAT_DAGS_FOLDER"
    mount --bind -o ro "$HIDDEN/dags" "$BACKBEAT_DAGS_FOLDER"
    mount -t tmpfs hidden "$HIDDEN"
    exec "$@"
"""

SOURCE = """
import os, pathlib, socket, tempfile, time
from datetime import datetime, timedelta
from airflow.models import Variable
from airflow.operators.bash import BashOperator
from airflow.sensors.time_delta import WaitSensor
from backbeat import DAG, task

@task
def numbers():
    return [*range(int(Variable.get("width")))]

@task
def square(number):
    for folder in (pathlib.Path.home(), pathlib.Path(tempfile.gettempdir())):
        (folder / f"seen-{{socket.gethostname()}}").touch()
        assert len([*folder.glob("seen-*")]) == 1
    assert not os.listdir(os.environ["HIDDEN"])
    time.sleep(0.1)
    return number**2

with DAG("spread", schedule=None, max_active_runs=100):
    total = task(lambda squares: sum(squares), task_id="total")(square.expand(number=numbers()))
    wait = WaitSensor(task_id="wait", time_to_wait=timedelta(seconds=0.2), deferrable=True)
    wait >> BashOperator(task_id="say", bash_command="echo sum is $SUM", env={{"SUM": f"{{total}}"}}) << total

with DAG("ticking", schedule=timedelta(seconds=1), start_date=datetime.fromisoformat({start!r}), catchup=True):
    numbers()
"""


def add_host(network, stage, disk, name):
    host = network.add_host()
    own = {"HOME": disk, "TMPDIR": disk / "tmp", "BACKBEAT_HOME": disk / "home", "BACKBEAT_DAGS_FOLDER": disk / name}
    env = own | {"NAME": name, "HIDDEN": stage.home, "BACKBEAT_SECRET_KEY": stage.servers.secret_key}
    return host._replace(
        prefix=[*host.prefix, "unshare", "--uts", "--mount", "sh", "-ec", BOOT, "boot"],
        env=host.env | {variable: str(value) for variable, value in env.items()},
    )


def put_under_load(stage):
    """Returns while some of it is running."""
    runs = stage.client.trigger_many("spread", [{}] * 10)
    until(lambda: runs[0].xcoms("numbers"))
    return runs


def test_a_rolling_restart_of_every_service_and_both_servers_under_load_costs_no_try(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    with Stage(tmp_path / "home", schedulers=0, workers=0) as stage, Network(stage) as network:
        client, runs = stage.client, []
        services = {f"scheduler-{n}": stage.start_scheduler for n in "ab"}
        services |= {f"worker-{n}": stage.start_worker for n in "ab"}
        hosts = {name: add_host(network, stage, disk, name) for name in services}
        running = {name: network.start(services[name], hosts[name]) for name in services}
        until(lambda: {service.hostname for service in client.services()} == set(hosts))
        client.set_variable("width", "5")
        stage.add(SOURCE.format(start=datetime.now(UTC).replace(microsecond=0).isoformat()))

        for name, program in running.items():
            runs += put_under_load(stage)
            program.send(signal.SIGTERM)
            assert program.wait() == 0
            network.start(services[name], hosts[name])
            stage.wait_until_up()
        web = Web(stage)
        runs += put_under_load(stage)
        web.program.send(signal.SIGTERM)
        assert web.program.wait() == 0
        stage.start_cli("webserver", "--port", web.port).wait_for("The web server is at")
        for server in (stage.redis, stage.postgres):
            runs += put_under_load(stage)
            server.stop()
            server.start()
        runs += put_under_load(stage)
        with web.http("User") as api:
            made = until(lambda: (answer := api.post("/api/v2/dags/spread/dagRuns", json={})).is_success and answer)
        runs.append(client.run("spread", made.json()["dag_run_id"]))
        ticks = until(lambda: client.runs("ticking"))
        client.wait([*runs, *ticks], timeout=2 * PATIENCE)

        assert all(run.state == "success" and "sum is 30" in run.log("say") for run in runs)
        assert {run.state for run in ticks} == {"success"}
        dates = sorted(run.logical_date for run in ticks)
        assert {later - earlier for earlier, later in pairwise(dates)} == {timedelta(seconds=1)}
        tries = stage.query("SELECT DISTINCT hostname, try_number FROM task_try ORDER BY hostname")
        assert tries == [("worker-a", 1), ("worker-b", 1)]
        assert not any("Traceback" in program.log for program in stage.programs)
