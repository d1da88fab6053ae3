"""Airflow's models, used from inside tasks."""

from datetime import UTC, datetime

import pytest

from tests.providers.examples import start_example, succeeded
from tests.support.wait import until
from tests.surroundings.outcomes import finished, finished_runs, result, states

FIRST, SECOND = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC)


def test_a_task_reads_earlier_runs_their_tasks_and_their_xcoms(cluster):
    source = """
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import DagModel, DagRun, TaskInstance, XCom
        from airflow.models.dag import get_last_dagrun
        from airflow.utils.session import provide_session

        @provide_session
        def earlier(dag_run, session=None):
            return dag_run.get_previous_dagrun(session=session)

        with DAG("looks_back", schedule=None) as dag:
            @task
            def stamp(ds=None):
                return ds

            @task
            def look(dag_run=None, ti=None):
                if not (before := earlier(dag_run)):
                    return None
                return {
                    "found": [run.run_id for run in DagRun.find(dag_id="looks_back", state="success")],
                    "tasks": {each.task_id: str(each.state.value) for each in before.get_task_instances()},
                    "by_run": XCom.get_one(run_id=before.run_id, task_id="stamp", key="return_value"),
                    "by_date": XCom.get_one(before.execution_date, task_id="stamp", dag_id="looks_back"),
                    "built": TaskInstance(dag.get_task("stamp"), before.execution_date).current_state().value,
                    "is_instance": isinstance(ti, TaskInstance),
                    "last": get_last_dagrun("looks_back", None, include_externally_triggered=True).run_id,
                    "paused": DagModel.get_dagmodel("looks_back").is_paused,
                    "unknown": DagModel.get_dagmodel("no_such_dag"),
                    "counts": [
                        ti.get_dr_count("looks_back", states=["success"]),
                        ti.get_ti_count("looks_back", task_ids=["stamp"]),
                    ],
                    "run_state": ti.get_dagrun_state("looks_back", "first"),
                    "states": ti.get_task_states("looks_back", run_ids=["second"]),
                }

            stamp() >> look()
    """
    succeeded(cluster.run(source, logical_date=FIRST, run_id="first"))
    second = succeeded(cluster.client.trigger("looks_back", logical_date=SECOND, run_id="second"))
    assert result(second, "look") == {
        "found": ["first"],
        "tasks": {"stamp": "success", "look": "success"},
        "by_run": "2024-01-01",
        "by_date": "2024-01-01",
        "built": "success",
        "is_instance": True,
        "last": "second",
        "paused": False,
        "unknown": None,
        "counts": [1, 2],
        "run_state": "success",
        "states": {"second": {"stamp": "success", "look": "running"}},
    }


def test_a_last_task_reports_on_its_run_in_airflows_words(cluster):
    run = cluster.run(
        """
        from airflow import DAG, configuration
        from airflow.decorators import task
        from airflow.hooks.subprocess import SubprocessHook
        from airflow.models import DagRun
        from airflow.utils.dag_cycle_tester import check_cycle
        from airflow.utils.dag_parsing_context import get_parsing_context
        from airflow.utils.state import State

        with DAG("sums_up", schedule=None) as dag:
            @task(trigger_rule="all_done")
            def report(dag_run=None, ti=None):
                sets = State.failed_states, State.finished, State.unfinished, ["removed"]
                return {
                    "tasks": [[each.task_id for each in dag_run.get_task_instances(state)] for state in sets],
                    "dag": [dag.dag_display_name, dag.filepath, get_parsing_context().dag_id],
                    "dates": [dag.latest_execution_date, *dag.get_active_runs()],
                    "run_id": DagRun.generate_run_id("manual", dag_run.logical_date),
                    "tries": [ti.prev_attempted_tries, ti.next_try_number],
                    "option": configuration.getint("smtp", "smtp_port"),
                    "program": list(SubprocessHook().run_command(["sh", "-c", "echo one; echo two; exit 3"])),
                }
            [task(task_id="good")(lambda: 1)(), task(task_id="bad")(lambda: 1 / 0)()] >> report()
        check_cycle(dag)
        """,
        logical_date=FIRST,
    )

    assert result(run, "report") == {
        "tasks": [["bad"], ["good", "bad"], ["report"], []],
        "dag": ["sums_up", cluster.client.dag("sums_up").filepath, None],
        "dates": [FIRST, FIRST],
        "run_id": run.run_id,
        "tries": [1, 2],
        "option": 25,
        "program": [3, "two"],
    }


def test_a_task_unpauses_and_triggers_another_dag_but_not_twice(cluster):
    target = """
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator

        with DAG("gets_triggered", schedule=None):
            EmptyOperator(task_id="only")
    """
    cluster.add(target, unpause=False)
    run = cluster.run("""
        from airflow import DAG
        from airflow.api.common.experimental.trigger_dag import trigger_dag
        from airflow.decorators import task
        from airflow.models import DagModel

        with DAG("triggers_by_call", schedule=None):
            @task
            def start():
                DagModel.get_dagmodel("gets_triggered").set_is_paused(False)
                return trigger_dag("gets_triggered", run_id="once", conf='{"size": 3}').run_id

            start() >> start.override(task_id="again")()
    """)
    [triggered] = finished_runs(cluster, "gets_triggered", 1)
    assert (triggered.run_id, triggered.conf, triggered.state) == (result(run, "start"), {"size": 3}, "success")
    assert "DagRunAlreadyExists" in run.task("again").error


def test_a_task_marks_and_clears_others(cluster):
    run = cluster.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models.taskinstance import clear_task_instances
        from airflow.utils.state import State

        with DAG("marks_others", schedule=None):
            @task
            def flaky(ti=None):
                assert ti.try_number > 1

            @task(trigger_rule="all_done")
            def mend(dag_run=None):
                spare = dag_run.get_task_instance("spare")
                spare.set_state(State.SKIPPED)
                clear_task_instances(dag_run.get_task_instances(state=State.FAILED))
                return spare.state.value

            flaky() >> mend() >> task(task_id="spare")(lambda: None)()
    """)
    assert states(run) == {"flaky": "success", "mend": "success", "spare": "skipped"}
    assert (result(run, "mend"), run.task("flaky").try_number) == ("skipped", 2)


@pytest.mark.parametrize(("subject", "task_state"), [("ti", "skipped"), ("dag_run", "failed")])
def test_a_task_that_sets_its_own_or_its_runs_state_is_stopped(cluster, subject, task_state):
    run = cluster.run(f"""
        import time
        from airflow import DAG
        from airflow.decorators import task

        with DAG("ends_{subject}", schedule=None):
            @task
            def give_up(ti=None, dag_run=None):
                {subject}.set_state("{task_state}")
                time.sleep(600)

            give_up()
    """)
    assert states(run) == {"give_up": task_state}


def test_a_file_that_names_airflows_tables_loads_and_each_query_says_what_to_use(cluster):
    run = cluster.run("""
        from airflow import DAG, settings
        from airflow.decorators import task
        from airflow.models import Connection, DagRun, Log, TaskInstance, XCom
        from airflow.utils.session import create_session

        session = settings.Session()
        KEPT = [DagRun.external_trigger.is_, DagRun.dag_id == "x", XCom.execution_date, Log.dttm < 3]

        with DAG("queries", schedule=None):
            @task
            def runs():
                session.query(DagRun).filter(DagRun.state == "failed").all()

            @task
            def column():
                with create_session() as other:
                    other.query(TaskInstance.run_id).all()

            @task
            def selected():
                from sqlalchemy import select
                session.scalars(select(XCom))

            @task
            def added():
                session.add(Connection("new", "http"))

            runs(), column(), selected(), added()
    """)
    remedies = {"runs": "DagRun.find", "column": "get_task_instances", "selected": "xcom_pull", "added": "connections"}
    for task_id, remedy in remedies.items():
        assert "no database session to query" in run.task(task_id).error
        assert remedy in run.task(task_id).error


def test_the_example_has_a_task_for_each_table_in_its_variable(cluster):
    cluster.client.set_variable("tables", '["orders"]')
    run = finished(start_example(cluster, "tables_from_variable"))
    assert result(run, "refresh_orders") == "orders refreshed for 2024-03-05"

    cluster.client.set_variable("tables", '["orders", "customers"]')
    until(lambda: len(cluster.client.graph("tables_from_variable").tasks) == 2)
