"""What surrounds the line of a DAG file that is being evaluated: the settings, the file and the open `with` blocks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from backbeat.settings import Settings

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.groups import TaskGroup
    from backbeat.authoring.setups import SetupScope


class Evaluation:
    """One evaluation of one DAG file. Outside any, as under plain Python, `path` is None."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self.open_dags: list[DAG] = []
        self.open_groups: list[TaskGroup] = []
        self.open_setups: list[SetupScope] = []
        self.registered: list[DAG] = []
        """DAGs made by a `with` block or `@dag`, which count although no variable holds them."""


current = Evaluation(None)
_settings: Settings | None = None


@contextmanager
def evaluating(path: str) -> Iterator[Evaluation]:
    global current
    outer, current = current, Evaluation(path)
    try:
        yield current
    finally:
        current = outer


def place(dag: DAG | None, group: TaskGroup | None) -> tuple[DAG | None, TaskGroup | None]:
    """The DAG and group of a new task or group: those that it names, or else those of the open blocks."""
    if group is not None:
        return dag or group.dag, group
    innermost = current.open_groups[-1] if current.open_groups else None
    if dag is None and current.open_dags:
        dag = current.open_dags[-1]
    if dag is None:
        return innermost.dag if innermost else None, innermost
    return dag, innermost if innermost is not None and innermost.dag is dag else dag.task_group


def use_settings(settings: Settings | None) -> Settings | None:
    """Gives those that it replaces. With None, the environment decides."""
    global _settings
    previous, _settings = _settings, settings
    return previous


def current_settings() -> Settings:
    return _settings or Settings.load()


def within_dags_folder(path: Path) -> Path:
    """Relative to the DAG folder, if it lies there."""
    folder = current_settings().dags_folder
    return path.relative_to(folder) if path.is_relative_to(folder) else path
