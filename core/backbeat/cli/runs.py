"""The commands of `backbeat dags` that make and list runs."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import (
    at_least,
    conf_option,
    dag_argument,
    find_run,
    open_client,
    remark_unless_served,
    run_argument,
)
from backbeat.cli.output import Row, counted, fields_of, one_line, output_option, remark, show_rows
from backbeat.errors import BackbeatError, ConflictError

if TYPE_CHECKING:
    from backbeat.client import Run


@click.command("list-runs")
@click.argument("dag_id", required=False)
@click.option("-d", "--dag-id", "named_dag", metavar="DAG_ID", help="The DAG, as Airflow 2 takes it.")
@click.option("--state", type=click.Choice(["queued", "running", "success", "failed"]), help="Only runs in this state.")
@click.option("-s", "--start-date", metavar="DATE", help="Only runs of this logical date or later.")
@click.option("-e", "--end-date", metavar="DATE", help="Only runs of this logical date or earlier.")
@click.option("--no-backfill", is_flag=True, help="Leave out the runs that backfills made.")
@click.option("--limit", type=at_least(1), metavar="N", help="Only the newest N.")
@output_option
def list_runs(
    dag_id: str | None,
    named_dag: str | None,
    state: str | None,
    start_date: str | None,
    end_date: str | None,
    no_backfill: bool,
    limit: int | None,
    output: str,
) -> None:
    """List a DAG's runs, newest first.

    \b
    backbeat dags list-runs etl --state failed -s 2024-01-01 -o json
    """
    from backbeat.rules.dates import parse_date
    from backbeat.rules.records import RunQuery
    from backbeat.rules.states import RunState, RunType

    if not (dag_id := dag_id or named_dag):
        raise click.UsageError("Missing argument 'DAG_ID'.")
    client = open_client()
    zone = client.dag(dag_id).spec.timezone
    query = RunQuery(
        dag_ids=(dag_id,),
        states=(RunState(state),) if state else None,
        run_types=tuple(kind for kind in RunType if kind is not RunType.BACKFILL) if no_backfill else None,
        earliest=parse_date(start_date, zone) if start_date else None,
        latest=parse_date(end_date, zone) if end_date else None,
        newest_first=True,
        limit=limit,
    )
    show_rows([run_row(run, output) for run in client.find_runs(query)], output, if_empty="There are no such runs.")


@click.command()
@dag_argument
@conf_option
@click.option("-l", "-e", "--logical-date", "--exec-date", metavar="DATE", help="The run's date.  [default: now]")
@click.option("-r", "--run-id", help="The run's name. Triggering the same one twice makes one run.")
@click.option("--wait", is_flag=True, help="Wait for the run to end, and fail if it fails.")
@output_option
def trigger(
    dag_id: str, conf: dict[str, Any] | None, logical_date: str | None, run_id: str | None, wait: bool, output: str
) -> None:
    """Start a run.

    \b
    backbeat dags trigger etl --conf '{"region": "eu"}' --wait
    """
    client = open_client()
    # Waiting on a paused DAG fails with the very words that triggering it warns with.
    triggering = client.telling(lambda _notice: None) if wait else client
    run = triggering.trigger(dag_id, conf, logical_date=logical_date, run_id=run_id)
    if not run.created:
        exists = f"DAG {dag_id!r} already has the run {run.run_id!r}, so no other was made."
        if not wait:
            raise ConflictError(exists)
        remark(exists)
    if wait:
        client.wait([run], on_notice=remark)
    else:
        remark_unless_served(client)
    show_rows([run_row(run, output)], output, if_empty="")
    if wait:
        _require_success(run)


@click.command()
@dag_argument
@click.argument("date", required=False)
@conf_option
def test(dag_id: str, date: str | None, conf: dict[str, Any] | None) -> None:
    """Run a DAG once, paused or not, and show its tasks' logs.

    DATE is the logical date, by default now. A run that has that date already is run again. Once it has ended, its
    callbacks are awaited for up to 30 seconds.

    \b
    backbeat dags test etl 2024-01-15
    """
    from backbeat.cli.follow import following

    client = open_client()
    run = client.test(dag_id, date, conf)
    with following(run):
        client.wait([run], on_notice=remark)
    _require_success(run)
    click.echo(f"Run {run.run_id} succeeded.")


@click.command()
@dag_argument
@run_argument
def state(dag_id: str, when: str | None) -> None:
    """Print a run's state and, after a comma, its conf if it has any.

    RUN is a run id or a logical date, by default the latest run.

    \b
    backbeat dags state etl 2024-01-15
    """
    run = find_run(open_client(), dag_id, when).record
    click.echo(f"{run.state}, {json.dumps(run.conf)}" if run.conf else run.state)


def failure_of(run: Run) -> str:
    """The task that made a run fail, and its error."""
    from backbeat.rules.states import TaskState

    failed = [task for task in run.tasks() if task.state is TaskState.FAILED]
    if not failed:
        return one_line(run.record.error or "it was marked as failed")
    first = failed[0]
    others = f" (and {counted(len(failed) - 1, 'more task')})" if len(failed) > 1 else ""
    error = first.error or run.record.error or "it was marked as failed"
    return f"task {task_label(first.task_id, first.map_index)}{others}: {one_line(error)}"


def task_label(task_id: str, map_index: int) -> str:
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


def _require_success(run: Run) -> None:
    if run.refresh().state != "success":
        raise BackbeatError(f"Run {run.run_id} failed: {failure_of(run)}")


def run_row(run: Run, output: str) -> Row:
    more = "run_type run_after data_interval_start data_interval_end conf" if output in ("json", "yaml") else ""
    return fields_of(run.record, f"dag_id run_id state logical_date start_date end_date {more}")
