"""Backfills."""

from datetime import datetime

from msgspec import Struct

from backbeat.rules.states import RunState
from backbeat.store.database import Command, Statement


class BackfillRecord(Struct, frozen=True):
    id: int
    dag_id: str
    from_date: datetime
    to_date: datetime
    max_active_runs: int
    run_backwards: bool
    reprocess_behavior: str
    is_paused: bool
    is_cancelled: bool
    created_at: datetime
    completed_at: datetime | None


class Tally(Struct, frozen=True):
    state: RunState
    count: int


GET = Statement("SELECT * FROM backfill WHERE id = :id", BackfillRecord)

ALL = Statement("SELECT * FROM backfill WHERE dag_id = coalesce(:dag_id, dag_id) ORDER BY id", BackfillRecord)

OPEN = Statement("SELECT * FROM backfill WHERE dag_id = :dag_id AND completed_at IS NULL ORDER BY id", BackfillRecord)

CREATE = Statement(
    """
    INSERT INTO backfill (dag_id, from_date, to_date, max_active_runs, run_backwards, reprocess_behavior)
    VALUES (:dag_id, :from_date, :to_date, :max_active_runs, :run_backwards, :reprocess_behavior) RETURNING *
    """,
    BackfillRecord,
)

UPDATE = Statement(
    """
    UPDATE backfill
    SET max_active_runs = coalesce(:max_active_runs, max_active_runs), is_paused = coalesce(:is_paused, is_paused),
        run_backwards = coalesce(:run_backwards, run_backwards)
    WHERE id = :id RETURNING *
    """,
    BackfillRecord,
)

TAKE_QUEUED_RUNS = Command("""
    UPDATE run SET backfill_id = :id, ignores_pause = true, conf = coalesce(:conf, conf)
    WHERE id = ANY(:run_pks) AND state = 'queued' AND NOT stepped_back
""")

# A date that never started leaves no run behind, so the schedule or a later backfill can still have it. One
# that the schedule has passed over stays.
CANCEL = Command("""
    WITH cancelled AS (UPDATE backfill SET is_cancelled = true WHERE id = :id AND completed_at IS NULL),
         unstarted AS (
             DELETE FROM run
             WHERE backfill_id = :id AND state = 'queued' AND start_date IS NULL AND run_type = 'backfill'
               AND NOT is_owed
         )
    UPDATE run SET state = 'failed', end_date = now(), error = 'Its backfill was cancelled.', scope = ''
    WHERE backfill_id = :id AND state = 'queued' AND start_date IS NOT NULL AND NOT stepped_back
""")

RELEASE_QUEUED_RUNS = Command("""
    UPDATE run SET backfill_id = NULL, ignores_pause = false WHERE backfill_id = :id AND state = 'queued'
""")

COMPLETE_IF_DONE = Command("""
    UPDATE backfill SET completed_at = now()
    WHERE id = :id AND completed_at IS NULL
      AND (SELECT true FROM run WHERE backfill_id = :id AND end_date IS NULL LIMIT 1) IS NULL
""")

TALLY = Statement("SELECT state, count(*) FROM run WHERE backfill_id = :id GROUP BY state", Tally)
