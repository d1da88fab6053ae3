"""`backbeat dags`."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from backbeat.cli import backfill, pausing, runs, show
from backbeat.cli.common import (
    DIALECTS,
    MOST_COUNTED,
    confirm,
    dag_argument,
    open_client,
    open_synced_client,
    yes_option,
)
from backbeat.cli.output import columns_option, counted, fields_of, output_option, remark, show_row, show_rows

if TYPE_CHECKING:
    from backbeat.rules.records import DagRecord

DATES = {
    "logical_date": "interval.start",
    "data_interval.start": "interval.start",
    "data_interval.end": "interval.end",
    "run_after": "run_after",
}


@click.group(
    commands=[
        backfill.of_dag,
        pausing.pause,
        pausing.unpause,
        runs.list_runs,
        runs.state,
        runs.test,
        runs.trigger,
        show.show,
    ]
)
def dags() -> None:
    """List, run, backfill and pause DAGs."""


@dags.command("list")
@columns_option("dag_id filepath schedule is_paused tags", "fileloc owners description timezone next_run_after")
@output_option
def list_dags(columns: list[str], output: str) -> None:
    """List the DAGs in the folder.

    \b
    backbeat dags list --columns dag_id,owners -o plain
    """
    client = open_synced_client()
    cells: dict[str, Callable[[DagRecord], object]] = {
        "dag_id": lambda dag: dag.dag_id,
        "filepath": lambda dag: dag.filepath,
        "schedule": _schedule,
        "is_paused": lambda dag: dag.is_paused,
        "tags": lambda dag: dag.spec.tags,
        "fileloc": lambda dag: str(client.installation.settings.dags_folder / dag.filepath),
        "owners": lambda dag: sorted({task.owner for task in client.graph(dag.dag_id).tasks}),
        "description": lambda dag: dag.spec.description,
        "timezone": lambda dag: dag.spec.timezone,
        "next_run_after": lambda dag: dag.next_run and dag.next_run.run_after,
    }
    rows = [{name: cells[name](dag) for name in columns} for dag in client.dags()]
    show_rows(rows, output, if_empty=f"There are no DAGs in {client.installation.settings.dags_folder}.")
    if broken := len(client.import_errors()):
        remark(f"{counted(broken, 'file')} did not load. See `backbeat dags list-import-errors`.")


@dags.command("list-import-errors")
@click.option("-v", "--verbose", is_flag=True, help="Follow the table with each traceback.")
@output_option
def list_import_errors(verbose: bool, output: str) -> None:
    """List the files that do not load, and fail if there are any."""
    errors = open_synced_client().import_errors()
    show_rows([{"filepath": each.filepath, "error": each.error} for each in errors], output, if_empty="All files load.")
    if verbose:
        for each in errors:
            remark(f"\n{each.error.rstrip()}")
    sys.exit(1 if errors else 0)


@dags.command()
@dag_argument
@output_option
def details(dag_id: str, output: str) -> None:
    """Show a DAG's settings, and whose rules it follows."""
    client = open_client()
    dag, coming = client.dag(dag_id), next(client.coming_runs(dag_id), None)
    settings = "description tags timezone start_date end_date catchup max_active_runs max_active_tasks dagrun_timeout"
    row = {
        "dag_id": dag.dag_id,
        "filepath": dag.filepath,
        "rules": DIALECTS[dag.spec.dialect],
        "is_paused": dag.is_paused,
        "is_stale": dag.is_stale,
        "schedule": _schedule(dag),
        **fields_of(dag.spec, settings),
        "params": list(dag.spec.params),
        "tasks": len(client.graph(dag_id).tasks),
        "next_logical_date": coming and coming.interval.start,
        "next_run_after": coming and coming.run_after,
        "parsed_at": dag.parsed_at,
    }
    show_row(row, output)


@dags.command("next-execution")
@dag_argument
@click.option("-n", "--num-executions", type=click.IntRange(1, MOST_COUNTED), default=1, help="How many.  [default: 1]")
@click.option("--field", type=click.Choice(list(DATES)), default="logical_date", help="Another date of each run.")
@click.option("--table", is_flag=True, help="Show all of each run's dates.")
def next_execution(dag_id: str, num_executions: int, field: str, table: bool) -> None:
    """Print the logical dates of the next scheduled runs.

    \b
    backbeat dags next-execution etl -n 5 --table
    """
    coming = itertools.islice(open_client().coming_runs(dag_id), num_executions)
    rows = [{name: attrgetter(path)(info) for name, path in DATES.items()} for info in coming]
    if table or not rows:
        show_rows(rows, "table", if_empty=f"DAG {dag_id!r} has no scheduled run to come.")
    else:
        click.echo("\n".join(row[field].isoformat() for row in rows))


@dags.command()
@dag_argument
@yes_option
def delete(dag_id: str, yes: bool) -> None:
    """Delete a DAG's runs, logs and XComs.

    Its file is left alone. If that stays in the folder, the DAG comes back as a new one when it is next parsed.
    """
    client = open_client()
    client.dag(dag_id)
    confirm(f"Delete DAG {dag_id!r} and all of its history?", yes)
    client.delete_dag(dag_id)
    click.echo(f"DAG {dag_id!r} is deleted.")


@dags.command()
def reserialize() -> None:
    """Read the DAG folder now, and store what has changed."""
    click.echo(f"The folder has {counted(len(open_synced_client().dags()), 'DAG')}.")


def _schedule(dag: DagRecord) -> str:
    from backbeat.rules.schedule import Never
    from backbeat.rules.timetables import summary

    if dag.spec.assets is None:
        return summary(dag.spec.schedule)
    return "assets" if isinstance(dag.spec.schedule, Never) else f"assets or {summary(dag.spec.schedule)}"
