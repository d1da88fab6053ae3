import json
import subprocess
import sys
from datetime import timedelta

import pytest
from cryptography.fernet import Fernet

import backbeat
from backbeat.errors import InvalidInputError
from backbeat.settings import Settings
from tests.support import programs
from tests.support.cluster import Cluster

KEY = Fernet.generate_key().decode()


@pytest.fixture
def airflow_home(tmp_path):
    def write(text, **variables):
        (tmp_path / "airflow").mkdir(exist_ok=True)
        (tmp_path / "airflow/airflow.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
        return programs.environment(tmp_path / "home", AIRFLOW_HOME=tmp_path / "airflow", **variables)

    return write


def test_ours_come_before_airflows_variables_and_those_before_its_file(airflow_home, tmp_path):
    settings = Settings.load(
        airflow_home(
            "[core]\nmax_active_runs_per_dag = 1\nmax_active_tasks_per_dag = 1\ndagbag_import_timeout = 1\n",
            AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG=2,
            AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT=2,
            BACKBEAT_PARSE_TIMEOUT=3,
        )
    )
    assert (settings.max_active_runs_per_dag, settings.max_active_tasks_per_dag, settings.parse_timeout) == (1, 2, 3)
    assert (settings.dags_folder, settings.plugins_folder) == (tmp_path / "airflow/dags", tmp_path / "airflow/plugins")


def test_airflows_database_and_broker_are_never_taken(airflow_home):
    text = "[database]\nsql_alchemy_conn = postgresql://db/airflow\n[celery]\nbroker_url = redis://queue\n"
    settings = Settings.load(airflow_home(text))
    assert (settings.database_url, settings.broker_url) == (None, None)


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("dags_are_paused_at_creation = f  # not here", "dags_are_paused_at_creation", False),
        ("default_timezone = utc", "default_timezone", "UTC"),
        ("dagbag_import_timeout = -1", "parse_timeout", 86400),
        ("default_task_execution_timeout =", "default_task_execution_timeout", None),
        ('default_timezone = "Asia/Tokyo"  # the office', "default_timezone", "Asia/Tokyo"),
        ("DAG_CONCURRENCY: 5", "max_active_tasks_per_dag", 5),
        ("fernet_key_cmd = echo printed", "fernet_key", "printed"),
    ],
)
def test_values_are_read_as_airflow_reads_them(airflow_home, line, name, value):
    assert getattr(Settings.load(airflow_home(f"\ufeff[core]\r\n{line}\r\n")), name) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[core]\nmax_active_runs_per_dag = many", r"max_active_runs_per_dag in .*airflow.cfg.*'many' cannot be used"),
        ("[core]\n\nhunter2", r"airflow.cfg:3: Expected a \[section\], or `key = value` below one.$"),
        ("password = hunter2", r"airflow.cfg:1: Expected"),
        ("[core]\nfernet_key_cmd = false", "fernet_key_cmd in .* failed: exit status 1"),
        ("[core]".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(airflow_home, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Settings.load(airflow_home(text))


def test_config_shows_each_source_and_no_secret(airflow_home):
    env = airflow_home(
        f"[core]\nfernet_key = {KEY}\n[smtp]\nsmtp_password = hunter2\n",
        AIRFLOW__CORE__DEFAULT_TIMEZONE="Asia/Tokyo",
        BACKBEAT_DATABASE_URL="postgresql://me:hunter2@127.0.0.1/ours",
    )
    listed = programs.backbeat("config", "list", "-o", "json", env=env).stdout
    rows = {row["name"]: (row["value"], row["source"]) for row in json.loads(listed)}
    assert rows["default_timezone"] == ("Asia/Tokyo", "AIRFLOW__CORE__DEFAULT_TIMEZONE")
    assert rows["fernet_key"] == ("***", f"[core] fernet_key in {env['AIRFLOW_HOME']}/airflow.cfg")
    assert (rows["dags_folder"][1], rows["lease_seconds"][1]) == ("AIRFLOW_HOME", "default")
    assert KEY not in listed and "hunter2" not in listed

    def value(*name):
        done = programs.backbeat("config", "get-value", *name, env=env, check=False)
        return (done.stdout + done.stderr).strip()

    assert value("core", "default_timezone") == "Asia/Tokyo"
    assert value("smtp", "smtp_password") == "***"
    assert value("dag_folder") == "Error: There is no setting 'dag_folder'. Did you mean 'dags_folder'?"


def test_airflows_settings_reach_dags_but_its_key_does_not(airflow_home, tmp_path):
    env = airflow_home(
        "[core]\ndefault_task_retries = 2\ndefault_task_retry_delay = 7\ndefault_pool_task_slot_count = 9\n"
        "max_active_runs_per_dag = 3\n[scheduler]\ncatchup_by_default = False\ncreate_cron_data_intervals = False\n",
        AIRFLOW__CORE__FERNET_KEY=KEY,
        BACKBEAT_MAX_ACTIVE_RUNS_PER_DAG=4,
    )
    source = """
        import os, sys
        from datetime import datetime
        from airflow import DAG
        from airflow.configuration import conf
        from airflow.decorators import task

        with DAG("configured", schedule="@yearly", start_date=datetime(2020, 1, 1), end_date=datetime(2020, 1, 2)):
            @task
            def look(task, data_interval_start, data_interval_end):
                return {
                    "seen": repr([os.environ, sys.orig_argv, conf.as_dict()]),
                    "retries": [task.retries, task.retry_delay],
                    "span": data_interval_end - data_interval_start,
                    "runs": conf.getint("core", "max_active_runs_per_dag"),
                }
            look()
    """
    with Cluster(tmp_path / "home", env=env) as cluster:
        found = cluster.run(source, logical_date="2020-01-01").xcoms("look")["return_value"]
        assert KEY not in found.pop("seen")
        assert found == {"retries": [2, timedelta(seconds=7)], "span": timedelta(0), "runs": 4}
        assert not cluster.client.dag("configured").spec.catchup
        assert [pool.slots for pool in cluster.client.pools()] == [9]
        assert cluster.servers.secret_key == KEY

        cluster.client.set_variable("kept", "readable")
        with backbeat.Client(settings=Settings.load(programs.environment(tmp_path / "home"))) as without_airflow:
            assert without_airflow.vault.variable("kept").value == "readable"


def test_importing_the_settings_loads_nothing_heavy():
    code = "import sys, backbeat.settings; print({'configparser', 'subprocess', 'pendulum'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
