"""The folder, and the runs that schedules ask for."""

import os
import signal
import sys
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import psutil
import pytest

from backbeat.errors import ConflictError
from tests.support.cluster import Cluster
from tests.support.wait import PATIENCE, until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two schedulers, and little patience with a file."""
    with Cluster(tmp_path_factory.mktemp("schedulers"), schedulers=2, env={"BACKBEAT_PARSE_TIMEOUT": 3}) as own:
        yield own


def dag_file(dag_id, arguments="schedule=None", more=""):
    return (
        "from datetime import *\nimport pendulum\nfrom airflow import DAG\n"
        "from airflow.operators.python import PythonOperator\n"
        f"with DAG({dag_id!r}, {arguments}):\n    PythonOperator(task_id='t', python_callable=lambda: None, {more})\n"
    )


def finished(cluster, dag_id, count):
    until(lambda: sum(run.record.state == "success" for run in cluster.client.runs(dag_id)) >= count)
    return cluster.client.runs(dag_id)


def errors(cluster):
    return {problem.filepath: problem.error for problem in cluster.client.import_errors()}


def listed(cluster):
    return {dag.dag_id: dag.filepath for dag in cluster.client.dags()}


def test_two_schedulers_catch_up_each_date_once_and_one_at_a_time(cluster):
    zone = "start_date=pendulum.datetime(2024, 3, 25, tz='Europe/Berlin'), end_date=datetime(2024, 4, 3)"
    cluster.add(dag_file("catching_up", f"schedule='@daily', max_active_runs=1, {zone}"))
    runs = finished(cluster, "catching_up", 10)

    winter = [datetime(2024, 3, 24, 23, tzinfo=UTC) + timedelta(days=n) for n in range(7)]
    summer = [datetime(2024, 3, 31, 22, tzinfo=UTC) + timedelta(days=n) for n in range(3)]
    assert [run.logical_date for run in runs] == winter + summer
    assert runs[0].run_id == "scheduled__2024-03-24T23:00:00+00:00"
    assert all(a.record.end_date <= b.record.start_date for a, b in pairwise(runs))


def test_catch_up_passes_over_a_date_that_a_backfill_has_had(cluster):
    dates = "start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 4)"
    cluster.add(dag_file("after_backfill", f"schedule=timedelta(days=1), {dates}"), unpause=False)
    cluster.client.wait(cluster.client.backfill("after_backfill", "2024-01-02", "2024-01-03"), timeout=PATIENCE)
    cluster.client.unpause("after_backfill")
    kinds = [run.record.run_type for run in finished(cluster, "after_backfill", 4)]
    assert kinds == ["scheduled", "backfill", "backfill", "scheduled"]


def test_without_catch_up_only_the_latest_interval_runs_and_once_means_once(cluster):
    cluster.add(dag_file("latest", "schedule='@yearly', catchup=False, start_date=datetime(2015, 1, 1)"))
    cluster.add(dag_file("once", "schedule='@once', start_date=datetime(2020, 1, 1)"))
    [latest], [once] = finished(cluster, "latest", 1), finished(cluster, "once", 1)
    assert (latest.logical_date.year, once.logical_date.year) == (datetime.now(UTC).year - 1, 2020)
    assert cluster.client.dag("latest").next_run.interval.start.year == datetime.now(UTC).year
    assert cluster.client.dag("once").next_run is None


@pytest.mark.skipif(sys.platform != "linux", reason="Only there can a signal be aimed at one thread.")
def test_a_term_that_does_not_wake_the_main_thread_stops_the_scheduler(cluster):
    with cluster.start_scheduler() as scheduler:
        scheduler.wait_for("The scheduler is running")
        cluster.sync()
        first_other = min(thread.id for thread in psutil.Process(scheduler.pid).threads() if thread.id != scheduler.pid)

        os.kill(first_other, signal.SIGTERM)

        assert scheduler.wait() == 0


def test_a_run_waits_for_its_time(cluster):
    cluster.add(dag_file("ticking", "schedule=timedelta(seconds=1), catchup=False, start_date=datetime(2024, 1, 1)"))
    cluster.add(dag_file("later"))
    later = cluster.client.trigger("later", logical_date=datetime.now(UTC) + timedelta(seconds=1))
    ticks = finished(cluster, "ticking", 2)[:2]
    cluster.client.pause("ticking")
    assert all(run.record.start_date >= run.record.run_after for run in [*ticks, later.wait(PATIENCE)])


def test_a_missed_sla_is_reported_to_the_dags_callback(cluster):
    callback = "sla_miss_callback=lambda dag, tasks, blocking, slas, tis: print('late:', slas[0].task_id)"
    arguments = f"schedule='@once', start_date=datetime(2024, 1, 1), {callback}"
    cluster.add(dag_file("with_sla", arguments, "sla=timedelta(hours=1), queue='unserved'"))
    until(lambda: cluster.client.runs("with_sla"))
    [run] = cluster.client.runs("with_sla")
    until(lambda: "late: t" in run.callback_log())


def test_a_task_that_fails_before_its_deadline_misses_its_sla(cluster):
    cluster.add(f"""
        from datetime import datetime, timedelta
        from airflow import DAG
        from airflow.decorators import task

        def late(dag, tasks, blocking, slas, tis):
            print("late:", slas[0].task_id)

        start = datetime.fromisoformat("{datetime.now(UTC).isoformat()}")
        with DAG("failed_in_time", schedule="@once", start_date=start, sla_miss_callback=late):
            task(task_id="t", sla=timedelta(seconds=4))(lambda: 1 / 0)()
    """)
    [run] = until(lambda: cluster.client.runs("failed_in_time"))
    until(lambda: "late: t" in run.callback_log())


def test_a_broken_or_deleted_file_takes_its_dag_away_and_leaves_its_history(cluster):
    run = cluster.run(dag_file("fragile"))
    filepath = listed(cluster)["fragile"]

    cluster.write(dag_file("fragile") + "raise KeyError('oops')\n", filepath)
    until(lambda: filepath in errors(cluster) and "fragile" not in listed(cluster))
    cluster.sync()
    assert errors(cluster)[filepath].startswith(f"{filepath}:7: KeyError: 'oops'")
    with pytest.raises(ConflictError, match="fails to load"):
        cluster.client.trigger("fragile")

    (cluster.dags_folder / filepath).unlink()
    until(lambda: filepath not in errors(cluster))
    cluster.add(dag_file("fragile"), "moved/fragile", unpause=False)
    assert [each.run_id for each in cluster.client.runs("fragile")] == [run.run_id]
    assert not cluster.client.dag("fragile").is_paused


def test_a_file_that_hangs_exits_or_crashes_harms_only_itself(cluster):
    heading = "import airflow, ctypes, os, sys, time  # a dag\n"
    cluster.write(heading + "while True:\n    try: time.sleep(9)\n    except BaseException: pass\n", "hangs")
    cluster.write(heading + "sys.exit(2)\n", "exits")
    cluster.write(heading + "os._exit(4)\n", "vanishes")
    cluster.write(heading + "ctypes.string_at(0)\n", "crashes")
    assert cluster.run(dag_file("bystander")).state == "success"

    until(lambda: {"hangs.py", "exits.py", "vanishes.py", "crashes.py"} <= errors(cluster).keys())
    assert errors(cluster)["hangs.py"].startswith("hangs.py:3: Still loading after 3 s")
    assert errors(cluster)["exits.py"].startswith("exits.py:2: ")
    assert "exited with code 4" in errors(cluster)["vanishes.py"]
    assert "killed by signal 11" in errors(cluster)["crashes.py"]
    (cluster.dags_folder / "hangs.py").unlink()


def test_a_copy_of_a_file_cannot_take_its_dag_until_the_original_has_gone(cluster):
    cluster.add(dag_file("twice"), "original")
    cluster.write(dag_file("twice"), "a_copy")
    until(lambda: "a_copy.py" in errors(cluster))
    assert errors(cluster)["a_copy.py"] == "a_copy.py: The dag_id 'twice' is already used in original.py."
    assert listed(cluster)["twice"] == "original.py"

    cluster.write("from airflow import DAG, (", "original")
    until(lambda: "original.py" in errors(cluster))
    cluster.write(dag_file("twice"), "original")
    until(lambda: "SyntaxError" not in errors(cluster).get("original.py", ""))
    assert listed(cluster)["twice"] == "original.py"

    (cluster.dags_folder / "original.py").unlink()
    until(lambda: listed(cluster).get("twice") == "a_copy.py" and "a_copy.py" not in errors(cluster))


def test_a_parse_that_changes_nothing_makes_no_new_version(cluster):
    source = dag_file("steady", "schedule=None, start_date=datetime.now()", "op_args=[{'a', 'b', 'c'}, object()]")
    versions = []
    for text in (source, source, source + "# edited\n"):
        cluster.add(text, "steady")
        versions.append(cluster.client.dag("steady").version_id)
    assert versions[0] == versions[1] != versions[2]


def test_ignored_files_and_plain_scripts_are_never_run(cluster):
    (cluster.dags_folder / "team").mkdir()
    (cluster.dags_folder / "team" / ".airflowignore").write_text("# old work\ndrafts/\n*_test.py\n")
    for name in ("kept", "drafts/one", "one_test"):
        cluster.write(dag_file(name.replace("/", "_")), f"team/{name}")
    cluster.write("raise SystemExit('a script')", "team/script")
    cluster.client.sync()
    assert [path for path in [*listed(cluster).values(), *errors(cluster)] if "team/" in path] == ["team/kept.py"]
