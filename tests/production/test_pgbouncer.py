"""Behind PgBouncer in transaction mode."""

import contextlib

import psycopg2
import pytest
import sqlalchemy as sa

import backbeat
from backbeat.errors import InvalidInputError
from backbeat.settings import Settings
from backbeat.store.database import Database, Statement
from tests.chaos.storm import Storm
from tests.production.pgbouncer import pgbouncer
from tests.support import programs
from tests.support.databases import new_database, query
from tests.support.wait import PATIENCE, until

pytestmark = pytest.mark.full

SHOWN = "concat_ws(' ', current_setting('timezone'), current_setting('jit'), current_setting('transaction_isolation'))"

TRACES = """
    SELECT name || '=' || setting FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT pg_listening_channels()
    UNION ALL SELECT locktype FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'
"""


def traces(pooled_url, size):
    """What other clients would find in the pool's sessions. All are taken at once, so that none is missed."""
    found = []
    with contextlib.ExitStack() as stack:
        for _ in range(size):
            cursor = stack.enter_context(contextlib.closing(psycopg2.connect(pooled_url))).cursor()
            # The pool would drop a session that is left in a transaction.
            stack.callback(cursor.connection.rollback)
            cursor.execute(TRACES)
            found += cursor.fetchall()
    return found


def through(pooled_url, direct_url):
    return {"BACKBEAT_DATABASE_URL": pooled_url, "BACKBEAT_DIRECT_DATABASE_URL": direct_url}


@pytest.fixture
def empty_url(cluster):
    return new_database(cluster.servers.database_url)


class PooledStorm(Storm):
    def __init__(self, home, stack, **options):
        super().__init__(home, **options)
        self._stack = stack

    def _set_off(self):
        stage = self._stage
        self._pooled_url = self._stack.enter_context(pgbouncer(stage.postgres.url, stage.home, size=4))
        stage.env |= through(self._pooled_url, stage.postgres.url)
        stage.client = self._stack.enter_context(backbeat.Client(settings=Settings.load(stage.env)))
        super()._set_off()

    def _leaks(self):
        yield from super()._leaks()
        self.traces = traces(self._pooled_url, size=4)


def test_random_dags_on_four_shared_sessions_break_no_promise_and_leave_no_trace(tmp_path):
    with contextlib.ExitStack() as stack:
        storm = PooledStorm(tmp_path, stack, seed=1, runs=40, faults=["the answer to a commit is lost"])
        assert storm.blow() == []
    assert storm.traces == []


def test_a_task_and_a_waiting_command_outlast_a_restart_of_postgres_behind_it(stage, gates):
    stage.add(
        gates.source("""
        with DAG("pooled", schedule=None):
            gate("first") >> task(lambda: sorted(filter(lambda name: "_URL" in name, os.environ)), task_id="names")()
        """)
    )
    with pgbouncer(stage.postgres.url, stage.home) as url:
        stage.env |= through(url, stage.postgres.url)
        with stage.start_worker() as worker:
            waiting = stage.start_cli("dags", "trigger", "pooled", "--wait")
            gates.wait_for("first")
            with stage.postgres.killed():
                gates.open()
                until(lambda: "end first" in gates.ledger)
                waiting.wait_for("Still waiting")
            assert waiting.wait() == 0, waiting.log
    [run] = stage.client.runs("pooled")
    assert not [name for name in run.wait(PATIENCE).xcoms("names")["return_value"] if "BACKBEAT" in name]
    assert "Traceback" not in worker.log


def test_each_query_has_our_settings_whatever_others_have_set_and_theirs_stay(empty_url, tmp_path):
    with pgbouncer(empty_url, tmp_path, size=1) as url, contextlib.closing(Database(url)) as database:
        query(url, "SET jit = on; SET default_transaction_isolation = serializable")
        before = traces(url, size=1)
        for begin in (False, True):
            with database.session(begin=begin) as session:
                assert session.select(sa.select(sa.text(SHOWN)), str) == ["UTC off read committed"]
                assert session.one(Statement(f"SELECT {SHOWN}", str)) == "UTC off read committed"
            with pytest.raises(InvalidInputError), database.session(begin=begin) as session:
                session.one(Statement("SELECT 1 / :zero", int), zero=0)
        assert traces(url, size=1) == before and len(before) == 2


def test_a_direct_connection_is_set_up_once_and_needs_no_second_url(empty_url):
    with contextlib.closing(Database(empty_url)) as database, database.engine.connect() as connection:
        assert database.direct is database
        assert connection.scalar(sa.text(f"SELECT {SHOWN}")) == "UTC off read committed"


def test_a_statement_that_the_pool_has_kept_from_before_a_migration_is_prepared_again(empty_url, tmp_path):
    everything = Statement("SELECT * FROM changing", int)
    with pgbouncer(empty_url, tmp_path, size=1) as url:
        for number, kind in enumerate(("int", "bigint")):
            query(url, f"DROP TABLE IF EXISTS changing; CREATE TABLE changing AS SELECT {number}::{kind}")
            with contextlib.closing(Database(url)) as database, database.session() as session:
                assert [session.one(everything) for _ in range(2)] == [number] * 2


def test_the_direct_url_must_give_sessions_of_their_own_on_the_same_database(cluster, empty_url, tmp_path):
    with pgbouncer(empty_url, tmp_path) as url, pgbouncer(empty_url, tmp_path, mode="session") as by_session:
        refusals = {
            None: "Set BACKBEAT_DIRECT_DATABASE_URL",
            url: "a pooler in transaction mode",
            cluster.servers.database_url: "another database",
        }
        for direct_url, refusal in refusals.items():
            database = Database(url, direct_url=direct_url)
            with contextlib.closing(database), pytest.raises(InvalidInputError, match=refusal):
                _ = database.direct
        with contextlib.closing(Database(url, direct_url=by_session)) as database:
            assert database.direct.url == Database(by_session).url
        assert traces(url, size=3) == []


def test_commands_that_need_a_session_say_so_and_the_others_work_without(cluster, empty_url, tmp_path):
    needing = [["scheduler"], ["db", "backup", tmp_path / "backup"]]
    with pgbouncer(empty_url, tmp_path, size=1) as url:
        env = programs.environment(tmp_path, BACKBEAT_DATABASE_URL=url, BACKBEAT_BROKER_URL=cluster.servers.broker_url)
        programs.backbeat("db", "migrate", env=env)
        for command in needing:
            refused = programs.backbeat(*command, env=env, check=False)
            [line] = refused.stderr.splitlines()
            assert refused.returncode == 1 and "Set BACKBEAT_DIRECT_DATABASE_URL" in line
        programs.backbeat(*needing[-1], env=env | through(url, empty_url))
        reset = programs.backbeat("db", "reset", "--yes", env=env | through(url, empty_url), check=False)
        assert reset.returncode == 1 and "hides who else" in reset.stderr
        assert traces(url, size=1) == []
