"""The private Postgres and Redis: shared while used, stopped by the last user, closed to everyone else."""

import os
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import psycopg2
import pytest
import redis

from backbeat.embedded import open_servers
from backbeat.embedded.keys import kept_secret
from backbeat.errors import InvalidInputError, UnavailableError
from backbeat.ports import is_listening
from backbeat.settings import Settings
from backbeat.store.migrate import is_current
from tests.support.programs import Program, environment
from tests.support.wait import until

USER = """
import os, signal, sys
from backbeat.embedded import open_servers
from backbeat.settings import Settings

signal.signal(signal.SIGINT, signal.default_int_handler)
with open_servers(Settings.load()) as servers:
    if "fork" in sys.argv and os.fork() == 0:
        os.write(1, b"forked\\n")
        sys.stdin.read()
        sys.exit()
    os.write(1, b"open\\n")
    signal.pause()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    # Too long for a socket's path, and awkward in a shell or a URL.
    return tmp_path_factory.mktemp("embedded") / ("it's 100% ünusual " * 8).strip()


@pytest.fixture
def settings(home):
    return Settings.load(environment(home))


def another_user(home, log_file, *arguments):
    return Program([sys.executable, "-c", USER, *arguments], environment(home), log_file)


def query(servers, sql):
    with closing(psycopg2.connect(servers.database_url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def ports(servers):
    return [urlsplit(url).port for url in (servers.database_url, servers.broker_url)]


def running(servers):
    return [is_listening(port) for port in ports(servers)]


def server_pid(home, name):
    return int((home / "servers" / f"{name}.pid").read_text())


def test_a_new_home_gets_a_migrated_durable_database_and_a_broker_that_evicts_nothing(settings):
    with open_servers(settings) as servers, redis.from_url(servers.broker_url) as broker:
        assert servers.embedded
        assert is_current(servers.database_url)
        assert query(servers, "SHOW fsync") == "on"
        assert broker.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    assert running(servers) == [False, False]


def test_data_addresses_and_key_last_from_one_start_to_the_next(settings):
    with open_servers(settings) as before:
        query(before, "CREATE TABLE kept AS SELECT 42 AS answer; SELECT 1")
    with open_servers(settings) as after:
        assert query(after, "SELECT answer FROM kept") == 42
    assert after == before


def test_both_servers_need_the_password_that_only_the_owner_can_read(settings, home):
    with open_servers(settings) as servers:
        postgres_port, redis_port = ports(servers)
        with pytest.raises(psycopg2.OperationalError, match="authentication failed"):
            psycopg2.connect(host="127.0.0.1", port=postgres_port, user="backbeat", password="guess")
        with pytest.raises(redis.AuthenticationError):
            redis.from_url(f"redis://127.0.0.1:{redis_port}").ping()
        assert query(servers, "SHOW listen_addresses") == "127.0.0.1"
    for private in ("servers", "servers/password", "secret.key"):
        assert stat.S_IMODE((home / private).stat().st_mode) & 0o077 == 0


def test_commands_that_start_at_once_share_one_pair_of_servers(tmp_path):
    home = tmp_path / "home"
    with another_user(home, tmp_path / "a") as first, another_user(home, tmp_path / "b") as second:
        with open_servers(Settings.load(environment(home))) as servers:
            first.wait_for("open\n")
            second.wait_for("open\n")
        first.press_ctrl_c()
        first.wait()
        assert running(servers) == [True, True]
        second.press_ctrl_c()
        second.wait()
    assert running(servers) == [False, False]
    assert (home / "servers/postgres.log").read_text().count("ready to accept connections") == 1


def test_servers_outlive_a_ctrl_c_of_the_command_that_started_them(settings, home, tmp_path):
    with another_user(home, tmp_path / "log") as starter:
        starter.wait_for("open\n")
        with open_servers(settings) as servers:
            starter.press_ctrl_c()
            starter.wait()
            assert query(servers, "SELECT 1") == 1
            assert running(servers) == [True, True]
    assert running(servers) == [False, False]


def test_the_next_command_stops_what_a_killed_one_left_even_while_its_fork_lives(settings, home, tmp_path):
    with another_user(home, tmp_path / "log", "fork") as killed:
        # The fork lets go of its parent's lock only once it gets to run.
        killed.wait_for("forked\n")
        left = server_pid(home, "postgres")
        killed.process.kill()
        killed.process.wait()
        with open_servers(settings) as servers:
            assert server_pid(home, "postgres") == left
        assert running(servers) == [False, False]


def test_killed_servers_come_back_at_the_same_addresses(settings, home):
    with open_servers(settings) as before:
        for name in ("postgres", "redis"):
            os.kill(server_pid(home, name), signal.SIGKILL)
        until(lambda: running(before) == [False, False])
        with open_servers(settings) as after:
            assert after == before
            assert query(after, "SELECT 1") == 1


def test_a_stale_pid_file_neither_blocks_a_start_nor_harms_the_process_that_has_its_pid(settings, home):
    with open_servers(settings):
        pass
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        for name in ("postgres.pid", "redis.pid", "postgres/postmaster.pid"):
            (home / "servers" / name).write_text(f"{bystander.pid}\n")
        with open_servers(settings) as servers:
            assert running(servers) == [True, True]
        assert bystander.poll() is None


def test_a_port_that_something_else_has_taken_is_given_up(settings):
    with open_servers(settings) as before:
        taken = ports(before)[0]
    with socket.create_server(("127.0.0.1", taken)), open_servers(settings) as after:
        assert ports(after)[0] != taken
        assert query(after, "SELECT 1") == 1


def test_a_server_that_cannot_start_is_reported_and_leaves_nothing_running(settings, home):
    with open_servers(settings) as servers:
        pass
    control = home / "servers/postgres/global/pg_control"
    moved = control.rename(control.with_name("moved"))
    try:
        with pytest.raises(UnavailableError, match=r"Postgres did not start.*pg_control"), open_servers(settings):
            pass
    finally:
        moved.rename(control)
    assert running(servers) == [False, False]


def test_given_addresses_and_a_key_nothing_is_started_or_written(tmp_path):
    given = {"DATABASE_URL": "postgresql://db/x", "BROKER_URL": "redis://broker", "SECRET_KEY": "hush"}
    env = environment(tmp_path / "home", **{f"BACKBEAT_{name}": value for name, value in given.items()})
    with open_servers(Settings.load(env)) as servers:
        assert [servers.database_url, servers.broker_url, servers.secret_key] == list(given.values())
        assert not servers.embedded
        assert "hush" not in repr(servers)
    assert not (tmp_path / "home").exists()


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(InvalidInputError, match="BACKBEAT_HOME"),
        open_servers(Settings.load(environment(tmp_path / "file/home"))),
    ):
        pass


def test_a_key_made_by_many_at_once_is_one_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(kept_secret, [tmp_path / "key"] * 32))
    assert keys == {(tmp_path / "key").read_text()}
