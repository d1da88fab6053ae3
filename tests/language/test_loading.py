"""Evaluating DAG files: which DAGs they hold, whose rules those follow, and what a broken file is told."""

from datetime import timedelta

import pytest

from backbeat.runner.describe import describe
from backbeat.runner.loading import LoadError


def test_every_way_of_making_a_dag_is_found(load):
    dags = load("""
        from backbeat import DAG, dag
        named = DAG("named")
        with DAG("block"):
            pass
        with DAG("hidden", auto_register=False):
            pass
        @dag
        def decorated():
            pass
        decorated()
        @dag
        def never_called():
            pass
        for number in range(2):
            globals()[f"dag_{number}"] = DAG(f"made_{number}")
    """)

    assert sorted(dags) == ["block", "decorated", "made_0", "made_1", "named"]


def test_a_sub_dag_is_no_dag_of_its_own(load):
    dags = load("""
        from airflow import DAG
        from airflow.operators.subdag import SubDagOperator
        with DAG("parent.child") as child:
            pass
        with DAG("parent"):
            SubDagOperator(task_id="child", subdag=child)
    """)

    assert list(dags) == ["parent"]


def test_a_sub_dags_success_callback_waits_for_its_end(load):
    dag = load("""
        from airflow import DAG
        from airflow.operators.subdag import SubDagOperator
        with DAG("parent"):
            SubDagOperator(task_id="child", subdag=DAG("parent.child"), on_success_callback=print)
    """)["parent"]

    assert [task.task_id for task in dag.tasks if task.on_success_callback] == ["child.subdag_end"]


def test_a_file_saved_with_a_byte_order_mark_and_windows_line_ends_loads(load):
    dags = load('from airflow import DAG\r\ndag = DAG("d", description="café")\r\n'.encode("utf-8-sig"))

    assert dags["d"].description == "café"


def test_an_output_assigned_to_a_field_later_still_draws_its_edge(load):
    dags = load("""
        from backbeat import DAG, BashOperator
        with DAG("d"):
            first = BashOperator(task_id="first", bash_command="echo true")
            second = BashOperator(task_id="second", bash_command="")
            second.bash_command = first.output
    """)

    assert dags["d"].get_task("second").upstream_task_ids == {"first"}


@pytest.mark.parametrize(
    ("imports", "settings", "dialect", "catchup", "schedule"),
    [
        ("from airflow import DAG", {}, "airflow2", True, timedelta(days=1)),
        ("from airflow import DAG  # not from airflow.sdk import DAG", {}, "airflow2", True, timedelta(days=1)),
        ("from airflow.sdk import DAG", {}, "airflow3", False, None),
        ("from airflow import DAG, sdk", {}, "airflow3", False, None),
        ("from airflow import DAG; import airflow.providers.standard.operators.bash", {}, "airflow3", False, None),
        ("from airflow import DAG", {"airflow_version": 3}, "airflow3", False, None),
        ("from airflow.sdk import DAG", {"airflow_version": 2}, "airflow2", True, timedelta(days=1)),
        ("from backbeat import DAG", {"airflow_version": 3}, "backbeat", False, timedelta(days=1)),
    ],
)
def test_imports_or_the_setting_choose_the_defaults(load, imports, settings, dialect, catchup, schedule):
    dag = load(f"{imports}\ndag = DAG('d')", **settings)["d"]

    assert (describe(dag).spec.dialect, dag.catchup, dag.schedule) == (dialect, catchup, schedule)


HEADER = "from datetime import datetime\nfrom backbeat import DAG, EmptyOperator as Empty, Param\n"


@pytest.mark.parametrize(
    ("body", "headline"),
    [
        ("x = 1\n1 / 0", "etl.py:4: ZeroDivisionError: division by zero"),
        ("def broken(:\n    pass", "etl.py:3: SyntaxError: invalid syntax"),
        ("import sys\nsys.exit(0)", "etl.py:4: The file exits, with SystemExit(0)."),
        ("import not_installed", "etl.py:3: ModuleNotFoundError: No module named 'not_installed'"),
        (
            "with DAG('d'):\n    a, b, c = (Empty(task_id=name) for name in 'abc')\n    a >> b >> c >> b",
            "etl.py:3: AirflowDagCycleException: DAG 'd' has a cycle: b >> c >> b.",
        ),
        ("one = DAG('d')\ntwo = DAG('d')", "etl.py:4: AirflowDagDuplicatedIdException: Line 3 has already made"),
        ("with DAG('d'):\n    Empty(task_id='a')\n    Empty(task_id='a')", "etl.py:5: DuplicateTaskIdFound"),
        ("dag = DAG('d', schedule='61 * * * *')", "etl.py:3: InvalidInputError: '61 * * * *'"),
        ("dag = DAG('d', schedule='@daily', catchup=True)", "etl.py:3: AirflowException: DAG 'd' needs a `start_date`"),
        ("dag = DAG('d', schedule='@daily', params={'n': Param()})", "etl.py:3: AirflowException: A scheduled run has"),
        ("dag = DAG('d', deadline=object())", "etl.py:3: AirflowException: Backbeat does not support `deadline`"),
        (
            "with DAG('d', fail_fast=True):\n    Empty(task_id='a', trigger_rule='all_done')",
            "etl.py:3: AirflowException: Task 'a' has the trigger rule all_done, but a `fail_fast` DAG",
        ),
        (
            "with DAG('d'):\n    Empty(task_id='a').as_setup() >> Empty(task_id='b', trigger_rule='all_done')",
            "etl.py:3: AirflowException: Task 'b' has the trigger rule all_done, but a task that follows a setup",
        ),
    ],
)
def test_a_broken_file_is_told_its_line_and_the_cause(load, body, headline):
    with pytest.raises(LoadError) as caught:
        load(HEADER + body)

    assert str(caught.value).startswith(headline)


MARKER = "with DAG('d'): ExternalTaskMarker(task_id='t', external_dag_id='other', external_task_id={})"


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("with DAG('d'): task(task_id='t')(lambda task_state_store=None: 1)()", "task_state_store"),
        ("with DAG('d'): task(task_id='t')(lambda n, **kw: kw['task_state_store']).expand(n=[1])", "task_state_store"),
        (
            "class Own(BaseOperator):\n    def execute(self, context): context['asset_state_store']\n"
            "with DAG('d'): Own(task_id='t')",
            "asset_state_store",
        ),
        (
            "class Named(CronTriggerTimetable):\n    def generate_run_id(self, **_): return 'mine'\n"
            "dag = DAG('d', schedule=Named('@daily', timezone='UTC'))",
            "Named.generate_run_id",
        ),
        (MARKER.format("'a', logical_date='{{ macros.ds_add(ds, 1) }}'"), "ExternalTaskMarker(logical_date=...)"),
        (MARKER.format("'{{ params.a }}'"), "ExternalTaskMarker(external_task_id='{{ params.a }}')"),
        ("with DAG('d'): SubDagOperator(task_id='t', subdag=DAG('d.t'), retries=2)", "SubDagOperator(retries=...)"),
        ("ExternalTaskMarker.partial(task_id='t')", "ExternalTaskMarker.partial()"),
    ],
)
def test_what_would_be_ignored_in_a_run_is_refused_by_name_at_import(load, body, name):
    with pytest.raises(LoadError) as caught:
        load(
            "from airflow.sdk import DAG, BaseOperator, CronTriggerTimetable, task\n"
            "from airflow.operators.subdag import SubDagOperator\n"
            f"from airflow.sensors.external_task import ExternalTaskMarker\n{body}"
        )

    assert f"Backbeat does not support `{name}`: " in str(caught.value)


def test_the_traceback_holds_only_the_files_own_frames(load):
    with pytest.raises(LoadError) as caught:
        load("""
            from backbeat import EmptyOperator, dag
            @dag
            def etl():
                EmptyOperator(task_id="a", retries="many")
            etl()
        """)

    frames = [line for line in str(caught.value).splitlines() if line.startswith("  File")]
    assert [frame.rpartition("/")[2] for frame in frames] == ['etl.py", line 5, in <module>', 'etl.py", line 4, in etl']


def test_a_block_left_open_by_one_file_does_not_reach_the_next(load):
    load("from backbeat import DAG\nDAG('open').__enter__()")

    with pytest.raises(LoadError, match="must be made inside a DAG"):
        load("from backbeat import TaskGroup\nTaskGroup('g')")
