"""Listing, triggering and testing DAGs from the command line."""

import pytest
import yaml

from backbeat.rules.records import RunQuery
from tests.support.command_line import CommandLine
from tests.support.network import free_port
from tests.support.programs import environment

GREETING = """
from datetime import datetime
from airflow.decorators import dag, task

@dag(schedule="0 6 * * *", start_date=datetime(2999, 1, 1), end_date=datetime(2999, 1, 3), tags=["one", "two"])
def cli_greeting():
    @task
    def compose(dag_run=None):
        return f"hello {dag_run.conf['name']}"

    @task
    def say(text):
        print(text.upper())

    say(compose())

cli_greeting()
"""

DAILY = """
from datetime import datetime
from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("{dag_id}", schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 3)):
    BashOperator(task_id="work", bash_command="echo working on $DAY", env={{"DAY": "{{{{ ds }}}}"}})
"""


@pytest.fixture(scope="module", autouse=True)
def greeting(cluster):
    cluster.add(GREETING, "cli_greeting")


def test_every_output_format_has_the_same_dags(cli):
    def ours(rows):
        return next(row for row in rows if row["dag_id"] == "cli_greeting")

    row = ours(cli.rows("dags list"))
    assert (row["filepath"], row["schedule"], row["is_paused"]) == ("cli_greeting.py", "0 6 * * *", False)
    assert ours(yaml.safe_load(cli("dags list -o yaml").stdout)) == row
    [line] = (line for line in cli("dags list").stdout.splitlines() if line.startswith("cli_greeting "))
    assert line.endswith("one, two")
    assert ours(cli.rows("dags list --columns dag_id,owners")) == {"dag_id": "cli_greeting", "owners": ["airflow"]}


def test_details_say_whose_rules_apply(cli):
    [details] = cli.rows("dags details cli_greeting")
    assert (details["rules"], details["tasks"]) == ("Airflow 2", 2)


def test_next_execution_ends_with_the_schedule(cli):
    dates = cli("dags next-execution cli_greeting -n 5").stdout.split()
    assert dates == ["2999-01-01T06:00:00+00:00", "2999-01-02T06:00:00+00:00"]
    assert cli("dags next-execution cli_greeting --field run_after").stdout == "2999-01-02T06:00:00+00:00\n"


def test_a_run_that_is_waited_for_decides_the_exit_status(cluster, cli):
    cluster.add(GREETING.replace("cli_greeting", "cli_waited").replace("2999", "2024").replace('"0 6 * * *"', "None"))
    trigger = "dags trigger cli_waited --wait --logical-date"
    assert cli.rows(trigger, "2024/1/1", "--conf", '{"name": "x"}', "-r", "good")[0]["state"] == "success"
    assert "task compose: KeyError: 'name'" in cli.refusal(trigger, "2024-01-02")

    assert [(row["logical_date"], row["state"]) for row in cli.rows("dags list-runs cli_waited")] == [
        ("2024-01-02T00:00:00+00:00", "failed"),
        ("2024-01-01T00:00:00+00:00", "success"),
    ]
    for narrowing in ("--state success", "-e 2024-01-01"):
        assert [row["run_id"] for row in cli.rows(f"dags list-runs -d cli_waited {narrowing}")] == ["good"]
    assert cli("dags state cli_waited good").stdout == 'success, {"name": "x"}\n'
    assert cli("dags state cli_waited 2024-01-02").stdout == "failed\n"
    assert "already has the run 'good'" in cli.refusal("dags trigger cli_waited -r good")


def test_a_paused_dag_says_how_to_unpause_and_unpausing_counts_the_catch_up(cluster, cli):
    cluster.add(DAILY.format(dag_id="cli_paused"), unpause=False)
    assert "backbeat dags unpause cli_paused" in cli("dags trigger cli_paused").stderr
    assert "backbeat dags unpause" in cli.refusal("dags trigger cli_paused --wait")
    assert "Airflow 2's rules. 3 catch-up runs will start" in cli("dags unpause cli_paused").stdout
    assert not cluster.client.dag("cli_paused").is_paused
    cli("dags pause cli_paused")
    assert cluster.client.dag("cli_paused").is_paused


def test_pausing_by_a_pattern_asks_first(cluster, cli):
    dag_ids = cluster.add('from backbeat import DAG\nfor n in "12":\n    with DAG(f"cli_many_{n}"): pass')
    command = "dags pause ^cli_many_ --treat-dag-id-as-regex"
    assert "--yes" in cli.refusal(command)
    assert not any(cluster.client.dag(dag_id).is_paused for dag_id in dag_ids)
    assert cli.rows(command, "--yes") == [{"dag_id": dag_id, "is_paused": True} for dag_id in dag_ids]
    assert all(cluster.client.dag(dag_id).is_paused for dag_id in dag_ids)


def test_a_dag_is_deleted_only_once_the_person_agrees(cluster, cli):
    cluster.run('from backbeat import DAG, task\nwith DAG("cli_deleted"):\n    task(lambda: 1, task_id="one")()')
    assert cli("dags delete cli_deleted", stdin="n\n", check=False).returncode == 1
    assert cluster.client.runs("cli_deleted")
    cli("dags delete cli_deleted", stdin="y\n")
    assert cluster.client.find_runs(RunQuery(dag_ids=("cli_deleted",))) == []


def test_a_graph_is_drawn_or_saved(cli, tmp_path):
    assert "│ compose │────▶│ say │" in cli("dags show cli_greeting").stdout
    cli("dags show cli_greeting --save", tmp_path / "graph.dot")
    assert '"compose" -> "say"' in (tmp_path / "graph.dot").read_text()
    assert "needs Graphviz" in cli.refusal("dags show cli_greeting -s", tmp_path / "graph.png", env={"PATH": ""})


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("dags trigger cli_greting", "Did you mean 'cli_greeting'?"),
        ("tasks test cli_greeting composer", "Did you mean 'compose'?"),
        ("dags trigger cli_greeting --conf [1]", "must be a JSON object"),
        ("dags trigger cli_greeting --conf {'a':1}", "must be a JSON object"),
        ("dags backfill cli_greeting -s 01/05/2024 -e 2024-02-01", "ambiguous"),
        ("dags backfill cli_greeting -s 2024-02-01 -e 2024-01-01", "before the start"),
        ("dags backfill cli_greeting", "--end-date"),
        ("dags backfill cli_greeting -s 2024-01-01 -e 2024-01-02 --mark-success", "does not honour --mark-success"),
        ("dags list --columns nope", "no column 'nope'"),
        ("dags list-runs cli_greeting --limit 99999999999999999999", "--limit"),
        ("dags pause ( --treat-dag-id-as-regex", "not a regular expression"),
        ("dags show cli_greeting --save graph.doc", "must end in one of"),
        ("dags state cli_greeting 2024-01-01", "no run with the id or logical date"),
        ("tasks logs cli_greeting say", "no runs yet"),
        ("dags list --colums a", "Did you mean '--columns'?"),
        ("triggerer", "Workers run the triggers"),
        ("worker --concurrency 0", "--concurrency"),
    ],
)
def test_bad_input_gets_one_line(cli, command, complaint):
    assert complaint in cli.refusal(command)


def test_a_database_that_does_not_answer_is_named_without_its_password(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    urls = {"BACKBEAT_DATABASE_URL": f"postgresql://me:hush@{address}/db", "BACKBEAT_BROKER_URL": f"redis://{address}"}
    cli = CommandLine(environment(tmp_path, **urls))
    for shown in (cli.refusal("dags list"), cli.refusal("db check"), cli("info").stdout):
        assert address in shown
        assert "hush" not in shown
    assert address not in cli("info --anonymize").stdout


def test_with_nothing_running_commands_see_the_folder_as_it_is_and_bring_their_own_services(idle, idle_cli):
    idle.write(DAILY.format(dag_id="daily"), "daily")
    idle.write("from airflow import DAG\n1 / 0\n", "broken")

    errors = idle_cli("dags list-import-errors -o yaml", check=False)
    [error] = yaml.safe_load(errors.stdout)
    assert (errors.returncode, error["filepath"]) == (1, "broken.py")
    assert "ZeroDivisionError" in error["error"]
    assert "[work] success" in idle_cli("dags test daily 2024-01-02").stdout


def test_testing_a_date_again_shows_only_the_new_try(cluster, cli):
    cluster.add(DAILY.format(dag_id="cli_tested"), unpause=False)
    for _again in range(2):
        shown = cli("dags test cli_tested 2024-01-02").stdout
        assert shown.count("working on 2024-01-02") == 1
        assert "[work] success" in shown


@pytest.mark.parametrize("owner", ["task", "dag"])
def test_testing_waits_for_what_a_callback_prints_after_the_runs_end(cluster, cli, owner):
    source = f"""
        import time
        from backbeat import DAG, task

        def slow(context):
            time.sleep(1)
            print("called back")

        callbacks = {{{owner!r}: slow}}
        with DAG("cli_calls_back_{owner}", on_success_callback=callbacks.get("dag")):
            task(lambda: None, task_id="last", on_success_callback=callbacks.get("task"))()
    """
    [dag_id] = cluster.add(source, unpause=False)
    assert "called back" in cli("dags test", dag_id).stdout
    assert not cluster.client.runs(dag_id)[0].is_calling_back()


def test_a_command_s_own_worker_finishes_the_task_of_a_run_that_was_triggered(idle, idle_cli, tmp_path):
    idle.write(f"""
        import pathlib, time
        from backbeat import DAG, TriggerDagRunOperator, task

        def wait_for(name):
            while not pathlib.Path("{tmp_path}", name).exists():
                time.sleep(0.01)

        with DAG("left_running", schedule=None):
            task(task_id="t")(lambda: (pathlib.Path("{tmp_path}/began").touch(), wait_for("go")))()

        with DAG("leaves_running", schedule=None):
            start = TriggerDagRunOperator(task_id="start", trigger_dag_id="left_running")
            start >> task(task_id="see")(lambda: wait_for("began"))()
    """)
    idle_cli("dags unpause left_running")
    command = idle.start_cli("dags", "test", "leaves_running")

    command.wait_for("that are still running")
    (tmp_path / "go").touch()

    assert command.wait() == 0
    assert [run.state for run in idle.client.runs("left_running")] == ["success"]
