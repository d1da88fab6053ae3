"""`backbeat dags backfill`."""

import os
import pty
import re
import subprocess
from contextlib import suppress

from tests.support.programs import BACKBEAT
from tests.support.wait import until

# A date waits while the file hold-DATE exists, fails while fail-DATE does, and adds itself to the ledger when done.
SOURCE = """
import pathlib, time, pendulum
from backbeat import dag, task

@dag("{dag_id}", schedule="@daily", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo"), max_active_runs=1)
def daily():
    @task
    def load(logical_date=None):
        folder, day = pathlib.Path("{folder}"), logical_date.in_timezone("Asia/Tokyo").day
        (folder / f"began-{{day}}").touch()
        while (folder / f"hold-{{day}}").exists():
            time.sleep(0.01)
        if (folder / f"fail-{{day}}").exists():
            raise OSError("the disk is on fire")
        with (folder / "ledger").open("a") as ledger:
            print(day, file=ledger)

    load()

daily()
"""


def prepare(cluster, dag_id, folder):
    cluster.add(SOURCE.format(dag_id=dag_id, folder=folder), unpause=False)
    return f"dags backfill {dag_id} -s 2024-1-1 -e 20240103"


def ledger(folder):
    return [int(day) for day in (folder / "ledger").read_text().split()]


def test_the_summary_names_each_failure_and_only_failed_dates_are_run_again(cluster, cli, tmp_path):
    command = prepare(cluster, "cli_backfill_failing", tmp_path)
    (tmp_path / "fail-2").touch()
    first = cli(command, "--run-backwards", check=False)
    assert first.returncode == 1
    assert "[1/3] 2024-01-03 success" in first.stdout
    assert "2024-01-02  task load: OSError: the disk is on fire" in first.stdout

    (tmp_path / "fail-2").unlink()
    preview = cli(command, "--reprocess-behavior", "failed", "--dry-run").stdout
    assert "2024-01-02  would run again (failed)" in preview
    assert ledger(tmp_path) == [3, 1]
    assert "3 succeeded, 0 failed" in cli(command, "--reprocess-behavior", "failed", "--max-active-runs", "7").stdout
    assert ledger(tmp_path) == [3, 1, 2]
    assert {each.max_active_runs for each in cluster.client.backfills("cli_backfill_failing")} == {1, 7}


def test_after_ctrl_c_the_same_command_resumes_and_repeats_no_date(idle, idle_cli, tmp_path):
    command = prepare(idle, "resumed", tmp_path)
    (tmp_path / "hold-2").touch()
    interrupted = idle.start_cli(*command.split())
    until((tmp_path / "began-2").exists)
    interrupted.press_ctrl_c()
    (tmp_path / "hold-2").unlink()
    assert interrupted.wait() == 130
    assert "Running tasks get 10 s to finish" in interrupted.log
    assert f"To resume:  backbeat {command}" in interrupted.log

    assert "3 succeeded, 0 failed" in idle_cli(command).stdout
    assert ledger(tmp_path) == [1, 2, 3]


def test_a_date_that_ctrl_c_cuts_short_runs_again_on_resuming(idle, idle_cli, tmp_path):
    command = prepare(idle, "cut_short", tmp_path)
    (tmp_path / "hold-2").touch()
    interrupted = idle.start_cli(*command.split())
    until((tmp_path / "began-2").exists)
    log = idle.home / "logs/worker.log"
    earlier = log.stat().st_size
    interrupted.press_ctrl_c()
    until(lambda: b"Finishing the running tasks" in log.read_bytes()[earlier:])
    interrupted.press_ctrl_c()
    assert interrupted.wait() == 130

    (tmp_path / "hold-2").unlink()
    assert "3 succeeded, 0 failed" in idle_cli(command).stdout
    assert ledger(tmp_path) == [1, 2, 3]


def test_cancelling_as_ctrl_c_suggests_drops_the_dates_that_have_not_started(cluster, cli, tmp_path):
    command = prepare(cluster, "cli_backfill_cancelled", tmp_path)
    (tmp_path / "hold-1").touch()
    interrupted = cluster.start_cli(*command.split())
    interrupted.wait_for("3 dates")
    until((tmp_path / "began-1").exists)
    interrupted.press_ctrl_c()
    interrupted.wait()

    cli(re.search("To cancel:  backbeat (.*)", interrupted.log)[1])
    (tmp_path / "hold-1").unlink()
    [started] = cluster.client.runs("cli_backfill_cancelled")
    assert started.wait(timeout=60).state == "success"


def test_a_terminal_gets_a_progress_bar(cluster, tmp_path):
    command = prepare(cluster, "cli_backfill_bar", tmp_path)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BACKBEAT, *command.split()], env=cluster.env | {"TERM": "xterm"}, stdout=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):
            while chunk := output.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert b"3/3" in shown
    assert b"[1/3]" not in shown


def test_a_paused_backfill_holds_its_dates_until_it_is_unpaused(cluster, cli, tmp_path):
    prepare(cluster, "cli_backfill_paused", tmp_path)
    (tmp_path / "hold-1").touch()
    record, (first, second) = cluster.client.start_backfill("cli_backfill_paused", "2024-01-01", "2024-01-02")
    until((tmp_path / "began-1").exists)
    cli("backfill pause", record.id)
    (tmp_path / "hold-1").unlink()
    first.wait(timeout=60)

    assert cli.rows("backfill list --dag-id cli_backfill_paused")[0]["is_paused"]
    assert "which is paused" in cli("tasks why cli_backfill_paused load 2024-01-02").stdout
    assert cli("tasks state cli_backfill_paused load 2024-01-02").stdout == "none\n"
    cli("backfill unpause", record.id)
    assert second.wait(timeout=60).state == "success"


def test_one_date_alone_is_both_ends_as_in_airflow_2(cluster, cli, tmp_path):
    prepare(cluster, "cli_backfill_one_date", tmp_path)
    cli("dags backfill cli_backfill_one_date -s 2024-01-02")
    cli("dags backfill cli_backfill_one_date -e 2024-01-04")
    assert ledger(tmp_path) == [2, 4]


def test_a_backfill_says_when_a_failed_date_holds_up_the_next_and_goes_on_after_a_clear(idle, idle_cli, tmp_path):
    source = SOURCE.format(dag_id="failed_past", folder=tmp_path)
    idle.write(source.replace("@task", "@task(depends_on_past=True)"))
    (tmp_path / "fail-1").touch()
    command = idle.start_cli("dags", "backfill", "failed_past", "-s", "2024-01-01", "-e", "2024-01-02")
    command.wait_for("load depends on the past, and waits for its success in run backfill__2023-12-31T15")

    (tmp_path / "fail-1").unlink()
    idle_cli("tasks clear failed_past --only-failed --yes")

    assert command.wait() == 0
    assert "2 succeeded, 0 failed, in" in command.log
    assert ledger(tmp_path) == [1, 2]
