"""Stored things as plain data, and the questions that can be asked about them. Times are aware."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from backbeat.rules.dag import DagSpec
from backbeat.rules.graph import RETURN_VALUE, UNMAPPED, AssetSpec
from backbeat.rules.schedule import Interval, RunInfo
from backbeat.rules.states import RunState, RunType, TaskState


class DagRecord(Struct, frozen=True):
    dag_id: str
    filepath: str
    spec: DagSpec
    version_id: int
    is_paused: bool
    is_stale: bool
    """Its file is gone or no longer loads. Its history stays."""
    parsed_at: datetime
    next_run: RunInfo | None


class RunRecord(Struct, frozen=True):
    id: int
    dag_id: str
    run_id: str
    run_type: RunType
    state: RunState
    run_after: datetime
    logical_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    conf: dict[str, Any]
    queued_at: datetime
    start_date: datetime | None
    end_date: datetime | None
    version_id: int | None
    """The version of the graph that it started with."""
    backfill_id: int | None
    clear_number: int
    error: str | None
    """Why it failed, if no task is to blame."""


class TaskRecord(Struct, frozen=True):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: TaskState
    try_number: int
    max_tries: int
    """It is tried again after a failure while `try_number` is at most this."""
    queued_at: datetime | None
    start_date: datetime | None
    end_date: datetime | None
    wake_at: datetime | None
    hostname: str | None
    error: str | None
    rendered_map_index: str | None


class XComRecord(Struct, frozen=True):
    task_id: str
    map_index: int
    key: str
    value: str
    """JSON, as `rules.xcom` encodes it."""


class ConnectionRecord(Struct, frozen=True):
    conn_id: str
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    login: str | None = None
    password: str | None = None
    schema: str | None = None
    port: int | None = None
    extra: str | None = None


class AssetEventRecord(Struct, frozen=True):
    id: int
    asset: AssetSpec
    aliases: tuple[str, ...]
    extra: dict[str, Any]
    timestamp: datetime
    source_dag_id: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int = UNMAPPED


class RunQuery(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """None means any. Runs are ordered by logical date, or by `run_after` where they have none."""

    dag_ids: tuple[str, ...] | None = None
    run_ids: tuple[str, ...] | None = None
    logical_dates: tuple[datetime, ...] | None = None
    states: tuple[RunState, ...] | None = None
    run_types: tuple[RunType, ...] | None = None
    backfill_id: int | None = None
    earliest: datetime | None = None
    latest: datetime | None = None
    """Inclusive, like `earliest`."""
    before: datetime | None = None
    """Exclusive."""
    newest_first: bool = False
    offset: int = 0
    limit: int | None = None


class TaskQuery(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Tasks of the runs that `runs` finds, ordered by run, place in the graph and map index."""

    runs: RunQuery
    task_ids: tuple[str, ...] | None = None
    map_indexes: tuple[int, ...] | None = None
    states: tuple[TaskState, ...] | None = None


class XComQuery(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """None means any. Rows are ordered by task id and map index or, with `newest_first`, by run date and write time."""

    dag_id: str
    run_id: str
    task_ids: tuple[str, ...] | None = None
    map_indexes: tuple[int, ...] | None = None
    key: str | None = RETURN_VALUE
    up_to: datetime | None = None
    """Look in every run of `dag_id` dated no later than this, instead of in `run_id` alone."""
    newest_first: bool = False
    offset: int = 0
    limit: int | None = None


class RunRequest(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A run that a person or a task asks for. What is left out gets the default of the DAG's dialect."""

    run_id: str | None = None
    logical_date: datetime | None = None
    run_after: datetime | None = None
    interval: Interval | None = None
    conf: dict[str, Any] = {}
    note: str | None = None


class RunRemarks(Struct, frozen=True):
    """What is known of a run beside its record."""

    note: str | None
    triggering_user_name: str | None


class Triggered(Struct, frozen=True):
    run: RunRecord
    created: bool
    """False if a run with that id or logical date was there already; `run` is then that one."""
