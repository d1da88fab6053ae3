"""The one door from user code to the world outside its process.

A process that runs user code has no database connection: its supervisor answers these calls. A `BackbeatError`
raised there is raised again here.
"""

from typing import Protocol

from backbeat.errors import BackbeatError
from backbeat.rules.graph import Graph
from backbeat.rules.records import (
    AssetEventRecord,
    ConnectionRecord,
    DagRecord,
    RunQuery,
    RunRecord,
    RunRemarks,
    RunRequest,
    TaskQuery,
    TaskRecord,
    Triggered,
    XComQuery,
    XComRecord,
)
from backbeat.rules.states import RunState, TaskState
from backbeat.rules.work import XComWrite


class Runtime(Protocol):
    def push_xcom(self, write: XComWrite) -> None:
        """Store a value for the running try, and commit it at once."""

    def set_xcom(self, task: TaskRecord, write: XComWrite) -> None:
        """Store a value for any task, on behalf of the running try."""

    def find_xcoms(self, query: XComQuery) -> list[XComRecord]: ...

    def count_xcoms(self, query: XComQuery) -> int: ...

    def get_variable(self, key: str) -> str | None: ...

    def set_variable(self, key: str, value: str, description: str | None) -> None: ...

    def delete_variable(self, key: str) -> bool:
        """Whether there was one."""

    def get_connection(self, conn_id: str) -> ConnectionRecord | None: ...

    def get_dag(self, dag_id: str) -> DagRecord | None: ...

    def get_graph(self, version_id: int) -> Graph: ...

    def find_runs(self, query: RunQuery) -> list[RunRecord]: ...

    def get_run_remarks(self, dag_id: str, run_id: str) -> RunRemarks: ...

    def find_tasks(self, query: TaskQuery) -> list[TaskRecord]: ...

    def trigger(self, dag_id: str, request: RunRequest) -> Triggered: ...

    def clear_run(self, dag_id: str, run_id: str) -> None:
        """Run all of its tasks again."""

    def clear_tasks(
        self,
        dag_id: str,
        run_ids: tuple[str, ...],
        task_ids: tuple[str, ...],
        map_indexes: tuple[int, ...] | None,
        only_failed: bool,
        only_running: bool,
    ) -> int:
        """Run them again, all of a run's at one stroke. Gives how many there were."""

    def mark_run(self, dag_id: str, run_id: str, state: RunState) -> None: ...

    def set_task_state(self, task: TaskRecord, state: TaskState) -> None:
        """Mark it as having ended so or, for `none`, clear it."""

    def set_paused(self, dag_id: str, paused: bool) -> None: ...

    def find_asset_events(self, key: str) -> list[AssetEventRecord]:
        """Events of `uri:URI`, `name:NAME` or `alias:NAME`, oldest first."""

    def find_triggering_events(self, dag_id: str, run_id: str) -> list[AssetEventRecord]:
        """The events that started a run, oldest first."""

    def mask(self, secrets: list[str]) -> None:
        """Keep these texts out of the log, the error and the rendered fields that are stored from now on."""


_current: Runtime | None = None


def use_runtime(runtime: Runtime | None) -> None:
    global _current
    _current = runtime


def has_runtime() -> bool:
    """False when a DAG file is imported by plain Python, where only environment variables can answer."""
    return _current is not None


def current_runtime() -> Runtime:
    if _current is None:
        raise BackbeatError("This call works only in code that Backbeat runs: a task, a callback or a parsed DAG file.")
    return _current
