import zipfile
from datetime import UTC, datetime

import pytest

from tests.support.wait import until
from tests.surroundings.outcomes import finished, finished_runs, result, states

MONDAY = datetime(2024, 1, 15, 23, tzinfo=UTC)


def test_a_run_s_first_task_finds_its_note_and_who_triggered_it(cluster):
    cluster.add("""
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.sdk import DAG, task

        with DAG("noted"):
            task(task_id="read")(lambda dag_run: [dag_run.note, dag_run.triggering_user_name])()

        with DAG("noting"):
            TriggerDagRunOperator(task_id="start", trigger_dag_id="noted", trigger_run_id="child", note="From a task")
    """)
    client = cluster.client

    with pytest.raises(ValueError, match="A note is at most 1,000"):
        client.trigger("noted", run_id="refused", note="x" * 1001)
    client.trigger("noted", run_id="plain")
    client.trigger("noted", run_id="by_hand", note="Rerun for finance")
    finished(client.trigger("noting"))

    assert {run.run_id: result(finished(run), "read") for run in client.runs("noted")} == {
        "plain": [None, client.actor.username],
        "by_hand": ["Rerun for finance", client.actor.username],
        "child": ["From a task", None],
    }


def test_trigger_dag_run_starts_waits_for_and_resets_runs(cluster):
    cluster.add("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator as Trigger

        with DAG("triggered", schedule=None):
            task(task_id="divide")(lambda dag_run: [6 / dag_run.conf["by"], dag_run.conf.get("day")])()

        with DAG("triggering", schedule=None, default_args={"trigger_dag_id": "triggered"}):
            first = dict(trigger_run_id="first", conf={"by": 2, "day": "{{ ds }}"}, wait_for_completion=True)
            Trigger(task_id="waits", **first) >> Trigger(task_id="resets", reset_dag_run=True, **first) >> [
                Trigger(task_id="exists", **first),
                Trigger(task_id="skips", skip_when_already_exists=True, **first),
            ]
            Trigger(task_id="defers", conf={"by": 3}, wait_for_completion=True, deferrable=True)
            Trigger(task_id="sees_failure", conf={"by": 0}, wait_for_completion=True, deferrable=True)
            Trigger(task_id="leaves", conf={"by": 0}, execution_date="{{ ds }}")
            Trigger(task_id="typo", trigger_dag_id="trigered")
    """)

    run = finished(cluster.client.trigger("triggering", logical_date=MONDAY))

    assert states(run) == {
        "waits": "success",
        "resets": "success",
        "exists": "failed",
        "skips": "skipped",
        "defers": "success",
        "sees_failure": "failed",
        "leaves": "success",
        "typo": "failed",
    }
    children = {child.run_id: child for child in finished_runs(cluster, "triggered", 4)}
    assert result(children["first"], "divide") == [3, "2024-01-15"]
    assert [task.try_number for task in children["first"].tasks()] == [2]
    assert children[run.xcoms("leaves")["trigger_run_id"]].logical_date == MONDAY.replace(hour=0)
    assert "Did you mean 'triggered'?" in run.log("typo")


def test_a_wait_for_a_triggered_run_fails_when_that_run_is_deleted(cluster):
    cluster.add(
        """
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator as Trigger

        with DAG("never_starts", schedule=None):
            EmptyOperator(task_id="nothing")

        with DAG("left_waiting", schedule=None):
            for name in ("sleeps", "defers"):
                Trigger(task_id=name, trigger_dag_id="never_starts", trigger_run_id=name, wait_for_completion=True,
                        deferrable=name == "defers")
        """,
        unpause=False,
    )
    cluster.client.unpause("left_waiting")
    run = cluster.client.trigger("left_waiting")
    until(lambda: len(cluster.client.runs("never_starts")) == 2 and states(run)["defers"] == "deferred")

    for name in ("sleeps", "defers"):
        cluster.client.delete_run("never_starts", name)

    assert states(finished(run)) == {"sleeps": "failed", "defers": "failed"}
    for name in ("sleeps", "defers"):
        assert f"The run {name} of never_starts was deleted" in run.log(name)


def test_latest_only_skips_in_all_scheduled_runs_but_the_latest(cluster):
    start = datetime.now(UTC).replace(microsecond=0)
    cluster.add(f"""
        from datetime import datetime, timedelta
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator
        from airflow.operators.latest_only import LatestOnlyOperator

        start = datetime.fromisoformat("{start.isoformat()}") - timedelta(days=2, hours=12)
        with DAG("latest_only", schedule=timedelta(days=1), start_date=start, catchup=True):
            LatestOnlyOperator(task_id="latest") >> EmptyOperator(task_id="publish")
    """)

    assert [states(run)["publish"] for run in finished_runs(cluster, "latest_only", 2)] == ["skipped", "success"]
    assert states(finished(cluster.client.trigger("latest_only")))["publish"] == "success"


def test_branches_on_the_day_and_the_time_of_the_run(cluster):
    run = cluster.run(
        """
        from datetime import time
        from airflow import DAG
        from airflow.operators.datetime import BranchDateTimeOperator
        from airflow.operators.empty import EmptyOperator
        from airflow.operators.weekday import BranchDayOfWeekOperator
        from airflow.utils.weekday import WeekDay

        def branch(operator, name, **arguments):
            yes, no = EmptyOperator(task_id=f"{name}_yes"), EmptyOperator(task_id=f"{name}_no")
            operator(task_id=name, follow_task_ids_if_true=yes.task_id, follow_task_ids_if_false=no.task_id,
                     use_task_logical_date=True, **arguments) >> [yes, no]

        with DAG("time_branches", schedule=None):
            branch(BranchDayOfWeekOperator, "weekend", week_day=[WeekDay.SATURDAY, "Sunday"])
            branch(BranchDateTimeOperator, "night", target_lower=time(22), target_upper=time(6))
            branch(BranchDateTimeOperator, "morning", target_lower=None, target_upper=time(12))
        """,
        logical_date=MONDAY,
    )
    assert {name for name, state in states(run).items() if state == "skipped"} == {
        "weekend_yes",
        "night_no",
        "morning_yes",
    }


def test_functions_run_under_another_python(cluster):
    run = cluster.run(
        """
        import sys
        from airflow import DAG
        from airflow.decorators import task
        from airflow.operators.empty import EmptyOperator

        with DAG("other_pythons", schedule=None, params={"size": 2}):
            @task.virtualenv(system_site_packages=False, env_vars={"COLOUR": "red"})
            def isolated(numbers: DAG, logical_date=None, params=None):
                import importlib.util, os
                print("from inside")
                celery = importlib.util.find_spec("celery")
                return [sum(numbers), logical_date.day, params, os.environ["COLOUR"], celery]

            @task.virtualenv
            def shared(**context):
                return context["logical_date"].add(days=1).to_date_string()

            @task.external_python(python=sys.executable)
            def raises():
                raise KeyError("colour")

            @task.external_python(python=sys.executable, skip_on_exit_code=7)
            def skips():
                raise SystemExit(7)

            @task.branch_external_python(python=sys.executable)
            def choose():
                return "left"

            isolated(task(task_id="each")(lambda n: n).expand(n=[1, 2])), shared(), raises(), skips()
            choose() >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
        """,
        logical_date=MONDAY,
    )
    assert result(run, "isolated") == [3, 15, {"size": 2}, "red", None]
    assert "from inside" in run.log("isolated")
    assert result(run, "shared") == "2024-01-16"
    assert [task.error for task in run.tasks() if task.state == "failed"] == ["AirflowException: KeyError: 'colour'"]
    assert {name for name, state in states(run).items() if state == "skipped"} == {"skips", "right"}


@pytest.mark.full
def test_requirements_are_installed_once_in_a_cached_environment(cluster, tmp_path):
    with zipfile.ZipFile(tmp_path / "answer-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "VALUE = 42")
        wheel.writestr("answer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
        wheel.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("answer-1.dist-info/RECORD", "")
    run = cluster.run(f"""
        from airflow import DAG
        from airflow.decorators import task

        @task.virtualenv(requirements=["answer==1"], index_urls=[], pip_install_options=["-f", "{tmp_path}"],
                         venv_cache_path="{tmp_path}/cache")
        def ask():
            import answer
            return answer.VALUE

        with DAG("cached_environment", schedule=None):
            ask(), ask()
    """)
    assert [result(run, name) for name in ("ask", "ask__1")] == [42, 42]
    assert (run.log("ask") + run.log("ask__1")).count("Making a virtual environment") == 1
