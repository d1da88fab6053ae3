"""Databases that other releases have written."""

import json
import shutil

import pytest

from backbeat import Client
from backbeat.errors import BackbeatError
from backbeat.ports import is_listening
from backbeat.store import migrate
from tests.store import snapshot
from tests.support.cluster import Cluster
from tests.support.command_line import CommandLine
from tests.support.databases import new_database, query, rows_of, schema_of
from tests.support.network import fetch, free_port
from tests.support.programs import BACKBEAT, Program
from tests.support.wait import until

NEXT_MIGRATION = """
from alembic import op

revision, down_revision = "9999", {previous!r}

def upgrade():
    op.execute("ALTER TABLE run ADD COLUMN colour text")
    op.execute("DELETE FROM xcom")
    op.execute("SELECT 1 / 0")
"""


@pytest.fixture
def url(cluster):
    return new_database(cluster.servers.database_url)


@pytest.mark.parametrize("revision", migrate.REVISIONS)
def test_a_filled_database_is_upgraded_with_all_that_it_holds_and_its_runs_go_on(revision, url, tmp_path):
    snapshot.load(revision, url)
    settings = {"BACKBEAT_DATABASE_URL": url, "BACKBEAT_SECRET_KEY": snapshot.KEY}
    upgraded = Cluster(tmp_path, env=settings)
    upgraded.dags_folder.mkdir()
    upgraded.write(snapshot.ORDERS, "orders.py")

    CommandLine(upgraded.env)("db migrate")

    with upgraded:
        snapshot.read_back(upgraded.client)
        snapshot.go_on(upgraded.client)


def test_a_migration_that_fails_halfway_changes_nothing(url, tmp_path, monkeypatch):
    snapshot.load(migrate.REVISIONS[-1], url)
    before = schema_of(url), rows_of(url)
    shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    (tmp_path / "migrations/versions/9999.py").write_text(NEXT_MIGRATION.format(previous=migrate.REVISIONS[-1]))
    monkeypatch.setattr(migrate, "MIGRATIONS", tmp_path / "migrations")

    with pytest.raises(Exception, match="division by zero"):
        migrate.migrate(url)

    assert (schema_of(url), rows_of(url)) == before


@pytest.fixture
def newer(cluster, url):
    """The environment of a service whose database a later release has migrated."""
    migrate.migrate(url)
    query(url, f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'")
    return cluster.env | {"BACKBEAT_DATABASE_URL": url}


@pytest.mark.parametrize("command", ["dags list", "db migrate", "db backup -", "db check-migrations -t 0"])
def test_a_command_refuses_a_newer_schema(newer, command):
    assert "newer than this release's. Upgrade Backbeat." in CommandLine(newer).refusal(command)


@pytest.mark.full
@pytest.mark.parametrize("service", ["scheduler", "worker"])
def test_a_scheduler_or_a_worker_ends_on_a_newer_schema_and_writes_nothing(newer, url, service, tmp_path):
    before = rows_of(url)
    with Program([BACKBEAT, service], newer, tmp_path / "log") as program:
        assert program.wait() == 1
    assert "newer than this release's. Upgrade Backbeat." in program.log
    assert "Traceback" not in program.log
    assert rows_of(url) == before


@pytest.mark.full
def test_the_web_server_serves_nothing_from_a_newer_schema(newer, url, tmp_path):
    port, before = free_port(), rows_of(url)
    with Program([BACKBEAT, "webserver", "--port", port], newer, tmp_path / "log"):
        until(lambda: is_listening(port))
        with pytest.raises(BackbeatError, match="newer than this release's"):
            Client(url=f"http://127.0.0.1:{port}", token="any").dags()
        assert json.loads(fetch(port, "/api/v2/monitor/health").text)["metadatabase"]["status"] == "unhealthy"
    assert rows_of(url) == before
