"""Task instances on their way from `none` to ready or settled, and finding them.

`:first` and `:last` bound the map indexes that a statement touches.
"""

from datetime import datetime

import sqlalchemy as sa
from msgspec import Struct

from backbeat.rules.records import TaskQuery, TaskRecord
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.store import runs
from backbeat.store.database import Command, Session, Statement
from backbeat.store.tables import PHASE, task_instance

LAST_INDEX = 2**31 - 1

KEY = "run_pk = :run_pk AND task_id = :task_id AND map_index = :map_index"
RANGE = "run_pk = :run_pk AND task_id = :task_id AND map_index BETWEEN :first AND :last"
MEET_SLA = "sla_at = CASE WHEN :state::text NOT IN ('success', 'skipped') THEN sla_at END"
"""A task that fails still misses its SLA."""


class NewTask(Struct, frozen=True):
    """The instances `first` to `last` of one task."""

    task_id: str
    first: int
    last: int
    retries: int
    position: int
    priority: int
    queue: str
    pool: str
    pool_slots: int
    lane: str
    task_limit: int | None
    run_limit: int | None
    inputs: tuple[str, ...]
    sla_at: datetime | None


class Instance(Struct, frozen=True):
    task_id: str
    map_index: int
    state: TaskState


class Skipper(Struct, frozen=True):
    map_index: int
    skips: tuple[str, ...]


_COPIED = ("position", "priority", "queue", "pool", "pool_slots", "lane", "task_limit", "run_limit", "inputs")

_CREATE = f"""
    INSERT INTO task_instance AS old (run_pk, dag_id, scope, version_id, ignores_pause, task_id, map_index,
                                      try_number, max_tries, sla_at, {", ".join(_COPIED)})
    SELECT :run_pk::bigint, :dag_id::text, :scope::text, :version_id::bigint, :ignores_pause::bool,
           task_id, index, tries, tries + retries, sla_at, {", ".join(_COPIED)}
    FROM json_to_recordset(:tasks) AS new (
        task_id text, first int, last int, retries int, position int, priority int, queue text, pool text,
        pool_slots int, lane text, task_limit int, run_limit int, inputs text[], sla_at timestamptz
    ), generate_series(first, last) AS index, LATERAL (
        -- An instance that was removed and comes back goes on from its old tries.
        SELECT coalesce(max(try_number), 0) AS tries FROM task_try
        WHERE :was_cleared AND run_pk = :run_pk AND task_id = new.task_id AND map_index = index
    ) AS history
    ON CONFLICT (run_pk, task_id, map_index)
"""

CREATE_MISSING = Command(f"{_CREATE} DO NOTHING")

# For a cleared run that starts again, perhaps with a newer version of its graph.
CREATE_OR_RENEW = Command(f"""
    {_CREATE} DO UPDATE
    SET {", ".join(f"{name} = excluded.{name}" for name in ("scope", "version_id", "ignores_pause", *_COPIED))},
        max_tries = CASE WHEN old.state = 'none' AND old.first_start_date IS NULL THEN excluded.max_tries
                         ELSE old.max_tries END
""")

# For each span of positions, the states that occur in it. Tasks end in order, so a search from the far end finds an
# unfinished one without wading through the dead index entries of those that have ended.
STATES_IN_SPANS = Statement(
    f"""
    SELECT ARRAY(
        SELECT phase FROM unnest('{{none,{",".join(sorted(FINISHED_TASK_STATES))}}}'::text[]) AS phase
        WHERE (
            SELECT true FROM task_instance
            WHERE run_pk = :run_pk AND {PHASE} = phase AND position BETWEEN first AND last AND position >= 0
            ORDER BY position DESC, map_index DESC LIMIT 1
        )
    )
    FROM unnest(:firsts::int[], :lasts::int[]) AS span (first, last)
    """,
    frozenset[TaskState],
)

INSTANCES = Statement(f"SELECT task_id, map_index, state FROM task_instance WHERE {RANGE}", Instance)

OF_RUN = Statement("SELECT task_id, map_index, state FROM task_instance WHERE run_pk = :run_pk", Instance)

ANY_UNDECIDED = Statement(f"SELECT EXISTS (SELECT FROM task_instance WHERE {RANGE} AND state = 'none')", bool)

SKIPPERS = Statement(
    """
    SELECT map_index, skips FROM task_instance
    WHERE run_pk = :run_pk AND state = 'success' AND skips IS NOT NULL
    """,
    Skipper,
)

# One that was called off in its sleep, or whose last try is still being stopped, sleeps until its time.
READY_IF_UNDECIDED = Command(f"""
    UPDATE task_instance
    SET state = CASE WHEN wake_at IS NULL THEN 'scheduled' WHEN continues THEN 'up_for_reschedule'
                     ELSE 'up_for_retry' END,
        parked_at = now()
    WHERE {RANGE} AND state = 'none'
""")

# As in Airflow, a sensor's rule counts before each poke, and a try that has been deferred goes on.
CALL_OFF = Statement(
    """
    WITH called_off AS (
        UPDATE task_instance SET state = 'none', queued_at = NULL
        WHERE run_pk = :run_pk AND task_id = ANY(:task_ids) AND resumption IS NULL
          AND state IN ('scheduled', 'queued', 'up_for_retry', 'up_for_reschedule')
        RETURNING task_id
    )
    SELECT DISTINCT task_id FROM called_off
    """,
    str,
)

SETTLE_IF_UNDECIDED = Statement(
    f"""
    UPDATE task_instance
    SET state = :state, error = :error, start_date = now(), end_date = now(), {MEET_SLA}, wake_at = NULL
    WHERE {RANGE} AND state = 'none' RETURNING map_index
    """,
    int,
)

# For instances that a new expansion or version has no place for. Their tries and logs stay.
REMOVE = Command(f"WITH xcoms AS (DELETE FROM xcom WHERE {RANGE}) DELETE FROM task_instance WHERE {RANGE}")

# The lease of a process stays, to say for how long that may still be there. That of a trigger goes.
_LET_GO = """
    continues = false, reschedules = 0, deferral = NULL, resumption = NULL,
    lease_until = CASE WHEN NOT continues OR state IN ('running', 'restarting') THEN lease_until END
"""

# Taking the token away fences the worker, which then stops the process.
FORCE_STATE = Command(f"""
    UPDATE task_instance
    SET state = :state, error = :error, token = NULL, {MEET_SLA}, wake_at = NULL, {_LET_GO},
        start_date = coalesce(start_date, now()), end_date = now()
    WHERE {RANGE}
""")

# A running task keeps its token and its slots until its worker has stopped it, so two tries never overlap.
# One that was marked while it ran has lost its token, and sleeps until its worker has stopped it or its lease is over.
CLEAR = Command(f"""
    WITH xcoms AS (DELETE FROM xcom WHERE {RANGE})
    UPDATE task_instance
    SET state = CASE WHEN state IN ('running', 'restarting') THEN 'restarting' ELSE 'none' END,
        token = CASE WHEN state IN ('running', 'restarting') THEN token END,
        max_tries = try_number + :retries, error = NULL, first_start_date = NULL, start_date = NULL, end_date = NULL,
        wake_at = CASE WHEN token IS NULL AND NOT continues AND lease_until > now() THEN lease_until END,
        queued_at = NULL, skips = NULL, {_LET_GO}
    WHERE {RANGE}
""")

# Queued tasks are parked again, as their messages lie on a queue that the new scope's workers do not read.
MOVE_TO_SCOPE = Command("""
    UPDATE task_instance SET scope = :scope, state = CASE WHEN state = 'queued' THEN 'scheduled' ELSE state END
    WHERE run_pk = ANY(:run_pks) AND scope <> :scope
""")


def find(session: Session, query: TaskQuery) -> list[TaskRecord]:
    run, task = runs.selection(query.runs).subquery(), task_instance
    columns = (run.c.run_id if name == "run_id" else task.c[name] for name in TaskRecord.__struct_fields__)
    among = ((task.c.task_id, query.task_ids), (task.c.map_index, query.map_indexes), (task.c.state, query.states))
    dated = run.c.dated.desc() if query.runs.newest_first else run.c.dated
    return session.select(
        sa.select(*columns)
        .join_from(run, task, task.c.run_pk == run.c.id)
        .where(*(column.in_(values) for column, values in among if values is not None))
        .order_by(dated, run.c.id, task.c.position, task.c.map_index),
        TaskRecord,
    )
