"""Tasks that start, clear and write to runs through Airflow's objects."""

from datetime import UTC, datetime

import pytest

from backbeat.rules.states import RunState
from tests.support.wait import until

TARGET = """
from airflow import DAG
from airflow.decorators import task

with DAG("{0}_target", schedule=None) as target:
    @task
    def first():
        return 1

    @task
    def each(number, ti, params):
        assert number != params.get("fail") or ti.try_number > 1

    first() >> [each.expand(number=[0, 1]), each.override(task_id="other").expand(number=[0, 1])]
"""

CALLER = """
from datetime import datetime, timezone
from airflow.models import XCom

def day(number):
    return datetime(2024, 1, number, tzinfo=timezone.utc)

with DAG("{0}", schedule=None):
    @task
    def call(ti, params):
        try:
            return eval(params["code"])
        except Exception as error:
            return f"{{type(error).__name__}}: {{error}}"

    call()
"""


class Pair:
    """A DAG to work on, and one whose task evaluates an expression."""

    def __init__(self, cluster, name):
        cluster.add((TARGET + CALLER).format(name))
        self.client, self.name, self.target = cluster.client, name, f"{name}_target"

    def call(self, code):
        return self.client.trigger(self.name, conf={"code": code}).wait().xcoms("call").get("return_value")

    def finished(self, day, **conf):
        return self.client.trigger(self.target, logical_date=datetime(2024, 1, day, tzinfo=UTC), conf=conf).wait()


@pytest.fixture(scope="module")
def pair(cluster):
    return Pair(cluster, "editing")


def second_tries(run):
    return {(task.task_id, task.map_index) for task in run.refresh().wait().tasks() if task.try_number == 2}


def test_create_dagrun_starts_a_run_once(pair):
    create = "target.create_dagrun('running', day(1), 'made', conf={'a': 1}, data_interval=(day(1), day(3)))"
    assert pair.call(f"[(run := {create}).run_id, run.conf, run.data_interval_end.day]") == ["made", {"a": 1}, 3]
    assert pair.client.run(pair.target, "made").wait().state is RunState.SUCCESS
    assert pair.call(create).startswith("DagRunAlreadyExists")


def test_clear_reruns_the_failed_tasks_between_two_dates(pair):
    inside, outside = pair.finished(10, fail=1), pair.finished(11, fail=1)
    arguments = "start_date=day(10), end_date=day(10), only_failed=True, exclude_task_ids={'other'}"
    assert pair.call(f"[ti.task_id for ti in target.clear({arguments}, dry_run=True)]") == ["each"]
    assert second_tries(inside) == set()
    assert pair.call(f"target.clear({arguments})") == 1
    assert (second_tries(inside), second_tries(outside)) == ({("each", 1)}, set())


def test_clear_takes_tasks_and_single_instances(pair):
    run = pair.finished(12)
    assert pair.call("target.clear(['first', ('each', 0), 'absent'], day(12), day(12))") == 2
    assert second_tries(run) == {("first", -1), ("each", 0)}
    assert "other map indexes" in pair.call("target.clear([('each', 0), ('other', 1)], day(12), day(12))")


def test_xcom_set_writes_to_another_dags_task(pair):
    run = pair.finished(20)
    assert pair.call(f"XCom.set('note', [1], 'first', target.dag_id, run_id={run.run_id!r})") is None
    assert pair.call("XCom.set('return_value', 2, 'first', target.dag_id, day(20))") is None
    assert run.xcoms("first") == {"note": [1], "return_value": 2}
    assert "no task 'absent'" in pair.call("XCom.set('note', 1, 'absent', target.dag_id, day(20))")
    assert "49,152" in pair.call("XCom.set('note', 'x' * 50_000, 'first', target.dag_id, day(20))")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("target.create_dagrun('success', run_id='a')", "does not support `create_dagrun(state=success)`"),
        ("target.create_dagrun('queued', day(2), run_type='scheduled')", "`create_dagrun(run_type=scheduled)`"),
        ("target.clear(dag_run_state=False)", "does not support `clear(dag_run_state=False)`"),
        ("XCom.set('a', 1, 'first', target.dag_id, run_id='absent')", "ValueError: The DAG editing_target has no run"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(pair, code, words):
    assert words in pair.call(code)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("set", "XCom.set('note', 1, 'earlier', ti.dag_id, run_id=ti.run_id)"),
        ("clear", "dag.clear()"),
        ("create", "dag.create_dagrun('queued', run_id='another')"),
    ],
)
def test_a_try_that_is_no_longer_its_workers_changes_nothing(cluster, tmp_path, name, call):
    run = cluster.run(f"""
        import pathlib, signal
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import XCom

        with DAG("too_late_to_{name}", schedule=None):
            @task
            def earlier():
                pass

            @task
            def late(ti, dag):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                ti.set_state("failed")
                try:
                    {call}
                except Exception as error:
                    pathlib.Path("{tmp_path}/error").write_text(str(error))

            earlier() >> late()
    """)
    until(lambda: (tmp_path / "error").exists() and "this try has ended" in (tmp_path / "error").read_text())
    assert (run.xcoms("earlier"), run.task("earlier").try_number, len(cluster.client.runs(run.dag_id))) == ({}, 1, 1)


def test_a_try_that_someone_has_marked_can_mark_and_pause_nothing(cluster):
    cluster.add("""
        import signal
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import DagModel

        with DAG("overruled", schedule=None):
            @task
            def late(dag_run):
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
                print("ready")
                signal.sigwait([signal.SIGTERM])
                errors = []
                for change, value in (
                    (dag_run.get_task_instance("earlier").set_state, "failed"),
                    (dag_run.set_state, "failed"),
                    (DagModel.get_dagmodel("overruled").set_is_paused, True),
                ):
                    try:
                        change(value)
                    except Exception as error:
                        errors.append(error)
                print(len(errors), "refused:", *errors)

            task(lambda: None, task_id="earlier")() >> late()
    """)
    run = cluster.client.trigger("overruled")
    until(lambda: run.refresh().tasks() and run.task("late").state == "running" and "ready" in run.log("late"))
    cluster.client.mark("overruled", "success", run_id=run.run_id, task_ids=["late"])
    until(lambda: "refused:" in run.log("late"))
    assert "3 refused: Nothing was changed" in run.log("late")
    assert (run.refresh().state, run.task("earlier").state) == ("success", "success")
    assert not cluster.client.dag("overruled").is_paused


def test_a_loop_that_marks_its_own_task_goes_on_to_the_others(cluster):
    run = cluster.run("""
        import signal
        from airflow import DAG
        from airflow.decorators import task

        with DAG("marking_all", schedule=None):
            @task
            def marker(ti, dag_run):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                for each in (ti, dag_run.get_task_instance("earlier")):
                    each.set_state("skipped")

            task(lambda: None, task_id="earlier")() >> marker()
    """)
    until(lambda: run.task("earlier").state == "skipped")


def test_a_task_that_clears_itself_through_its_dag_may_still_mark_another(cluster):
    run = cluster.run("""
        import signal
        from airflow import DAG
        from airflow.decorators import task

        with DAG("clearing_then_marking", schedule=None):
            @task(trigger_rule="all_done")
            def clearer(ti, dag, dag_run):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                if ti.try_number == 1:
                    dag.clear(task_ids=["clearer"])
                    dag_run.get_task_instance("earlier").set_state("skipped")

            task(lambda: None, task_id="earlier")() >> clearer()
    """)
    assert (run.task("earlier").state, run.task("clearer").try_number) == ("skipped", 2)


def test_a_failure_callback_clears_its_run(cluster):
    run = cluster.run("""
        from airflow import DAG
        from airflow.decorators import task

        def again(context):
            context["dag"].clear(start_date=context["logical_date"], end_date=context["logical_date"])

        with DAG("cleared_by_callback", schedule=None):
            @task(on_failure_callback=again)
            def second_time(ti):
                assert ti.try_number == 2

            second_time()
    """)
    until(lambda: run.refresh().state is RunState.SUCCESS)


def test_a_function_decides_on_a_triggered_run_as_in_airflow_1(cluster):
    cluster.add("""
        from airflow import DAG
        from airflow.operators import DummyOperator, TriggerDagRunOperator

        def order(context, run):
            run.run_id, run.payload = context["task"].task_id, {"n": 1}
            return run if run.run_id == "yes" else None

        with DAG("ordering", schedule_interval=None):
            for answer in ("yes", "no"):
                TriggerDagRunOperator(task_id=answer, trigger_dag_id="ordered", python_callable=order)
        with DAG("ordered", schedule_interval=None):
            DummyOperator(task_id="one")
    """)
    assert cluster.client.trigger("ordering").wait().state is RunState.SUCCESS
    assert [(run.run_id, run.conf) for run in cluster.client.runs("ordered")] == [("yes", {"n": 1})]


def test_callbacks_push_xcoms_while_the_outcome_of_their_try_stands(cluster):
    run = cluster.run("""
        from airflow import DAG
        from airflow.decorators import task

        def note(context):
            ti = context["ti"]
            if ti.task_id == "marked":
                ti.set_state("skipped")
            ti.xcom_push("ended", str(ti.state))
            print("pushed")

        callbacks = dict.fromkeys(["on_success_callback", "on_retry_callback", "on_failure_callback"], note)
        with DAG("callbacks_push", schedule=None, default_args=callbacks):
            task(lambda: 1, task_id="good")()
            task(lambda: 1, task_id="marked")()
            task(lambda: 1 / 0, task_id="bad", retries=1, retry_delay=0)()
    """)
    until(lambda: not run.is_calling_back())

    assert run.xcoms("good") == {"return_value": 1, "ended": "success"}
    assert run.xcoms("bad") == {"ended": "failed"}
    assert "pushed" in run.log("bad", try_number=1)
    assert run.xcoms("marked") == {"return_value": 1}
    assert "was not stored" in run.log("marked")
