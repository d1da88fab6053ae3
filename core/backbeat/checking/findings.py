"""What a check finds."""

from enum import StrEnum

from msgspec import Struct


class Status(StrEnum):
    """The gravest first. A file has the status of its gravest finding."""

    BROKEN = "broken"
    UNSUPPORTED = "unsupported"
    NEEDS_PROVIDER = "needs_provider"
    NEEDS_PACKAGE = "needs_package"
    NEEDS_SETTING = "needs_setting"
    OK = "ok"


class Problem(Struct, frozen=True):
    status: Status
    cause: str
    remedy: str = ""
    install: str = ""
    """The provider or the package that would solve it."""


class Finding(Struct, frozen=True):
    filepath: str
    """The DAG file, or a module of the project's that it imports."""
    line: int | None
    problem: Problem

    @property
    def place(self) -> str:
        return f"{self.filepath}:{self.line}" if self.line else self.filepath

    def __str__(self) -> str:
        return f"{self.place}: {self.problem.cause} {self.problem.remedy}".rstrip()


class FileReport(Struct, frozen=True):
    filepath: str
    rules: str
    """Whose defaults and dates its DAGs get: airflow2, airflow3 or backbeat."""
    dag_ids: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def status(self) -> Status:
        return self.findings[0].problem.status if self.findings else Status.OK


def gravest_first(findings: list[Finding]) -> tuple[Finding, ...]:
    """Each problem once, where it first shows."""
    first: dict[Problem, Finding] = {}
    for finding in findings:
        first.setdefault(finding.problem, finding)
    return tuple(sorted(first.values(), key=lambda finding: list(Status).index(finding.problem.status)))
