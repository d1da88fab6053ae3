"""The present state, for the metrics. Each figure follows an index of what is unfinished or recent, never history."""

from datetime import datetime

from msgspec import Struct

from backbeat.store import dags
from backbeat.store.database import Statement

MOST_COUNTED = 10_000
"""A backfill or a mapped task may leave millions waiting."""


class Gauges(Struct, frozen=True):
    now: datetime
    queue_ages: dict[str, float]
    tasks: dict[str, int]
    runs: dict[str, int]
    """By state, like `tasks`."""
    schedule_lag: float
    import_errors: int


class DagGauges(Struct, frozen=True):
    dag_id: str
    is_paused: bool
    recently_failed_runs: int


def _counts(table: str, *states: str) -> str:
    rows = f"SELECT FROM {table} WHERE scope = '' AND state = '{{}}' LIMIT {MOST_COUNTED}"
    pairs = (f"'{state}', (SELECT count(*) FROM ({rows.format(state)}) AS some_rows)" for state in states)
    return f"json_build_object({', '.join(pairs)})"


ALL = Statement(
    f"""
    SELECT now(),
        (SELECT coalesce(json_object_agg(queue, extract(epoch FROM clock_timestamp() - since)::float), '{{}}') FROM (
            SELECT queue, min(queued_at) AS since FROM task_instance
            WHERE scope = '' AND state = 'queued' GROUP BY queue
        ) AS oldest) AS queue_ages,
        {_counts("task_instance", "scheduled", "deferred")} AS tasks,
        {_counts("run", "queued", "running")} AS runs,
        (SELECT coalesce(extract(epoch FROM now() - min(next_run_after)), 0)::float FROM ({dags.DUE.sql}) AS due)
            AS schedule_lag,
        (SELECT count(*) FROM import_error) AS import_errors
    """,
    Gauges,
)

OF_DAGS = Statement(
    """
    WITH failed AS MATERIALIZED (
        SELECT dag_id, count(*) FROM run WHERE state = 'failed' AND end_date > now() - interval '1 hour' GROUP BY dag_id
    )
    SELECT dag_id, is_paused, coalesce(count, 0) AS recently_failed_runs
    FROM dag LEFT JOIN failed USING (dag_id) WHERE NOT is_stale ORDER BY dag_id
    """,
    DagGauges,
)
