"""`backbeat import-airflow`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.bar import progress_bar
from backbeat.cli.common import open_client
from backbeat.cli.output import counted, one_line

if TYPE_CHECKING:
    from backbeat.importing import Report

MOST_NAMES = 20


@click.command("import-airflow")
@click.argument("database_url")
@click.option("--fernet-key", metavar="KEY", help="Airflow's key. Default: AIRFLOW__CORE__FERNET_KEY or airflow.cfg.")
@click.option("-d", "--dag-id", "dag_ids", multiple=True, metavar="DAG", help="Only this DAG. May be repeated.")
@click.option("--keep-paused", is_flag=True, help="Pause the DAGs here, whatever they are in Airflow.")
@click.option("--overwrite", is_flag=True, help="Replace Variables, Connections, pools and pauses that differ here.")
@click.option("--dry-run", is_flag=True, help="Say what would be brought over, and bring nothing.")
def import_airflow(database_url: str, fernet_key: str | None, **options: Any) -> None:
    """Bring over Variables, Connections, pools, paused flags and finished runs from Airflow 2 or 3.

    DATABASE_URL is Airflow's sql_alchemy_conn; it is only read. The command can be repeated. A DAG that is unpaused
    in Airflow is unpaused here, so stop Airflow's scheduler first, or add --keep-paused.
    """
    from backbeat.importing import Import, Options, open_database
    from backbeat.settings import Settings

    chosen = Options(fernet_key=fernet_key or Settings.load().fernet_key, **options)
    with open_database(database_url) as database:
        source = Import(database, chosen)
        with progress_bar("Runs", source.run_count) as advance:
            report = source.into(open_client(), advance)
    for line in _outcome(report, chosen.dry_run):
        click.echo(one_line(line))
    click.echo("Left behind:")
    for line in _left_behind(report, chosen.dry_run):
        click.echo(f"  {one_line(line)}")


def _outcome(report: Report, dry_run: bool) -> Iterator[str]:
    verb, unpause = ("A dry run. Would bring", "Would unpause") if dry_run else ("Brought", "Unpaused")
    yield f"{verb} over from Airflow {report.airflow_version}: {_counts(report.brought) or 'nothing new'}."
    if report.unpaused:
        yield f"{unpause} {counted(len(report.unpaused), 'DAG')}: {_names(report.unpaused)}."
    if present := _counts(report.present):
        yield f"Already here: {present}."
    for noun, names in report.kept.items():
        yield f"Different here, and kept (--overwrite takes Airflow's): {counted(len(names), noun)}: {_names(names)}."
    if report.other_rules:
        yield (
            f"Warning: Airflow dated the runs of these DAGs by other rules than they get here: "
            f"{_names(report.other_rules)}. Set BACKBEAT_AIRFLOW_VERSION={report.airflow_version} before they run."
        )


def _left_behind(report: Report, dry_run: bool) -> Iterator[str]:
    yield "Logs, XComs, tries before a task's last, notes, asset events and users."
    if report.locked:
        yield f"What needs Airflow's Fernet key (give it with --fernet-key): {_names(report.locked)}."
    if report.not_loaded:
        unless = ", unless its file only lacks a Variable or a Connection" if dry_run else ""
        yield (
            f"The runs of each DAG that does not load here{unless}: {_names(report.not_loaded)}. "
            "See `backbeat dags list-import-errors`, and then repeat this command."
        )
    if report.unfinished:
        names = [f"{run.dag_id} {run.run_id}" for run in report.unfinished]
        yield f"{counted(len(names), 'unfinished run')}: {_names(names)}. Repeat this command once they have ended."
    for run in report.passed_over:
        date = run.logical_date and run.logical_date.isoformat()
        yield f"A date that the schedule has passed. To run it: backbeat dags backfill {run.dag_id} -s {date} -e {date}"
    if report.pickled_confs:
        yield f"The conf of {counted(report.pickled_confs, 'run')}, which Airflow 2 stores pickled."
    if report.unknown_tasks:
        yield f"The states of tasks that their DAG does not have here: {_names(report.unknown_tasks)}."
    if report.runs_of_deleted_dags:
        yield f"{counted(report.runs_of_deleted_dags, 'run')} of DAGs that Airflow itself no longer has a file for."


def _counts(counter: Counter[str]) -> str:
    return ", ".join(counted(number, noun) for noun, number in counter.items() if number)


def _names(names: Collection[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(sorted(names)[:MOST_NAMES]) + more
