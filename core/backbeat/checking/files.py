"""Checking the files of one DAG folder: loading each as the parser does, and reading its text."""

import contextlib
import os
import re
import zipfile
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import cast

from backbeat.authoring.airflow_dag import imports_airflow3
from backbeat.authoring.runtime import Runtime
from backbeat.checking.findings import FileReport, Finding, Problem, Status, gravest_first
from backbeat.checking.offline import EmptyRuntime
from backbeat.checking.outline import Kind
from backbeat.checking.problems import Judge
from backbeat.checking.project import Need, Project
from backbeat.parsing.parser import Parser
from backbeat.rules.dag import ParsedFile
from backbeat.scanning import may_define_dags
from backbeat.settings import Settings

AT_ONCE = max(4, os.cpu_count() or 0)

_FRAME = re.compile(r'^ +File "(.+)", line (\d+)', re.MULTILINE)
_ZIPPED = Problem(Status.UNSUPPORTED, "Backbeat does not read DAGs from a zip file.", "Unpack it into the DAG folder.")


class FolderCheck:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings
        self._judge = Judge(project, settings)
        self._owners: dict[str, str] = {}

    def reports(self, filepaths: list[str]) -> Iterator[FileReport | None]:
        """One for each path, in order. None stands for a file that is no DAG file."""
        parser = Parser(self._settings, lambda: cast(Runtime, EmptyRuntime()))

        def load(filepath: str) -> tuple[ParsedFile, EmptyRuntime]:
            runtime = EmptyRuntime()
            is_zip = filepath.endswith(".zip")
            return ParsedFile(filepath) if is_zip else parser.parse(filepath, cast(Runtime, runtime)), runtime

        # Unlike an executor's, this pool's threads are not waited for at exit, so Ctrl-C ends a check at once.
        with contextlib.closing(parser), ThreadPool(AT_ONCE) as pool:
            for file, runtime in pool.imap(load, filepaths):
                yield self._report(file, runtime)

    def _report(self, file: ParsedFile, runtime: EmptyRuntime) -> FileReport | None:
        path = self._settings.dags_folder / file.filepath
        name = self._project.name_of(path)
        if path.suffix == ".zip":
            return FileReport(name, "", (), (Finding(name, None, _ZIPPED),)) if _holds_dags(path) else None
        if not (file.dags or file.error or (file.source and self._project.outline(path).builds_dag)):
            return None
        needs = self._project.needs(path, self._settings)
        # Having loaded is better proof of the top level than any reading of it.
        findings = self._read([need for need in needs if file.error or not need.at_import])
        if file.error:
            failure = self._failure(file, needs, runtime)
            if failure.problem.status is Status.BROKEN or failure.place not in (each.place for each in findings):
                findings.insert(0, failure)
        findings += self._duplicates(file, name)
        dag_ids = tuple(dag.spec.dag_id for dag in file.dags)
        return FileReport(name, self._rules(file), dag_ids, gravest_first(findings))

    def _read(self, needs: list[Need]) -> list[Finding]:
        judged = ((need, self._judge.need(need)) for need in needs)
        return [Finding(self._project.name_of(need.path), need.use.line, found) for need, found in judged if found]

    def _failure(self, file: ParsedFile, needs: list[Need], runtime: EmptyRuntime) -> Finding:
        headline, _, traceback = str(file.error).partition("\n")
        line, _, cause = headline.removeprefix(file.filepath).partition(": ")
        path = self._settings.dags_folder / file.filepath
        for frame_file, frame_line in _FRAME.findall(traceback):
            if Path(frame_file) == path or Path(frame_file) in self._project.imported:
                path, line = Path(frame_file), frame_line
        read = (need.use.name for need in needs if need.at_import and need.use.kind is Kind.ENVIRONMENT)
        unset = [*runtime.missing_variables, *(name for name in read if name not in os.environ)]
        problem = self._judge.failure(cause, traceback, unset)
        return Finding(self._project.name_of(path), int(line.lstrip(":") or 0) or None, problem)

    def _duplicates(self, file: ParsedFile, name: str) -> Iterator[Finding]:
        for dag_id in (dag.spec.dag_id for dag in file.dags):
            if (owner := self._owners.setdefault(dag_id, name)) != name:
                cause = f"The dag_id {dag_id!r} is already used in {owner}."
                yield Finding(name, None, Problem(Status.BROKEN, cause, "Give each DAG an id of its own."))

    def _rules(self, file: ParsedFile) -> str:
        if file.dags:
            return ", ".join(sorted({dag.spec.dialect for dag in file.dags}))
        try:
            return f"airflow{self._settings.airflow_version or (3 if imports_airflow3(file.source.encode()) else 2)}"
        except (SyntaxError, ValueError):
            return ""


def _holds_dags(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            at_the_top = (name for name in archive.namelist() if name.endswith(".py") and "/" not in name)
            return any(may_define_dags(archive.open(name).read(2**20)) for name in at_the_top)
    except (OSError, zipfile.BadZipFile, RuntimeError):
        return False
