"""`import-airflow` on small databases in the shape of Airflow 2's. test_import_real.py has Airflow make them."""

import pickle
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.fernet import Fernet

from backbeat.importing import history
from tests.support.network import free_port
from tests.support.wait import PATIENCE, until

SCHEMA = """
    CREATE TABLE dag (dag_id, fileloc, is_paused, is_active);
    CREATE TABLE dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end,
                          end_date, conf);
    CREATE TABLE task_instance (dag_id, run_id, task_id, state, try_number);
    CREATE TABLE variable (key, val, is_encrypted);
    CREATE TABLE connection (conn_id, password, is_encrypted);
    CREATE TABLE slot_pool (pool, slots);
"""

DAILY = """
    from datetime import datetime
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator

    with DAG({dag_id!r}, schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 4)):
        EmptyOperator(task_id="load", depends_on_past={depends_on_past})
"""


def day(number):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number - 1)


class Airflow:
    def __init__(self, path, cluster):
        self.path, self.cluster = path, cluster
        self.database = sqlite3.connect(path, isolation_level=None)
        self.database.executescript(f"PRAGMA synchronous = off; {SCHEMA}")

    def insert(self, table, *values):
        self.database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def dag(self, dag_id, states, *, paused=False, here=True, depends_on_past=False, conf=None):
        """`states` are those of the runs by their day."""
        self.insert("dag", dag_id, f"/opt/airflow/dags/{dag_id}.py", paused, True)
        for number, state in states.items():
            start, end = (f"{day(each):%Y-%m-%d %H:%M:%S.%f}" for each in (number, number + 1))
            run_id = f"scheduled__{day(number).isoformat()}"
            self.insert("dag_run", dag_id, run_id, "scheduled", state, start, start, end, end, conf)
            self.insert("task_instance", dag_id, run_id, "load", state, 1)
        if here:
            self.cluster.add(DAILY.format(dag_id=dag_id, depends_on_past=depends_on_past), unpause=False)

    def bring(self, *arguments, check=True):
        done = self.cluster.cli("import-airflow", f"sqlite:///{self.path}", *arguments, check=check)
        return done.stdout + done.stderr


@pytest.fixture
def airflow(tmp_path, cluster):
    made = Airflow(tmp_path / "air flow #1.db", cluster)
    yield made
    made.database.close()


def states(cluster, dag_id):
    return {run.logical_date.day: run.state for run in cluster.client.runs(dag_id)}


def test_catch_up_repeats_no_date_even_one_whose_run_was_cleaned_away(airflow, cluster):
    airflow.dag("import_cleaned", {2: "success", 3: "running"})
    assert "1 unfinished run" in airflow.bring()
    until(lambda: states(cluster, "import_cleaned") == {2: "success", 3: "success", 4: "success"})


def test_a_failure_in_airflow_holds_back_the_next_date_until_it_is_cleared(airflow, cluster):
    airflow.dag("import_past", {1: "success", 2: "failed"}, depends_on_past=True)
    airflow.bring()
    until(lambda: states(cluster, "import_past") == {1: "success", 2: "failed", 3: "running", 4: "running"})
    _, failed, waiting, last = cluster.client.runs("import_past")
    assert waiting.tasks()[0].try_number == 0

    cluster.client.clear("import_past", run_id=failed.run_id)
    assert last.wait(PATIENCE).state == "success"
    assert failed.tasks()[0].try_number == 2


def test_a_dry_run_counts_and_changes_nothing(airflow, cluster):
    airflow.dag("import_dry", {1: "success"})
    airflow.insert("variable", "import_dry", "1", False)
    before = airflow.path.read_bytes()
    assert "Would bring over from Airflow 2: 1 Variable, 1 run, 1 task state." in airflow.bring("--dry-run")
    assert (cluster.client.runs("import_dry"), cluster.client.vault.variable("import_dry")) == ([], None)
    assert cluster.client.dag("import_dry").is_paused
    assert next(cluster.client.coming_runs("import_dry")).interval.start == day(1)
    assert airflow.path.read_bytes() == before


def test_a_repeat_takes_what_airflow_ran_again_and_keeps_what_was_changed_here(airflow, cluster):
    airflow.dag("import_twice", {1: "failed", 2: "failed"})
    airflow.insert("variable", "import_mark", "theirs", False)
    airflow.bring("--keep-paused")
    cluster.client.set_variable("import_mark", "ours")
    cluster.client.mark_run("import_twice", cluster.client.runs("import_twice")[1].run_id, "success")
    airflow.database.execute("UPDATE dag_run SET state = 'success' WHERE execution_date < '2024-01-02'")
    airflow.database.execute("UPDATE task_instance SET state = 'skipped'")

    assert "kept (--overwrite takes Airflow's): 1 Variable: import_mark" in airflow.bring("--keep-paused")
    assert [run.tasks()[0].state for run in cluster.client.runs("import_twice")] == ["skipped", "success"]
    assert cluster.client.vault.variable("import_mark").value == "ours"
    airflow.bring("--keep-paused", "--overwrite")
    assert cluster.client.vault.variable("import_mark").value == "theirs"


def test_a_dag_that_has_moved_is_not_paused_by_a_later_import(airflow, cluster):
    airflow.dag("import_moved", {3: "success"}, paused=True)
    airflow.bring()
    cluster.client.unpause("import_moved")
    until(lambda: 4 in states(cluster, "import_moved"))
    assert "1 paused flag: import_moved" in airflow.bring()
    assert not cluster.client.dag("import_moved").is_paused


def test_a_dag_whose_file_arrives_later_keeps_its_place(airflow, cluster):
    airflow.dag("import_late", {1: "success", 2: "success", 3: "success"}, here=False)
    assert "does not load here: import_late" in airflow.bring()
    assert "import_late" not in [dag.dag_id for dag in cluster.client.dags()]
    cluster.add(DAILY.format(dag_id="import_late", depends_on_past=False), unpause=False)
    until(lambda: states(cluster, "import_late") == {4: "success"})
    assert "3 runs" in airflow.bring()


def test_an_unfinished_date_that_the_schedule_has_passed_comes_with_its_command(airflow):
    airflow.dag("import_hole", {1: "running", 2: "success"}, paused=True)
    assert "backbeat dags backfill import_hole -s 2024-01-01T00:00:00+00:00" in airflow.bring()


def test_a_history_of_several_pages_comes_whole(airflow, cluster):
    count = 2 * history.RUNS_AT_ONCE + 1
    airflow.dag("import_long", dict.fromkeys(range(1, count + 1), "success"), paused=True)
    airflow.insert("task_instance", "import_long", f"scheduled__{day(1).isoformat()}", "retired", "success", 1)
    said = airflow.bring()
    assert f"{count} runs, {count} task states" in said
    assert "import_long.retired" in said
    assert len(cluster.client.runs("import_long")) == count


def test_a_pickled_conf_is_never_loaded(airflow, cluster, tmp_path):
    class Trace:
        def __reduce__(self):
            return open, (str(tmp_path / "loaded"), "w")

    airflow.dag("import_pickle", {1: "success"}, paused=True, conf=pickle.dumps(Trace()))
    assert "The conf of 1 run" in airflow.bring()
    assert not (tmp_path / "loaded").exists()


def test_secrets_need_the_key_and_any_of_rotated_keys_will_do(airflow, cluster):
    old, new = Fernet.generate_key().decode(), Fernet.generate_key().decode()
    airflow.insert("connection", "import_locked", Fernet(old).encrypt(b"hunter2").decode(), True)

    assert "Fernet key (give it with --fernet-key): Connection import_locked" in airflow.bring()
    assert "This Fernet key opens none" in airflow.bring("--fernet-key", new, check=False)
    assert "This is not a Fernet key" in airflow.bring("--fernet-key", "short", check=False)
    assert cluster.client.vault.connection("import_locked") is None
    assert "hunter2" not in airflow.bring("--fernet-key", f"{new},{old}")
    assert cluster.client.vault.connection("import_locked").password == "hunter2"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("airflow.db", "Give Airflow's database as a URL"),
        ("sqlite:///{folder}/absent.db", "unable to open database file"),
        ("nosuch://me:hunter2@127.0.0.1/airflow", "SQLAlchemy cannot open"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/airflow", "Connection refused"),
        ("{ours}", "it has no table"),
    ],
)
def test_a_bad_url_gets_one_line_without_its_password(url, cause, cluster, tmp_path):
    url = url.format(folder=tmp_path, port=free_port(), ours=cluster.servers.database_url)
    done = cluster.cli("import-airflow", url, check=False)
    [line] = done.stderr.splitlines()
    assert (done.returncode, cause in line, "hunter2" in line) == (1, True, False), line
    assert not any(tmp_path.iterdir())
