"""`backbeat tasks clear`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import click

from backbeat.cli.common import confirm, dag_argument, is_running, matching_dags, open_client, yes_option
from backbeat.cli.output import Row, counted, remark, show_rows
from backbeat.cli.runs import task_label

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.client.edits import Which

MOST_PREVIEWED = 40


@click.command()
@dag_argument
@click.option("-t", "--task-regex", "pattern", metavar="REGEX", help="Only tasks in whose id this is found.")
@click.option("--run-id", help="Only this run.")
@click.option("-s", "--start-date", metavar="DATE", help="Only runs of this logical date or later.")
@click.option("-e", "--end-date", metavar="DATE", help="Only runs of this logical date or earlier.")
@click.option("-u", "--upstream", is_flag=True, help="Also the tasks that they depend on.")
@click.option("-d", "--downstream", is_flag=True, help="Also the tasks that depend on them.")
@click.option("-f", "--only-failed", is_flag=True, help="Only failed and upstream_failed tasks.")
@click.option("-r", "--only-running", is_flag=True, help="Only running tasks.")
@click.option("-R", "--dag-regex", is_flag=True, help="Take every DAG in whose id DAG_ID is found.")
@click.option("--dry-run", is_flag=True, help="List the tasks, and clear nothing.")
@yes_option
def clear(dag_id: str, dag_regex: bool, dry_run: bool, yes: bool, **which: Unpack[Which]) -> None:
    """Run tasks again, after showing which and asking.

    With no filter, that is every task of every run. A running task is stopped first. Earlier tries keep their logs.

    \b
    backbeat tasks clear etl -t '^load$' --downstream -s 2024-01-15 -e 2024-01-15
    backbeat dags clear etl --only-failed --yes
    """
    if which["only_failed"] and which["only_running"]:
        raise click.UsageError("No task is both failed and running. Give --only-failed or --only-running.")
    client = open_client()
    dag_ids = matching_dags(client, dag_id) if dag_regex else [client.dag(dag_id).dag_id]
    rows = _touched(client, dag_ids, which, dry_run=True)
    if dry_run or not rows:
        show_rows(rows, "table", if_empty="No task matches, so there is nothing to clear.")
        return
    if not yes:
        show_rows(rows[:MOST_PREVIEWED], "table", if_empty="")
    rest = " (--dry-run lists them all)" if len(rows) > MOST_PREVIEWED else ""
    confirm(f"Clear {counted(len(rows), 'task')}{rest}?", yes)
    click.echo(f"Cleared {counted(len(_touched(client, dag_ids, which, dry_run=False)), 'task')}.")
    for each in sorted({str(row["dag_id"]) for row in rows}):
        if client.dag(each).is_paused:
            remark(f"DAG {each!r} is paused. If its tasks wait, run `backbeat dags unpause {each}`.")
    if not is_running(client, "worker"):
        remark("No worker is running, so they will wait. Start `backbeat standalone` or `backbeat worker`.")


def _touched(client: Client, dag_ids: list[str], which: Which, *, dry_run: bool) -> list[Row]:
    return [
        {"dag_id": one.dag_id, "run_id": one.run_id, "task": task_label(one.task_id, one.map_index), "state": one.state}
        for dag_id in dag_ids
        for one in client.clear(dag_id, dry_run=dry_run, **which)
    ]
