"""`backbeat dags backfill` and `backbeat backfill`."""

from __future__ import annotations

import functools
import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import ID, is_running, json_object, open_client
from backbeat.cli.output import counted, fields_of, output_option, remark, show_rows

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.client.client import BackfillOptions

PLANS = {
    "create": "would run",
    "rerun": "would run again",
    "wait": "has an unfinished run, which would be awaited",
    "keep": "is left alone",
}

# Airflow 2 has `dags backfill` and Airflow 3 has `backfill create`. Both take the spellings of either.
_OPTIONS = (
    click.option("-s", "--start-date", "--from-date", "start", metavar="DATE", help="The first date."),
    click.option("-e", "--end-date", "--to-date", "end", metavar="DATE", help="The last date."),
    click.option(
        "--max-active-runs", type=click.IntRange(min=1), metavar="N", help="Runs at a time.  [default: the DAG's]"
    ),
    click.option(
        "--reprocess-behavior",
        type=click.Choice(["none", "failed", "completed"]),
        default="none",
        show_default=True,
        help="Which dates that have a finished run are run again.",
    ),
    click.option(
        "--rerun-failed-tasks",
        "implied",
        flag_value="failed",
        help="As --reprocess-behavior failed: unlike in Airflow 2, tasks that succeeded on such a date run again too.",
    ),
    click.option("--reset-dagruns", "implied", flag_value="completed", help="As --reprocess-behavior completed."),
    click.option("-B", "--run-backwards", is_flag=True, help="Begin with the latest date."),
    click.option("-c", "--conf", "--dag-run-conf", callback=json_object, metavar="JSON", help="The runs' conf."),
    click.option("-n", "--dry-run", is_flag=True, help="List the dates, and run nothing."),
)


def _backfill(
    dag_id: str,
    start: str | None,
    end: str | None,
    max_active_runs: int | None,
    reprocess_behavior: str,
    implied: str | None,
    run_backwards: bool,
    conf: dict[str, Any] | None,
    dry_run: bool,
) -> None:
    """Run every scheduled date in a range, paused or not, and wait.

    Both ends are included, and one alone stands for both. A date without an offset is in the DAG's zone. After
    Ctrl-C, the same command resumes.

    \b
    backbeat dags backfill etl -s 2024-01-01 -e 2024-01-31
    backbeat backfill create --dag-id etl --from-date 2024-01-01 --to-date 2024-01-31 --dry-run
    """
    if not (ends := [date for date in (start, end) if date is not None]):
        raise click.UsageError("Give --start-date, --end-date or both.")
    options: BackfillOptions = {
        "max_active_runs": max_active_runs,
        "reprocess_behavior": implied or reprocess_behavior,
        "run_backwards": run_backwards,
        "conf": conf,
    }
    (_preview if dry_run else _run)(open_client(), dag_id, ends[0], ends[-1], options)


def _command(name: str, dag_id: click.Parameter) -> click.Command:
    command = functools.reduce(lambda made, option: option(made), _OPTIONS, click.command(name)(_backfill))
    command.params.insert(0, dag_id)
    return command


def _preview(client: Client, dag_id: str, start: str, end: str, options: BackfillOptions) -> None:
    from backbeat.cli.progress import date_label

    planned, zone = client.preview_backfill(dag_id, start, end, **options), client.dag(dag_id).spec.timezone
    for date in planned:
        state = f" ({date.run.state})" if date.run else ""
        click.echo(f"{date_label(date.info.interval.start, zone)}  {PLANS[date.action]}{state}")
    running = sum(date.action != "keep" for date in planned)
    click.echo(f"Dry run: {running:,} of {counted(len(planned), 'date')} would run.")


def _run(client: Client, dag_id: str, start: str, end: str, options: BackfillOptions) -> None:
    from backbeat.cli.progress import BackfillProgress

    record, runs = client.start_backfill(dag_id, start, end, **options)
    if not runs:
        remark(f"The schedule of DAG {dag_id!r} has no date from {start} to {end}, so there is nothing to run.")
        return
    progress = BackfillProgress(record, runs, client.dag(dag_id).spec.timezone)
    try:
        with progress.showing():
            client.wait(progress.awaited, on_end=progress.ended, on_notice=progress.notice)
    except KeyboardInterrupt:
        going_on = is_running(client, "worker")
        remark(
            f"\nStopped with {progress.done:,} of {counted(len(runs), 'date')} done. "
            f"The rest {'go on in the background' if going_on else 'wait for a worker'}.\n"
            f"To resume:  {shlex.join(['backbeat', *sys.argv[1:]])}\n"
            f"To cancel:  backbeat backfill cancel {record.id}"
        )
        sys.exit(130)
    sys.exit(0 if progress.summarise() else 1)


of_dag = _command("backfill", click.Argument(["dag_id"]))


@click.group(commands=[_command("create", click.Option(["--dag-id"], required=True, help="The DAG."))])
def backfill() -> None:
    """Create, list, pause and cancel backfills."""


@backfill.command("list")
@click.option("--dag-id", help="Only those of this DAG.")
@output_option
def list_backfills(dag_id: str | None, output: str) -> None:
    """List backfills, oldest first."""
    client = open_client()
    fields = "id dag_id from_date to_date is_paused is_cancelled created_at completed_at"
    records = client.backfills(dag_id and client.dag(dag_id).dag_id)
    show_rows([fields_of(record, fields) for record in records], output, if_empty="There are no backfills.")


@backfill.command()
@click.argument("backfill_id", type=ID)
def cancel(backfill_id: int) -> None:
    """Drop the runs of a backfill that have not started."""
    open_client().cancel_backfill(backfill_id)
    click.echo(f"Backfill {backfill_id} starts no more runs. Any that have started go on to their end.")


@backfill.command()
@click.argument("backfill_id", type=ID)
def pause(backfill_id: int) -> None:
    """Hold the runs of a backfill that have not started."""
    open_client().pause_backfill(backfill_id)
    click.echo(f"Backfill {backfill_id} starts no more runs until `backbeat backfill unpause {backfill_id}`.")


@backfill.command()
@click.argument("backfill_id", type=ID)
def unpause(backfill_id: int) -> None:
    """Let a paused backfill go on."""
    open_client().pause_backfill(backfill_id, paused=False)
    click.echo(f"Backfill {backfill_id} is unpaused.")
