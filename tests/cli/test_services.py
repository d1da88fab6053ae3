"""Services in the background, and `backbeat db`."""

import contextlib
import socket

import pytest
import sqlalchemy as sa

from backbeat.ports import is_listening
from backbeat.store.database import Database
from tests.support.command_line import CommandLine
from tests.support.network import fetch, free_port


@pytest.fixture
def cli(idle_cli):
    yield idle_cli
    idle_cli("stop")


def test_a_scheduler_in_the_background_is_started_once_and_can_be_stopped(idle, cli):
    cli("scheduler -D")
    [scheduler] = (service for service in idle.client.services() if not service.scope)
    assert (idle.home / "scheduler.pid").read_text() == f"{scheduler.pid}\n"
    cli("jobs check --job-type SchedulerJob --local")
    assert f"runs already, as process {scheduler.pid}" in cli("scheduler -D", check=False).stderr

    assert "Stopped: scheduler." in cli("stop").stdout
    assert "No scheduler" in cli.refusal("jobs check")


def test_a_web_server_in_the_background_answers_as_soon_as_the_command_returns(cli):
    port = free_port()
    cli("webserver -D --port", port)
    assert fetch(port, "/api/v2/monitor/health").status == 200
    cli("stop webserver")
    assert not is_listening(port)


def test_a_service_that_cannot_start_fails_the_command(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in cli.refusal("webserver -D --port", taken.getsockname()[1])
    assert "must look like" in cli.refusal("celery flower -D --port", free_port(), env={"FLOWER_BASIC_AUTH": "x"})


def test_a_process_id_that_was_left_behind_is_not_signalled(idle, cli):
    (idle.home / "worker.pid").write_text("1\n")
    assert "No such service" in cli("celery stop").stdout


def test_a_reset_asks_first_refuses_a_database_in_use_and_spares_other_tables(idle):
    with idle.client.installation.engine.database.engine.connect() as connection:
        connection.execute(sa.text("CREATE DATABASE resettable"))
    url = f"{idle.servers.database_url.rpartition('/')[0]}/resettable"
    cli = CommandLine(idle.env | {"BACKBEAT_DATABASE_URL": url})
    assert "no Backbeat tables" in cli.refusal("db check-migrations -t 0")
    cli("db init")
    cli("variables set kept 1")

    with contextlib.closing(Database(url)) as database:
        with database.engine.connect() as connection:
            connection.execute(sa.text("CREATE TABLE theirs AS SELECT 7 AS number"))
            assert "in use" in cli.refusal("db reset --yes")
        assert "--yes" in cli.refusal("db reset")
        assert cli("variables get kept").stdout == "1\n"

        database.close()
        cli("db reset", stdin="y\n")
        assert cli.rows("variables list") == []
        with database.engine.connect() as connection:
            assert connection.scalar(sa.text("SELECT number FROM theirs")) == 7
