"""Finished runs that were brought over from Airflow."""

from datetime import datetime

from msgspec import Struct

from backbeat.rules.states import RunState, TaskState
from backbeat.store import runs
from backbeat.store.database import Command, Statement


class PastRun(runs.NewRun, frozen=True, kw_only=True):
    state: RunState
    queued_at: datetime
    start_date: datetime | None
    end_date: datetime


class PastTask(Struct, frozen=True):
    run_id: str
    task_id: str
    map_index: int
    state: TaskState
    try_number: int
    max_tries: int
    hostname: str | None
    queued_at: datetime | None
    start_date: datetime | None
    end_date: datetime | None
    rendered_map_index: str | None


_RUN_COLUMNS = ", ".join(name for name in PastRun.__struct_fields__ if name != "conf")
_RUNS = """
    json_to_recordset(:runs) AS new (
        run_id text, run_type text, state text, conf text, run_after timestamptz, logical_date timestamptz,
        data_interval_start timestamptz, data_interval_end timestamptz, queued_at timestamptz, start_date timestamptz,
        end_date timestamptz
    )
"""

# Whatever is done to a run here takes its end date away, or moves it past the import.
_OUTDATED = "old.end_date <= old.imported_at AND (old.state, old.end_date) <> (new.state, new.end_date)"

# Those whose id and date are free, and those that Airflow has run again since they were brought over.
WANTED = Statement(
    f"""
    SELECT run_id FROM {_RUNS} WHERE coalesce(
        (SELECT ({_OUTDATED}) IS TRUE FROM run AS old WHERE dag_id = :dag_id AND run_id = new.run_id),
        (SELECT false FROM run WHERE dag_id = :dag_id AND logical_date = new.logical_date),
        true)
    """,
    str,
)

DELETE_OUTDATED = Command(f"""
    DELETE FROM run WHERE id = ANY(ARRAY(
        SELECT (SELECT id FROM run AS old WHERE dag_id = :dag_id AND run_id = new.run_id AND {_OUTDATED}) FROM {_RUNS}
    ))
""")

CREATE_RUNS = Statement(
    f"""
    INSERT INTO run (dag_id, version_id, imported_at, conf, {_RUN_COLUMNS})
    SELECT :dag_id::text, :version_id::bigint, greatest(now(), end_date), conf::json, {_RUN_COLUMNS} FROM {_RUNS}
    ON CONFLICT DO NOTHING
    RETURNING {runs.COLUMNS}
    """,
    runs.RunRow,
)

_ENDING = [name for name in PastTask.__struct_fields__ if name not in ("run_id", "task_id", "map_index")]

# Airflow keeps a task's last try in the task's own row, so that is the one try that comes along.
END_TASKS = Command(f"""
    WITH ended AS (
        UPDATE task_instance AS old SET sla_at = NULL, {", ".join(f"{name} = new.{name}" for name in _ENDING)}
        FROM json_to_recordset(:tasks) AS new (
            task_id text, map_index int, state text, try_number int, max_tries int, hostname text,
            queued_at timestamptz, start_date timestamptz, end_date timestamptz, rendered_map_index text
        )
        WHERE old.run_pk = :run_pk AND old.task_id = new.task_id AND old.map_index = new.map_index
        RETURNING old.*
    )
    INSERT INTO task_try (run_pk, task_id, map_index, try_number, state, hostname, queued_at, start_date, end_date)
    SELECT run_pk, task_id, map_index, try_number, state, hostname, queued_at, start_date, end_date
    FROM ended WHERE try_number > 0 AND state <> 'none'
""")

# Tests and backfills run whether or not a DAG is paused, so they say nothing of that.
HAS_RUN_HERE = Statement(
    "SELECT EXISTS (SELECT FROM run WHERE dag_id = :dag_id AND imported_at IS NULL AND NOT ignores_pause)", bool
)
