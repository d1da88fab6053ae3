"""`backbeat check`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from backbeat.cli.bar import progress_bar
from backbeat.cli.output import Row, counted, one_line, output_option, remark, show_rows

if TYPE_CHECKING:
    from collections.abc import Iterator

    from backbeat.checking import Check, FileReport


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, readable=False))
@output_option
def check(folder: Path, output: str) -> None:
    """Say what each DAG file in FOLDER needs in order to run here.

    FOLDER is a DAG folder, or a repository that holds one. Each file is imported, which runs its top level, as
    Airflow's parser does. No task runs and no database is used. The exit status is 0 only if every file is ok.
    """
    from backbeat.checking import Check, Status
    from backbeat.errors import NotFoundError
    from backbeat.settings import Settings

    settings = Settings.load()
    checking = Check(folder, settings)
    remark(f"Checking {folder}. Each DAG file is imported, which runs its top level.")
    with progress_bar("Files", checking.file_count) as advance:
        reports = checking.run(advance)
    if checking.ignored_count:
        syntax = f"read in {settings.ignore_file_syntax} syntax (BACKBEAT_IGNORE_FILE_SYNTAX)"
        remark(f".airflowignore, {syntax}, leaves out {counted(checking.ignored_count, 'file')}.")
    if not reports:
        raise NotFoundError(f"There are no DAG files in {folder}.")

    is_data = output in ("json", "yaml")
    if is_data:
        show_rows(list(map(_row, reports)), output, if_empty="")
    else:
        click.echo("\n".join(line for report in reports for line in _lines(report)) + "\n")
    click.echo("\n".join(_summary(checking, reports)), err=is_data)
    sys.exit(any(report.status is not Status.OK for report in reports))


def _row(report: FileReport) -> Row:
    findings = [
        {"filepath": each.filepath, "line": each.line}
        | {"status": each.problem.status, "cause": each.problem.cause, "remedy": each.problem.remedy}
        for each in report.findings
    ]
    return {
        "filepath": report.filepath,
        "status": report.status,
        "detail": "\n".join(map(str, report.findings)),
        "rules": report.rules,
        "dag_ids": report.dag_ids,
        "findings": findings,
    }


def _lines(report: FileReport) -> Iterator[str]:
    yield f"{report.status:16}{report.rules:10} {one_line(report.filepath)}"
    for finding in report.findings:
        yield f"    {one_line(str(finding))}"


def _summary(checking: Check, reports: list[FileReport]) -> Iterator[str]:
    from backbeat.checking import Status, install_command

    totals = Counter(report.status for report in reports)
    counts = ", ".join(f"{totals[status]:,} {status}" for status in reversed(Status) if totals[status])
    yield f"{counted(len(reports), 'DAG file')}: {counts}."
    yield from checking.unhonoured()
    if command := install_command(reports):
        guessed = " (pip's names are inferred from imports; your own requirements file knows better)"
        yield f"To install what is missing{guessed if 'pip install' in command else ''}:\n    {command}"
