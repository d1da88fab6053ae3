"""`backbeat db clean`."""

import functools

import click

from backbeat.cli.common import confirm, open_client, yes_option
from backbeat.cli.output import output_option, remark, show_rows


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    """An empty list is refused, or a shell variable that is not set could widen what is removed."""
    if text is None:
        return None
    if not (names := text.replace(",", " ").split()):
        raise click.BadParameter("It names nothing.")
    return names


@click.command()
@click.option("--clean-before-timestamp", "before", required=True, metavar="DATE", help="Remove what ended before it.")
@click.option(
    "-t",
    "--tables",
    callback=_names,
    metavar="A,B",
    help="Only these of run, task_log, xcom, asset_event, backfill, dag_version and audit.",
)
@click.option("--dag-ids", callback=_names, metavar="A,B", help="Only the history of these DAGs.")
@click.option("--exclude-dag-ids", callback=_names, metavar="A,B", help="Not the history of these DAGs.")
@click.option("--batch-size", type=int, default=1000, show_default=True, metavar="N", help="Rows in one transaction.")
@click.option("--dry-run", is_flag=True, help="Only count what would be removed.")
@click.option("--skip-archive", "--error-on-cleanup-failure", is_flag=True, hidden=True, expose_value=False)
@yes_option
@output_option
def clean(
    before: str,
    tables: list[str] | None,
    dag_ids: list[str] | None,
    exclude_dag_ids: list[str] | None,
    batch_size: int,
    dry_run: bool,
    yes: bool,
    output: str,
) -> None:
    """Remove old runs, logs, XComs and other history, for good.

    Services may go on running. Unfinished runs stay, and so does what catch-up, depends_on_past and asset schedules
    still need. Unlike Airflow's command, it keeps no archive.

    \b
    backbeat db clean --clean-before-timestamp 2024-01-01 --dry-run
    """
    remove = functools.partial(
        open_client().retention.clean,
        before,
        tables=tables,
        dag_ids=dag_ids,
        exclude_dag_ids=exclude_dag_ids or (),
        batch_size=batch_size,
    )
    if dry_run:
        _show(remove(dry_run=True), "would_remove", output)
        return
    if not yes:
        if not (counts := remove(dry_run=True)):
            _show(counts, "removed", output)
            return
        remark("\n".join(f"{count:>12,}  {table}" for table, count in counts.items()))
        confirm("Remove these rows for good? No archive is kept.", yes)
    _show(remove(), "removed", output)


def _show(counts: dict[str, int], column: str, output: str) -> None:
    rows = [{"table": table, column: count} for table, count in counts.items()]
    show_rows(rows, output, if_empty="Nothing is that old and no longer needed.")
