"""DAGs, their versions and their files' errors."""

from datetime import datetime

from msgspec import Struct

from backbeat.rules.graph import Graph
from backbeat.rules.records import DagRecord
from backbeat.rules.schedule import Interval
from backbeat.store.database import Command, Statement, abort_unless


class DagRow(DagRecord, frozen=True):
    last_interval: Interval | None
    """Of the last scheduled run."""
    now: datetime
    """The database's clock when the row was read."""


class DueDag(DagRow, frozen=True):
    next_run_after: datetime
    """That of `next_run`, unless that may be out of date."""
    room: int


class ImportErrorRecord(Struct, frozen=True):
    filepath: str
    error: str
    parsed_at: datetime


class Owner(Struct, frozen=True):
    dag_id: str
    filepath: str


_COLUMNS = """
    dag_id, filepath, spec, version_id, is_paused, is_stale, parsed_at, next_run, last_interval,
    clock_timestamp() AS now
"""
_DAGS = f"SELECT {_COLUMNS} FROM dag"

GET = Statement(f"{_DAGS} WHERE dag_id = :dag_id", DagRow)

ALL = Statement(f"{_DAGS} ORDER BY dag_id", DagRow)

LIVE_IDS = Statement("SELECT dag_id FROM dag WHERE NOT is_stale", str)

GRAPH = Statement("SELECT graph FROM dag_version WHERE id = :version_id", Graph)

SOURCE = Statement(
    "SELECT text FROM source WHERE digest = (SELECT source_digest FROM dag_version WHERE id = :version_id)", str
)

IS_BROKEN = "(is_stale AND filepath IN (SELECT filepath FROM import_error))"
"""Its file is there but fails to load, which is usually soon mended."""

OWNERS = Statement(f"SELECT dag_id, filepath FROM dag WHERE NOT is_stale OR {IS_BROKEN}", Owner)

KNOWN_FILES = Statement("SELECT filepath FROM dag WHERE NOT is_stale UNION SELECT filepath FROM import_error", str)

SAVE_SOURCE = Command("INSERT INTO source VALUES (:digest, :text) ON CONFLICT DO NOTHING")

SAVE_VERSION = Command("""
    INSERT INTO dag_version (dag_id, digest, graph, source_digest)
    SELECT :dag_id::text, :digest::text, :graph::json, :source_digest::text
    WHERE NOT EXISTS (SELECT FROM dag_version WHERE dag_id = :dag_id AND digest = :digest)
""")

# A `next_run_after` of now asks the scheduler to work the next run out again.
SAVE = Command("""
    INSERT INTO dag AS old (dag_id, filepath, spec, version_id, is_paused, parsed_at, next_run_after,
                            max_active_runs, max_active_tasks, asset_keys)
    VALUES (:dag_id::text, :filepath, :spec, (SELECT id FROM dag_version WHERE dag_id = :dag_id AND digest = :digest),
            :is_paused, now(), now(), :max_active_runs, :max_active_tasks, :asset_keys)
    ON CONFLICT (dag_id) DO UPDATE
    SET filepath = excluded.filepath, spec = excluded.spec, version_id = excluded.version_id, is_stale = false,
        parsed_at = now(), max_active_runs = excluded.max_active_runs, max_active_tasks = excluded.max_active_tasks,
        asset_keys = excluded.asset_keys,
        next_run_after = CASE
            WHEN :replan OR old.is_stale OR old.spec::text <> excluded.spec::text THEN now() ELSE old.next_run_after
        END
""")

MARK_STALE_EXCEPT = Command("""
    UPDATE dag SET is_stale = true WHERE filepath = :filepath AND NOT is_stale AND dag_id <> ALL(:dag_ids)
""")

SET_PAUSED = Command("UPDATE dag SET is_paused = :paused WHERE dag_id = :dag_id")

# Aborts its transaction if another scheduler, the parser or a pause has come between the reading and this.
MOVE_ON_OR_ABORT = Command(f"""
    WITH moved AS (
        UPDATE dag SET last_interval = :last_interval, next_run = :next_run, next_run_after = :next_run_after
        WHERE dag_id = :dag_id AND next_run_after IS NOT DISTINCT FROM :seen AND NOT is_paused
        RETURNING true
    )
    SELECT {abort_unless("count(*) = 1", "the schedule has moved on")} FROM moved
""")

GO_ON_FROM = Command("""
    UPDATE dag SET last_interval = :last_interval, next_run = NULL, next_run_after = now() WHERE dag_id = :dag_id
""")

POSTPONE = Command("UPDATE dag SET next_run_after = :until WHERE dag_id = :dag_id")

DELETE = Command("DELETE FROM dag WHERE dag_id = :dag_id")

DELETE_VERSIONS = Command("DELETE FROM dag_version WHERE dag_id = :dag_id")

# How many more runs the schedule or the assets may add.
_ROOM = """
    max_active_runs
    - (SELECT count(*) FROM run WHERE scope = '' AND dag_id = dag.dag_id AND state = 'running' AND backfill_id IS NULL)
    - (SELECT count(*) FROM (SELECT FROM run WHERE scope = '' AND dag_id = dag.dag_id AND state = 'queued'
                                               AND coalesce(backfill_id, 0) = 0 AND run_after <= now()
                             LIMIT dag.max_active_runs) AS waiting)
"""

ROOM_FOR_RUNS = Statement(f"SELECT {_ROOM} FROM dag WHERE dag_id = :dag_id AND NOT is_paused AND NOT is_stale", int)

DUE = Statement(
    f"""
    SELECT * FROM (
        SELECT {_COLUMNS}, next_run_after, {_ROOM} AS room FROM dag
        WHERE next_run_after <= now() AND NOT is_paused AND NOT is_stale ORDER BY next_run_after
    ) AS due WHERE room > 0
    """,
    DueDag,
)

IMPORT_ERRORS = Statement("SELECT filepath, error, parsed_at FROM import_error ORDER BY filepath", ImportErrorRecord)

SAVE_IMPORT_ERROR = Command("""
    INSERT INTO import_error VALUES (:filepath, :error)
    ON CONFLICT (filepath) DO UPDATE SET error = excluded.error, parsed_at = now()
""")

FORGET_IMPORT_ERROR = Command("DELETE FROM import_error WHERE filepath = :filepath")
