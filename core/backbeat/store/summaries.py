"""One DAG's past, summed up for people to look at."""

from datetime import datetime

from msgspec import Struct

from backbeat.rules.states import TaskState
from backbeat.store.database import Statement
from backbeat.store.overview import SUMMARY, RunSummary


class Tally(Struct, frozen=True, array_like=True):
    """How many instances of a task are in one state in one run."""

    run_pk: int
    task_id: str
    state: TaskState
    count: int


class Span(Struct, frozen=True):
    """From the first instance of a task in a run to its last. Only those that a worker was asked to run count."""

    run_pk: int
    task_id: str
    queued_at: datetime
    start_date: datetime | None
    end_date: datetime | None
    """None until all have ended."""


class Typical(Struct, frozen=True):
    """How long a task's successful instances took, in seconds."""

    task_id: str
    count: int
    median: float
    longest: float


class InstanceSummary(Struct, frozen=True):
    task_id: str
    map_index: int
    rendered_map_index: str | None
    state: TaskState
    try_number: int
    start_date: datetime | None
    end_date: datetime | None
    error: str | None


RUNS = Statement(
    f"""
    SELECT {SUMMARY} FROM run WHERE dag_id = :dag_id AND state = coalesce(:state, state)
    ORDER BY dated DESC, id DESC OFFSET :offset LIMIT :limit
    """,
    RunSummary,
)

# The run that someone most likely wants to see: a backfill or a date in the future can queue many after it.
LATEST_RUN_ID = Statement(
    """
    SELECT coalesce(
        (SELECT run_id FROM run WHERE dag_id = :dag_id AND start_date IS NOT NULL ORDER BY dated DESC, id DESC LIMIT 1),
        (SELECT run_id FROM run WHERE dag_id = :dag_id ORDER BY dated DESC, id DESC LIMIT 1),
        '')
    """,
    str,
)


def _neighbour(side: str, order: str) -> Statement[str]:
    return Statement(
        f"""
        SELECT run_id FROM run WHERE dag_id = :dag_id AND (dated, id) {side} (:dated::timestamptz, :run_pk::bigint)
        ORDER BY dated {order}, id {order} LIMIT 1
        """,
        str,
    )


RUN_BEFORE = _neighbour("<", "DESC")
RUN_AFTER = _neighbour(">", "ASC")

# One JSON value is decoded many times faster than thousands of rows.
TALLIES = Statement(
    """
    SELECT coalesce(json_agg(json_build_array(pk, task_id, state, count)), '[]')
    FROM unnest(:run_pks::bigint[]) AS pk, LATERAL (
        SELECT task_id, state, count(*) FROM task_instance
        WHERE run_pk = pk AND task_id = ANY(:task_ids) GROUP BY task_id, state
    ) AS tally
    """,
    list[Tally],
)

SPANS = Statement(
    """
    SELECT run_pk, task_id, least(min(queued_at), min(start_date)) AS queued_at, min(start_date) AS start_date,
           CASE WHEN count(end_date) = count(*) THEN max(end_date) END AS end_date
    FROM task_instance
    WHERE run_pk = ANY(:run_pks) AND task_id = coalesce(:task_id, task_id) AND queued_at IS NOT NULL
    GROUP BY run_pk, task_id
    """,
    Span,
)

SLOWEST = Statement(
    """
    SELECT task_id, count(*), percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds) AS median, max(seconds) AS longest
    FROM (
        SELECT task_id, date_part('epoch', end_date - start_date) AS seconds FROM task_instance
        WHERE run_pk = ANY(:run_pks) AND state = 'success' AND try_number > 0 ORDER BY run_pk DESC LIMIT :sample
    ) AS sample
    GROUP BY task_id ORDER BY median DESC LIMIT :limit
    """,
    Typical,
)

INSTANCES = Statement(
    f"""
    SELECT {", ".join(InstanceSummary.__struct_fields__)} FROM task_instance
    WHERE run_pk = :run_pk AND task_id = coalesce(:task_id, task_id) AND state = coalesce(:state, state)
    ORDER BY array_position(:first::text[], state), position, map_index OFFSET :offset LIMIT :limit
    """,
    InstanceSummary,
)
