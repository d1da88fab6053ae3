"""What has fallen due and what has gone astray: the scheduler's questions across all DAGs of a scope."""

from datetime import datetime

from msgspec import Struct

from backbeat.rules.graph import TaskKey
from backbeat.store.database import Command, Statement
from backbeat.store.tasks import KEY


class Due(Struct, frozen=True):
    """The DAGs that have something due, and when the next thing will be."""

    waking: list[str]
    missing_sla: list[str]
    timed_out: list[str]
    seconds_to_next: float | None


class TaskAt(Struct, frozen=True):
    dag_id: str
    run_pk: int
    task_id: str
    map_index: int

    @property
    def key(self) -> TaskKey:
        return TaskKey(self.run_pk, self.task_id, self.map_index)


class Lapsed(TaskAt, frozen=True):
    token: str


class Unclaimed(TaskAt, frozen=True):
    queue: str
    published_at: datetime


# Hops from DAG to DAG along the index, however many runs each has waiting.
_WAITING_DAGS = """
    RECURSIVE waiting AS (
        (SELECT dag_id FROM run WHERE scope = :scope AND state = 'queued' ORDER BY dag_id LIMIT 1)
        UNION ALL
        SELECT next.dag_id FROM waiting, LATERAL (
            SELECT dag_id FROM run WHERE scope = :scope AND state = 'queued' AND dag_id > waiting.dag_id
            ORDER BY dag_id LIMIT 1
        ) AS next
    )
"""

_ORDINARY_RUNS = """
    run WHERE scope = :scope AND state = 'queued' AND dag_id = waiting.dag_id AND coalesce(backfill_id, 0) = 0
"""

DUE = Statement(
    f"""
    WITH {_WAITING_DAGS}
    SELECT
        ARRAY(SELECT DISTINCT dag_id FROM task_instance WHERE scope = :scope AND wake_at <= now()) AS waking,
        ARRAY(SELECT DISTINCT dag_id FROM task_instance WHERE scope = :scope AND sla_at <= now()) AS missing_sla,
        ARRAY(SELECT DISTINCT dag_id FROM run
              WHERE scope = :scope AND state = 'running' AND deadline <= now()) AS timed_out,
        extract(epoch FROM least(
            (SELECT min(wake_at) FROM task_instance WHERE scope = :scope),
            (SELECT min(sla_at) FROM task_instance WHERE scope = :scope),
            (SELECT min(deadline) FROM run WHERE scope = :scope AND state = 'running'),
            (SELECT min((SELECT min(run_after) FROM {_ORDINARY_RUNS} AND run_after > :since)) FROM waiting),
            (SELECT min(next_run_after) FROM dag
             WHERE :scope = '' AND NOT is_paused AND NOT is_stale AND next_run_after > :since)
        ) - clock_timestamp())::float AS seconds_to_next
    """,
    Due,
)

NOW = Statement("SELECT now()", datetime)

WITH_RUNS_COMING_DUE = Statement(
    f"""
    WITH {_WAITING_DAGS} SELECT dag_id FROM waiting
    WHERE (SELECT min(run_after) FROM {_ORDINARY_RUNS} AND run_after > :since AND run_after > queued_at) <= now()
    """,
    str,
)

WITH_WAITING_RUNS = Statement(f"WITH {_WAITING_DAGS} SELECT dag_id FROM waiting", str)

# One that is undecided is left to its trigger rule.
WAKE = Command("""
    UPDATE task_instance
    SET state = CASE WHEN state = 'none' THEN state ELSE 'scheduled' END, parked_at = now(), wake_at = NULL
    WHERE scope = :scope AND wake_at <= now() AND dag_id = :dag_id AND state <> 'deferred'
""")

TAKE_MISSED_SLAS = Statement(
    """
    UPDATE task_instance SET sla_at = NULL WHERE scope = :scope AND sla_at <= now() AND dag_id = :dag_id
    RETURNING dag_id, run_pk, task_id, map_index
    """,
    TaskAt,
)

TIMED_OUT_RUNS = Statement(
    "SELECT id FROM run WHERE scope = :scope AND dag_id = :dag_id AND state = 'running' AND deadline <= now()", int
)

ANYTHING_UNDER_WAY = Statement(
    """
    SELECT EXISTS (SELECT FROM task_instance WHERE scope = :scope AND state IN ('queued', 'running', 'restarting'))
        OR EXISTS (SELECT FROM callback)
    """,
    bool,
)

LAPSED = Statement(
    """
    SELECT dag_id, run_pk, task_id, map_index, token FROM task_instance
    WHERE scope = :scope AND state IN ('running', 'restarting') AND lease_until < now()
    """,
    Lapsed,
)

UNCLAIMED = Statement(
    """
    SELECT dag_id, run_pk, task_id, map_index, queue, published_at FROM task_instance
    WHERE scope = :scope AND state = 'queued' AND published_at < now() - make_interval(secs => :grace)
    """,
    Unclaimed,
)

PUBLISHED_AT = Statement(f"SELECT published_at FROM task_instance WHERE {KEY} AND published_at IS NOT NULL", datetime)

# Of several schedulers that have seen the same loss, one wins.
REPUBLISH_IF_UNCHANGED = Statement(
    f"""
    UPDATE task_instance SET published_at = clock_timestamp()
    WHERE {KEY} AND state = 'queued' AND published_at = :published_at RETURNING true
    """,
    bool,
)

# Running runs in which nothing is under way or asleep. Most wait, rightly, for an earlier run.
STALLED_RUNS = Statement(
    """
    SELECT id FROM run WHERE scope = :scope AND state = 'running' AND id <> ALL(ARRAY(
        SELECT run_pk FROM task_instance WHERE scope = :scope AND state IN ('queued', 'running', 'restarting')
        UNION SELECT run_pk FROM task_instance WHERE scope = :scope AND state = 'scheduled'
        UNION SELECT run_pk FROM task_instance WHERE scope = :scope AND state = 'deferred'
        UNION SELECT run_pk FROM task_instance WHERE scope = :scope AND wake_at IS NOT NULL
    ))
    """,
    int,
)

PRIVATE_SCOPES = Statement(
    """
    SELECT scope FROM run WHERE scope > '' AND state = 'queued'
    UNION SELECT scope FROM run WHERE scope > '' AND state = 'running'
    UNION SELECT substring(queue FROM '^private\\.(.*)') FROM callback WHERE queue LIKE 'private.%'
    """,
    str,
)
