"""`backbeat check`: where a team's DAG files stand, found out with no database."""

import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from backbeat.checking.files import FolderCheck
from backbeat.checking.findings import FileReport, Status
from backbeat.checking.project import Project
from backbeat.checking.surroundings import unhonoured
from backbeat.errors import InvalidInputError
from backbeat.providers import catalog
from backbeat.settings import Settings

__all__ = ["Check", "FileReport", "Status"]


class Check:
    def __init__(self, folder: Path, settings: Settings) -> None:
        if not folder.is_dir():
            problem = "is a file" if folder.exists() else "does not exist"
            raise InvalidInputError(f"{folder} {problem}. Give the DAG folder, or the repository that holds it.")
        # Not resolved: a link to a checkout keeps the neighbours that its own place gives it.
        self._project = Project(Path(os.path.normpath(folder.absolute())), settings)
        self._folders = list(self._project.dag_folders())
        self.file_count = sum(len(files) for _, files in self._folders)
        self.ignored_count = sum(self._project.count_ignored(each.dags_folder) for each, _ in self._folders)

    def run(self, on_file: Callable[[], object] = lambda: None) -> list[FileReport]:
        """Runs the top level of each file, in a process of its own."""
        reports = []
        for settings, files in self._folders:
            for report in FolderCheck(self._project, settings).reports(files):
                on_file()
                reports += [report] if report else []
        # What is wrong with a helper module shows under each DAG file that imports it.
        helpers = set(map(self._project.name_of, self._project.imported))
        return [report for report in reports if report.dag_ids or report.filepath not in helpers]

    def unhonoured(self) -> Iterator[str]:
        """A sentence for each thing around the DAG files that changes Airflow's results and has no effect here."""
        return unhonoured(self._project, [settings for settings, _ in self._folders])


def install_command(reports: list[FileReport]) -> str:
    """One shell command for all that is missing; empty if nothing is."""
    problems = {finding.problem for report in reports for finding in report.findings}
    providers, packages = (
        sorted({problem.install for problem in problems if problem.status is status})
        for status in (Status.NEEDS_PROVIDER, Status.NEEDS_PACKAGE)
    )
    commands = [catalog.install_command(providers)] if providers else []
    return " && ".join(commands + ([f"pip install {shlex.join(packages)}"] if packages else []))
