"""A try, from its claim to its recorded outcome. Each claim has its own token, and every later write names it."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from backbeat.rules.graph import RETURN_VALUE, UNMAPPED, TaskKey
from backbeat.rules.records import TaskRecord, XComRecord
from backbeat.rules.states import TaskState
from backbeat.store.database import Command, Statement, abort_unless
from backbeat.store.runs import RunRow
from backbeat.store.tasks import KEY, MEET_SLA, RANGE


class Claimed(Struct, frozen=True):
    run: RunRow
    task: TaskRecord
    version_id: int
    filepath: str
    inputs: tuple[XComRecord, ...]
    first_start_date: datetime | None
    reschedules: int
    resumption: str | None
    log_size: int
    now: datetime


class TryRecord(Struct, frozen=True):
    try_number: int
    state: TaskState
    hostname: str | None
    queued_at: datetime | None
    start_date: datetime | None
    end_date: datetime | None
    error: str | None
    rendered: dict[str, str] | None
    """JSON text for each template field."""


_LOG_SIZE = f"""
    coalesce((SELECT start + length(chunk) FROM task_log WHERE {KEY} AND try_number = claimed.try_number
              ORDER BY start DESC LIMIT 1), 0)
"""

_DETAILS = f"""
    SELECT to_json(run) AS run, claimed.version_id, first_start_date, reschedules, resumption, now(),
        (SELECT to_json(task) FROM (
            SELECT {", ".join(f"{'run' if n == 'run_id' else 'claimed'}.{n}" for n in TaskRecord.__struct_fields__)}
        ) AS task) AS task,
        (SELECT filepath FROM dag WHERE dag_id = claimed.dag_id) AS filepath,
        (SELECT coalesce(json_agg(input), '[]') FROM unnest(inputs) AS parent, LATERAL (
            SELECT task_id, map_index, key, value FROM xcom
            WHERE run_pk = :run_pk AND task_id = parent AND key = '{RETURN_VALUE}'
              AND map_index = ANY(ARRAY[{UNMAPPED}, :map_index])
            LIMIT 1
        ) AS input) AS inputs,
        CASE WHEN continues THEN {_LOG_SIZE} ELSE 0 END AS log_size
    FROM claimed, LATERAL (SELECT * FROM run WHERE id = :run_pk) AS run
"""

# XComs are wiped when a try starts and each time it pokes again, but not when it resumes after a deferral.
CLAIM_IF_QUEUED = Statement(
    f"""
    WITH claimed AS (
        UPDATE task_instance
        SET state = 'running', token = :token, hostname = :hostname, end_date = NULL, error = NULL,
            lease_until = now() + make_interval(secs => :lease),
            try_number = CASE WHEN continues THEN try_number ELSE try_number + 1 END,
            start_date = CASE WHEN continues THEN start_date ELSE now() END,
            first_start_date = coalesce(first_start_date, now())
        WHERE {KEY} AND state || '' = 'queued'  -- The || hides the test from the index of active tasks.
        RETURNING *
    ), wiped AS (
        DELETE FROM xcom
        WHERE {KEY} AND (SELECT (try_number > 1 OR continues) AND resumption IS NULL FROM claimed)
    )
    {_DETAILS}
    """,
    Claimed,
)

# For a claim whose answer was lost with the connection, and for repair.
HELD = Statement(f"WITH claimed AS (SELECT * FROM task_instance WHERE {KEY} AND token = :token) {_DETAILS}", Claimed)

STATE = Statement(f"SELECT state FROM task_instance WHERE {KEY}", TaskState)

# Recording an outcome empties `lease_until`, and forcing a state does not.
WAS_MARKED_FAILED = Statement(
    f"SELECT state = 'failed' AND lease_until IS NOT NULL FROM task_instance WHERE {KEY}", bool
)

# Whether nobody has cleared, marked or woken the task since its own worker recorded this outcome.
IS_AS_RECORDED = Statement(
    f"SELECT try_number = :try_number AND state = :state AND lease_until IS NULL FROM task_instance WHERE {KEY}", bool
)

# Whether a try ended as its own worker says. One that was given up has another error.
WAS_RECORDED = Statement(
    f"""
    SELECT true FROM task_try
    WHERE {KEY} AND try_number = :try_number AND error IS NOT DISTINCT FROM :error
      AND state = replace(:state, 'up_for_retry', 'failed')
      AND (SELECT try_number > :try_number OR lease_until IS NULL FROM task_instance WHERE {KEY})
    """,
    bool,
)

# Rows that someone is changing are passed over: waiting for them while holding others could deadlock.
RENEW = Command("""
    UPDATE task_instance SET lease_until = now() + make_interval(secs => :lease)
    WHERE ctid = ANY(ARRAY(
        SELECT row FROM unnest(:run_pks::bigint[], :task_ids::text[], :map_indexes::int[], :tokens::text[])
            AS held (run, task, index, token),
        LATERAL (
            SELECT ctid AS row FROM task_instance
            WHERE run_pk = run AND task_id = task AND map_index = index AND token = held.token
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS locked
    ))
""")

# A claim that is left out of the answer is no longer its worker's to run.
STILL_HELD = Statement(
    """
    SELECT token FROM unnest(:run_pks::bigint[], :task_ids::text[], :map_indexes::int[], :tokens::text[])
        AS held (run, task, index, token)
    WHERE (SELECT token = held.token AND state <> 'restarting' FROM task_instance
           WHERE run_pk = run AND task_id = task AND map_index = index)
    """,
    str,
)


def columns(held: Mapping[str, TaskKey]) -> dict[str, list[object]]:
    """What RENEW and STILL_HELD take, from each claim's key by its token."""
    return {
        "run_pks": [key.run_pk for key in held.values()],
        "task_ids": [key.task_id for key in held.values()],
        "map_indexes": [key.map_index for key in held.values()],
        "tokens": list(held),
    }


def _save_tries(source: str) -> str:
    """Copies the present try of each instance to the history. A try that will be retried has failed."""
    return f"""
        INSERT INTO task_try AS old
        SELECT run_pk, task_id, map_index, try_number, CASE WHEN state = 'up_for_retry' THEN 'failed' ELSE state END,
               hostname, queued_at, start_date, end_date, error, :rendered::json
        FROM {source}
        ON CONFLICT (run_pk, task_id, map_index, try_number) DO UPDATE
        SET state = excluded.state, hostname = excluded.hostname, end_date = excluded.end_date, error = excluded.error,
            rendered = coalesce(excluded.rendered, old.rendered)
        WHERE old.end_date IS NULL
    """


# Aborts its transaction unless the claim is still held and its run is as it was. So nobody has to wait for an
# answer before sending what follows from the outcome, and the DAG's lock is held for a round trip less.
RECORD_OR_ABORT = Command(f"""
    WITH ended AS (
        UPDATE task_instance
        SET state = :state, token = NULL, lease_until = NULL, resumption = NULL, error = :error, skips = :skips,
            continues = :continues, deferral = :deferral, reschedules = :reschedules,
            end_date = CASE WHEN NOT :continues THEN clock_timestamp() END,
            wake_at = clock_timestamp() + make_interval(secs => :wake_in),
            {MEET_SLA},
            rendered_map_index = coalesce(:rendered_map_index, rendered_map_index)
        WHERE {KEY} AND token = :token AND state <> 'restarting' AND scope = :scope
          AND :clear_number = (SELECT clear_number FROM run WHERE id = :run_pk)
        RETURNING *
    ), tried AS ({_save_tries("ended")})
    SELECT {abort_unless("count(*) = 1", "the claim has changed")} FROM ended
""")

# The process of a try that was marked has gone, so a try that has waited for that since a clear may start.
END_LEASE = Statement(
    f"""
    UPDATE task_instance SET lease_until = now(), wake_at = CASE WHEN wake_at IS NOT NULL THEN now() END
    WHERE {KEY} AND try_number = :try_number AND token IS NULL AND lease_until > now()
    RETURNING wake_at IS NOT NULL
    """,
    bool,
)

RESTART = Command(f"UPDATE task_instance SET state = 'none', token = NULL, lease_until = NULL WHERE {KEY}")

# A worker sends this without the DAG's lock, so the run may be being deleted.
_RUN_STAYS = "(SELECT true FROM run WHERE id = :run_pk FOR KEY SHARE)"

SAVE_TRIES = Command(_save_tries(f"task_instance WHERE {RANGE} AND try_number > 0 AND {_RUN_STAYS}"))

CUT_SHORT_TRIES = Command(f"""
    UPDATE task_try SET state = 'failed', end_date = now(), error = :error WHERE {RANGE} AND end_date IS NULL
""")

TRIES = Statement(
    f"SELECT {', '.join(TryRecord.__struct_fields__)} FROM task_try WHERE {KEY} ORDER BY try_number", TryRecord
)
