"""`backbeat db backup` and `db restore`."""

import contextlib
import os
import shlex
import stat
import subprocess

import psycopg2
import pytest

from backbeat.embedded.download import downloaded
from backbeat.embedded.postgres import DOWNLOADED_MAJOR, client_program
from backbeat.embedded.tools import start_tool
from backbeat.store import migrate
from backbeat.store.database import Database
from tests.store import snapshot
from tests.support.cluster import Cluster
from tests.support.command_line import CommandLine
from tests.support.databases import new_database, query, rows_of, schema_of
from tests.support.programs import BACKBEAT, environment
from tests.support.wait import PATIENCE, until

SLOW_AT_FIRST = """
import time
from backbeat import DAG, task

with DAG("slow_at_first", schedule=None):
    @task(retries=1, retry_delay=0)
    def work(ti=None):
        if ti.try_number == 1:
            time.sleep(600)
        return ti.try_number

    work()
"""


@pytest.fixture(scope="module")
def on(cluster, tmp_path_factory):
    """Gives the command line of a database."""
    env = environment(
        tmp_path_factory.mktemp("home"),
        BACKBEAT_BROKER_URL=cluster.servers.broker_url,
        BACKBEAT_SECRET_KEY=snapshot.KEY,
    )
    return lambda url, **more: CommandLine(env | {"BACKBEAT_DATABASE_URL": url} | more)


@pytest.fixture(scope="module")
def filled(cluster):
    snapshot.load(migrate.REVISIONS[-1], url := new_database(cluster.servers.database_url))
    return url


@pytest.fixture(scope="module")
def saved(on, filled, tmp_path_factory):
    on(filled)("db backup", file := tmp_path_factory.mktemp("backups") / "filled.dump")
    return file


@pytest.fixture
def empty(cluster):
    return new_database(cluster.servers.database_url)


@pytest.fixture
def used(empty):
    """A database with a little of Backbeat's data, and a table of somebody else's."""
    migrate.migrate(empty)
    query(empty, "INSERT INTO pool (name, slots) VALUES ('mine', 1); CREATE TABLE sales AS SELECT 42 AS cents")
    return empty


def wait_until_unused(url):
    """A closed connection's server process takes a moment to go."""
    others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'backbeat'"
    until(lambda: not query(url, others))


def test_a_round_trip_keeps_every_row_index_and_counter_and_needs_no_superuser(cluster, on, filled, saved):
    query(filled, "CREATE ROLE restorer LOGIN PASSWORD 'it''s @ secret'")
    empty = new_database(cluster.servers.database_url, "OWNER restorer")

    on(f"postgresql://restorer:it%27s%20%40%20secret@{empty.partition('@')[2]}")("db restore", saved)

    assert (schema_of(empty), rows_of(empty)) == (schema_of(filled), rows_of(filled))
    counters = "SELECT sequencename, last_value FROM pg_sequences ORDER BY 1"
    assert query(empty, counters) == query(filled, counters)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_a_backup_replaces_no_file_and_one_that_fails_leaves_none(on, filled, saved, empty, tmp_path):
    assert "replaces no file" in on(filled).refusal("db backup", saved)
    assert "cannot be written" in on(filled).refusal("db backup", tmp_path / "no/such.dump")
    assert "no Backbeat tables" in on(empty).refusal("db backup", tmp_path / "empty.dump")
    assert list(tmp_path.iterdir()) == []


def test_data_is_replaced_only_when_unused_and_agreed_and_other_tables_stay(on, filled, saved, used):
    before = rows_of(used)
    assert "--yes" in on(used).refusal("db restore", saved)
    with contextlib.closing(psycopg2.connect(used, application_name="backbeat")):
        assert "in use" in on(used).refusal("db restore --yes", saved)
    assert rows_of(used) == before

    wait_until_unused(used)
    on(used)("db restore", saved, stdin="y\n")
    assert rows_of(used) == rows_of(filled) | {"sales": [("(42)",)]}


def test_a_restore_that_cannot_succeed_says_why_and_changes_nothing(on, saved, used, tmp_path):
    def refusal(content, **settings):
        (tmp_path / "bad.dump").write_bytes(content)
        wait_until_unused(used)
        return on(used, **settings).refusal("db restore --yes", tmp_path / "bad.dump")

    before, whole = rows_of(used), saved.read_bytes()
    assert "no file" in on(used).refusal("db restore", tmp_path / "missing.dump")
    assert "not a backup" in refusal(b"")
    assert "damaged" in refusal(whole[:1000])
    assert "damaged" in refusal(whole[:-50])
    assert "another secret key" in refusal(whole, BACKBEAT_SECRET_KEY="new")
    query(used, "CREATE VIEW report AS SELECT state FROM run")
    assert "other objects depend" in refusal(whole)
    assert rows_of(used) == before


def test_a_backup_of_a_newer_release_or_of_something_else_is_refused(on, used, tmp_path):
    def refusal(*options):
        subprocess.run([pg_dump, used, "--format=custom", "--file", tmp_path / "other.dump", *options], check=True)
        return on(used).refusal("db restore --yes", tmp_path / "other.dump")

    pg_dump = client_program("pg_dump", at_least=int(query(used, "SHOW server_version_num")[0][0]) // 10000)
    assert "holds no Backbeat tables" in refusal("--table=sales")
    query(used, f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'")
    assert "The backup's schema (9999) is newer" in refusal()


def test_no_password_is_on_a_command_line(filled):
    database = Database(filled)
    in_query = database.url._replace(password=None).update_query_dict({"password": database.url.password})
    for each in (database, Database(in_query.render_as_string())):
        with contextlib.closing(each), start_tool(client_program("psql"), each, "--command=SELECT") as psql:
            assert database.url.password not in str(psql.args)
        assert psql.returncode == 0


@pytest.mark.full
@pytest.mark.parametrize("revision", migrate.REVISIONS)
def test_a_backup_of_any_release_is_restored_to_a_new_embedded_home(on, revision, empty, tmp_path):
    snapshot.load(revision, empty)
    on(empty)("db backup", tmp_path / "old.dump")
    home = Cluster(tmp_path / "home", schedulers=0, workers=0)
    home.dags_folder.mkdir(parents=True)
    home.write(snapshot.ORDERS, "orders.py")
    (home.home / "secret.key").write_text(snapshot.KEY)

    home.cli("db", "restore", tmp_path / "old.dump")

    with home:
        snapshot.read_back(home.client)


@pytest.mark.full
def test_a_task_that_was_running_during_the_backup_is_retried_after_the_restore(tmp_path):
    settings = {"BACKBEAT_SECRET_KEY": "key", "BACKBEAT_DAGS_FOLDER": tmp_path / "dags"}
    file = tmp_path / "busy.dump"
    with Cluster(tmp_path / "first", env=settings) as first:
        first.add(SLOW_AT_FIRST)
        run = first.client.trigger("slow_at_first")
        until(lambda: [task for task in run.tasks() if task.state == "running"])
        first.cli("db", "backup", file)
        first.client.mark_run(run.dag_id, run.run_id, "failed")

    second = Cluster(tmp_path / "second", env=settings)
    second.cli("db", "restore", file)

    with second:
        assert second.client.run(run.dag_id, run.run_id).wait(PATIENCE).xcoms("work") == {"return_value": 2}


@pytest.mark.full
def test_one_line_moves_a_home_to_external_servers(cluster, empty, tmp_path, monkeypatch):
    """The home has the downloaded Postgres. On most machines that makes this a move to an older major version."""
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(downloaded("postgresql", DOWNLOADED_MAJOR)), prepend=os.pathsep)
        with Cluster(tmp_path) as embedded:
            snapshot.fill(embedded)
    external = {"BACKBEAT_DATABASE_URL": empty, "BACKBEAT_BROKER_URL": cluster.servers.broker_url[:-1] + "7"}
    settings = shlex.join(f"{name}={url}" for name, url in external.items())
    backbeat = shlex.quote(BACKBEAT)

    line = f"{backbeat} db backup - | env {settings} {backbeat} db restore -"
    subprocess.run(line, shell=True, env=environment(tmp_path), check=True)

    with Cluster(tmp_path, env=external) as moved:
        snapshot.read_back(moved.client)
        snapshot.go_on(moved.client)
