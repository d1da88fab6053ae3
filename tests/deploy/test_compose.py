"""compose.yml, as Docker Compose reads it. With no engine at hand, its services are run as processes."""

import contextlib
import json
import os
import shutil
import stat
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import psycopg2
import pytest

from backbeat.embedded.download import downloaded
from backbeat.embedded.postgres import Postgres
from backbeat.ports import is_listening
from tests.support.command_line import CommandLine
from tests.support.network import fetch, free_port
from tests.support.programs import BACKBEAT, ROOT, Program, environment
from tests.support.wait import until

pytestmark = pytest.mark.full

COMPOSE_MAJOR = 5
MAIN_HOST = "compose.yml:deploy/compose.main.yml"
FURTHER_HOST = "deploy/compose.workers.yml"
MAIN_ADDRESS = "127.0.0.2"
LONG_RUNNING = ("postgres", "redis", "scheduler", "worker", "webserver", "flower")

# Each task waits for all the others, and there are more of them than one worker has slots.
MEETING = """
import os, pathlib, time
from backbeat import dag, task

@dag(schedule=None, is_paused_upon_creation=False)
def meeting():
    @task
    def meet(seat, dag_run=None):
        room = pathlib.Path(dag_run.conf["room"])
        (room / str(seat)).write_text(os.environ["CONTAINER"])
        while len(list(room.iterdir())) < 6:
            time.sleep(0.02)

    meet.expand(seat=list(range(6)))

meeting()
"""


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(ROOT / "compose.yml", tmp_path)
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    return tmp_path


@pytest.fixture
def services(checkout):
    subprocess.run([checkout / "deploy/make-secrets"], check=True)
    return services_of(checkout)


def compose_config(folder):
    command = [downloaded("docker-compose", major=COMPOSE_MAJOR) / "docker-compose", "config", "--format=json"]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)


def services_of(folder):
    result = compose_config(folder)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.replace("$$", "$"))["services"]


def add_settings(folder, **settings):
    with (folder / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in settings.items())


def published(services):
    return {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", [])}


def test_without_secrets_it_says_how_to_make_them(checkout):
    result = compose_config(checkout)
    assert result.returncode != 0
    assert "deploy/make-secrets" in result.stderr


def test_secrets_are_private_distinct_and_never_replaced(checkout):
    env_file = checkout / ".env"
    env_file.write_text("DAGS_FOLDER=/srv/dags")
    subprocess.run([checkout / "deploy/make-secrets"], check=True)
    first = env_file.read_text()
    subprocess.run([checkout / "deploy/make-secrets"], check=True)

    assert env_file.read_text() == first
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    values = dict(line.split("=") for line in first.splitlines())
    assert values.pop("DAGS_FOLDER") == "/srv/dags"
    assert [len(secret) for secret in set(values.values())] == [64] * 4


def test_only_the_pages_are_published_and_only_on_loopback(services):
    assert published(services) == {"webserver": "127.0.0.1", "flower": "127.0.0.1"}
    assert "container_name" not in services["worker"]
    for name in LONG_RUNNING:
        assert services[name]["restart"] == "unless-stopped"
        assert services[name]["healthcheck"]["test"]


@pytest.mark.parametrize("files", [MAIN_HOST, FURTHER_HOST])
def test_several_hosts_need_the_main_ones_address(services, checkout, files):
    add_settings(checkout, COMPOSE_FILE=files)
    assert "private network" in compose_config(checkout).stderr


def test_the_main_host_opens_its_servers_on_that_address_alone(services, checkout):
    add_settings(checkout, COMPOSE_FILE=MAIN_HOST, MAIN_ADDRESS=MAIN_ADDRESS)
    assert published(services_of(checkout)) == published(services) | {"postgres": MAIN_ADDRESS, "redis": MAIN_ADDRESS}


def test_a_new_project_builds_from_backbeats_source_and_mounts_its_own_dags(tmp_path):
    CommandLine(environment(tmp_path))("init", tmp_path)
    subprocess.run([tmp_path / "deploy/make-secrets"], check=True)
    worker = services_of(tmp_path)["worker"]
    assert Path(worker["build"]["context"], worker["build"]["dockerfile"]).is_file()
    assert Path(worker["volumes"][0]["source"], "daily_totals.py").is_file()


class Host:
    """Runs a service's command and health check here: its host names, ports and mount become local ones."""

    def __init__(self, services, folder, stack):
        self.services, self.folder, self.stack = services, folder, stack
        self.dags_folder = Path(services["worker"]["volumes"][0]["source"])
        self.dags_folder.mkdir(parents=True)
        self.ports = {name: free_port() for name in ("redis", "webserver", "flower")}
        self.ports["postgres"] = self._start_postgres(services["postgres"]["environment"])
        self.local = {
            **{f"@{host}:5432": f"@127.0.0.1:{self.ports['postgres']}" for host in ("postgres", MAIN_ADDRESS)},
            **{f"@{host}:6379": f"@127.0.0.1:{self.ports['redis']}" for host in ("redis", MAIN_ADDRESS)},
            services["worker"]["volumes"][0]["target"]: str(self.dags_folder),
        }
        self.health_ports = {name: free_port() for name in services}
        self.local_words = {"0.0.0.0": "127.0.0.1", "8080": self.ports["webserver"], "5555": self.ports["flower"]}
        redis = shutil.which("redis-server") or downloaded("redis-server", major=8) / "redis-server"
        self.path = os.pathsep.join([str(Path(BACKBEAT).parent), str(Path(redis).parent), os.defpath])

    def start(self, name, *extra):
        service = self.services[name]
        command = self._words([*(service.get("entrypoint") or []), *service["command"], *extra])
        program = Program(command, self._environment(name), self.folder / f"{name}.log", cwd="/")
        return self.stack.enter_context(program)

    def run(self, name, command):
        return subprocess.run(self._words(command), env=self._environment(name), cwd="/").returncode

    def is_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        if name == "redis":
            command[1:1] = ["-p", self.ports["redis"]]
        return self.run(name, command) == 0

    def _words(self, command):
        return [str(self.local_words.get(word, word)) for word in command]

    def _environment(self, name):
        variables = dict(self.services[name]["environment"])
        for inside, here in self.local.items():
            variables = {variable: value.replace(inside, here) for variable, value in variables.items()}
        if "BACKBEAT_HEALTH_PORT" in variables:
            variables["BACKBEAT_HEALTH_PORT"] = str(self.health_ports[name])
        return variables | {"PATH": self.path, "HOME": str(self.folder / name), "CONTAINER": name}

    def _start_postgres(self, variables):
        """Stands in for the image's entry point, which makes the role and the database that these variables name."""
        (self.folder / "servers").mkdir()
        (self.folder / "servers/password").write_text(variables["POSTGRES_PASSWORD"])
        postgres = Postgres(self.folder / "servers")
        self.stack.callback(postgres.stop)
        postgres.start()
        assert urlsplit(postgres.url).username == variables["POSTGRES_USER"]
        with contextlib.closing(psycopg2.connect(postgres.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {variables['POSTGRES_DB']}")
        return postgres.port


def test_its_services_start_turn_healthy_and_share_a_run_with_a_further_hosts_worker(services, checkout, tmp_path):
    add_settings(checkout, COMPOSE_FILE=FURTHER_HOST, MAIN_ADDRESS=MAIN_ADDRESS)
    [further] = services_of(checkout).values()
    assert not further.keys() & {"ports", "depends_on"}
    services["further"] = further
    room = tmp_path / "room"
    room.mkdir()
    with contextlib.ExitStack() as stack:
        host = Host(services, tmp_path, stack)
        (host.dags_folder / "meeting.py").write_text(MEETING)
        host.start("redis", "--bind", "127.0.0.1", "--port", host.ports["redis"])
        until(lambda: is_listening(host.ports["redis"]))
        assert host.is_healthy("redis")
        assert host.start("migrate").wait() == 0

        ours = ("scheduler", "worker", "further", "webserver", "flower")
        assert [name for name in ours if host.is_healthy(name)] == []
        for name in ours:
            host.start(name)
        until(lambda: all(map(host.is_healthy, ours)))

        conf = json.dumps({"room": str(room)})
        assert host.run("scheduler", ["backbeat", "dags", "trigger", "meeting", "--conf", conf, "--wait"]) == 0
        assert {seat.read_text() for seat in room.iterdir()} == {"worker", "further"}

        login = services["flower"]["environment"]["FLOWER_BASIC_AUTH"]
        assert fetch(host.ports["flower"], "/").status == 401
        assert fetch(host.ports["flower"], "/", login=login).status == 200
