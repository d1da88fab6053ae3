"""`backbeat tasks`, and the operation behind `tasks test`."""

import re
import time

import pytest

from tests.support.gates import Gates
from tests.support.processes import is_alive
from tests.support.wait import until

SOURCE = """
import os
from datetime import datetime, timedelta
from airflow.decorators import dag, task
from airflow.models import BaseOperator, Variable
from airflow.sensors.base import BaseSensorOperator
from airflow.triggers.temporal import TimeDeltaTrigger

class Deferring(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(milliseconds=10)), method_name="wake")

    def wake(self, context, event=None):
        print("woken")

class SecondLook(BaseSensorOperator):
    def poke(self, context):
        print("looked")
        return context["ti"].reschedules > 0

@dag(schedule=None, start_date=datetime(2024, 1, 1))
def cli_tasks():
    @task
    def count(ds=None, ti=None):
        ti.xcom_push("note", f"counted {ds}")
        print(ti.xcom_pull(task_ids="count", key="note"))
        return [10, 20]

    @task
    def double(number):
        print("doubled to", number * 2)

    @task(on_failure_callback=lambda context: print("alerted"))
    def fail():
        raise ValueError(Variable.get("cli_password"))

    @task
    def vanish():
        os._exit(3)

    double.expand(number=count())
    fail(), vanish(), Deferring(task_id="defer"), SecondLook(task_id="sense", mode="reschedule", poke_interval=0.01)

cli_tasks()
"""


@pytest.fixture(scope="module")
def client(cluster):
    cluster.client.set_variable("cli_password", "open sesame")
    cluster.add(SOURCE)
    return cluster.client


def try_out(client, *arguments, **options):
    printed = bytearray()
    outcome = client.test_task("cli_tasks", *arguments, output=printed.extend, **options)
    return outcome, printed.decode()


def test_tasks_are_listed_after_their_parents(cli, client):
    listed = cli("tasks list cli_tasks").stdout.split()
    assert len(listed) == 6
    assert listed.index("count") < listed.index("double")
    assert "\n    double (" in cli("tasks list cli_tasks --tree").stdout


def test_a_task_runs_for_a_date_and_nothing_is_recorded(cli, client):
    before = len(client.runs("cli_tasks"))
    assert "counted 2024-01-15" in cli("tasks test cli_tasks count 2024-01-15").stdout
    assert len(client.runs("cli_tasks")) == before


def test_a_failure_runs_its_callback_masks_secrets_and_fails_the_command(cli, client):
    result = cli("tasks test cli_tasks fail", check=False)
    assert result.returncode == 1
    assert "alerted" in result.stdout
    assert "ValueError: ***" in result.stderr
    assert "open sesame" not in result.stdout + result.stderr


def test_a_task_reads_the_xcoms_of_an_existing_run(client):
    client.trigger("cli_tasks", run_id="earlier").wait(timeout=60)
    assert "doubled to 40" in try_out(client, "double", "earlier", map_index=1)[1]


def test_a_process_that_exits_is_a_failure(client):
    assert "exited with code 3" in try_out(client, "vanish")[0].error


def test_a_large_result_counts_though_its_process_ends_while_the_output_is_held_up(cluster, tmp_path):
    gates = Gates(tmp_path / "gates")
    cluster.add(
        gates.source("""
        @task
        def brief():
            print("pid", os.getpid(), flush=True)
            hold("brief")
            return "x" * 40_000

        with DAG("read_slowly", schedule=None):
            brief()
        """)
    )
    printed = bytearray()

    def read_slowly(data):
        printed.extend(data)
        if pid := re.search(rb"pid (\d+)\n", printed):
            gates.open()
            until(lambda: not is_alive(int(pid[1])))
            time.sleep(0.2)  # The length of the hold-up, which must outlast one wait for the process.

    outcome = cluster.client.test_task("read_slowly", "brief", output=read_slowly)
    assert (outcome.ending, outcome.error) == ("success", None)


@pytest.mark.parametrize(("task_id", "word", "times"), [("defer", "woken", 1), ("sense", "looked", 2)])
def test_a_task_that_waits_is_seen_to_its_end(client, task_id, word, times):
    outcome, printed = try_out(client, task_id)
    assert (outcome.ending, printed.count(word)) == ("success", times)


TEMPLATED = """
from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("cli_templated", schedule=None, params={"file": "none"}):
    command = "touch {{ params.file }}; echo {{ ds }} {{ var.value.cli_password }} $MOOD"
    BashOperator(task_id="touch", bash_command=command)
    BashOperator(task_id="wrong", bash_command="{{ nonsense }}")
"""


def test_rendering_shows_the_fields_without_secrets_and_runs_nothing(cluster, cli, client, tmp_path):
    cluster.add(TEMPLATED)
    assert (
        "# bash_command\ntouch none; echo 2024-01-15 ***" in cli("tasks render cli_templated touch 2024-01-15").stdout
    )
    assert "'nonsense' is undefined" in cli.refusal("tasks render cli_templated wrong")

    command = ("tasks test cli_templated touch -t", f'{{"file": "{tmp_path}/ran"}}', "--env-vars", '{"MOOD": "glad"}')
    assert f"touch {tmp_path}/ran" in cli(*command, "--dry-run").stdout
    assert not (tmp_path / "ran").exists()
    assert "*** glad" in cli(*command).stdout
    assert (tmp_path / "ran").exists()


def test_clearing_shows_what_it_will_touch_and_runs_only_that_again(cluster, cli):
    run = cluster.run("""
        from backbeat import DAG, task

        with DAG("cli_cleared"):
            a, b, c = (task(lambda ti: print("try", ti.try_number), task_id=name)() for name in "abc")
            a >> b >> c
    """)
    declined = cli("tasks clear cli_cleared -t ^b --downstream", stdin="n\n", check=False)
    assert (declined.returncode, [line.split()[2] for line in declined.stdout.splitlines()[2:4]]) == (1, ["b", "c"])
    assert "nothing to clear" in cli("dags clear cli_cleared --only-failed").stderr
    assert run.refresh().state == "success"

    cli("tasks clear cli_cleared -t ^b --downstream --yes")
    run.refresh().wait(timeout=60)
    shown_date = run.logical_date.isoformat(timespec="seconds")
    rows = cli.rows("tasks states-for-dag-run cli_cleared", shown_date)
    assert [(row["task_id"], row["try_number"]) for row in rows] == [("a", 1), ("b", 2), ("c", 2)]
    assert "try 2" in cli("tasks logs cli_cleared b").stdout
    assert "try 1" in cli("tasks logs cli_cleared b --try-number 1").stdout
    assert "no try 3" in cli.refusal("tasks logs cli_cleared b --try-number 3")


def test_following_a_log_says_why_it_waits_and_goes_on_through_a_retry(cluster, cli, tmp_path):
    gates = Gates(tmp_path / "gates")
    source = """
        @task(retries=1, retry_delay=timedelta(0))
        def flaky(ti=None):
            print("this is try", ti.try_number)
            hold(f"try{ti.try_number}")
            assert ti.try_number == 2

        with DAG("cli_followed"):
            gate("first") >> flaky()
    """
    cluster.add(gates.source(source))
    cluster.client.trigger("cli_followed")
    follower = cluster.start_cli("tasks", "logs", "cli_followed", "flaky", "-f")
    follower.wait_for("flaky waits for first")
    assert "flaky waits for first" in cli("tasks failed-deps cli_followed flaky").stdout
    gates.open("first")
    follower.wait_for("this is try 1")
    assert cli("tasks state cli_followed flaky").stdout == "running\n"
    gates.open("all")
    assert follower.wait() == 0
    assert follower.log.count("this is try 1") == follower.log.count("this is try 2") == 1


def test_following_a_log_shows_what_a_callback_prints_after_the_task_has_ended(cluster, tmp_path):
    gates = Gates(tmp_path / "gates")
    source = """
        def slow_callback(context):
            time.sleep(1)
            print("the callback's last word")

        with DAG("cli_called_back"):
            task(lambda: print("under way") or hold("a"), task_id="a", on_success_callback=slow_callback)()
    """
    cluster.add(gates.source(source))
    cluster.client.trigger("cli_called_back")
    follower = cluster.start_cli("tasks", "logs", "cli_called_back", "a", "-f")
    follower.wait_for("under way")
    gates.open()
    assert follower.wait() == 0
    assert "the callback's last word" in follower.log
