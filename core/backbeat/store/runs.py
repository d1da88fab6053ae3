"""Runs: making, starting, ending and finding them."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from backbeat.rules.records import RunQuery, RunRecord
from backbeat.rules.states import RunType
from backbeat.store.database import Command, Session, Statement
from backbeat.store.signals import Channel
from backbeat.store.tables import RUN_DATE, run


class RunRow(RunRecord, frozen=True):
    scope: str
    ignores_pause: bool
    stepped_back: bool
    dated: datetime
    """The logical date or, without one, `run_after`."""

    @property
    def is_restarted(self) -> bool:
        """So it may have instances from before its latest start."""
        return self.stepped_back or self.clear_number > 0


class NewRun(Struct, frozen=True, kw_only=True):
    run_id: str
    run_type: RunType
    run_after: datetime
    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    conf: str = "{}"


class Line(Struct, frozen=True):
    """The runs of one backfill or, with a `backfill_id` of 0, a DAG's ordinary runs, whose limit is in its spec."""

    backfill_id: int
    max_active_runs: int
    run_backwards: bool
    running: int
    running_in_dag: int
    latest_running: datetime | None
    """The date of the DAG's latest running run."""
    first_waiting: datetime | None
    """The earliest date among its queued runs."""


COLUMNS = ", ".join(RunRow.__struct_fields__)

GET = Statement(f"SELECT {COLUMNS} FROM run WHERE id = :run_pk", RunRow)

SEVERAL = Statement(f"SELECT {COLUMNS} FROM run WHERE id = ANY(:run_pks)", RunRow)

NAMED = Statement(f"SELECT {COLUMNS} FROM run WHERE dag_id = :dag_id AND run_id = :run_id", RunRow)

# The test of `dated` adds nothing, but serves the other index by date, should the planner take that.
DATED = Statement(
    f"SELECT {COLUMNS} FROM run WHERE dag_id = :dag_id AND logical_date = :logical_date AND dated = :logical_date",
    RunRow,
)

# A run whose id or logical date is taken is left out.
CREATE = Statement(
    f"""
    INSERT INTO run (dag_id, scope, ignores_pause, backfill_id, {", ".join(NewRun.__struct_fields__)})
    SELECT :dag_id::text, :scope::text, :ignores_pause::bool, :backfill_id::bigint,
           run_id, run_type, run_after, logical_date, data_interval_start, data_interval_end, conf::json
    FROM json_to_recordset(:runs) AS new (run_id text, run_type text, run_after timestamptz, logical_date timestamptz,
                                          data_interval_start timestamptz, data_interval_end timestamptz, conf text)
    ON CONFLICT DO NOTHING
    RETURNING {COLUMNS}
    """,
    RunRow,
)

MARK_OWED = Command("""
    UPDATE run SET is_owed = true
    WHERE dag_id = :dag_id AND dated = :logical_date AND run_type = 'backfill' AND start_date IS NULL
""")

LINES = Statement(
    f"""
    SELECT line.*, running.*, (
        SELECT dated FROM run
        WHERE scope = :scope AND dag_id = :dag_id AND state = 'queued' AND coalesce(backfill_id, 0) = line.backfill_id
          AND {RUN_DATE} IS NOT NULL
        ORDER BY {RUN_DATE} LIMIT 1
    ) AS first_waiting
    FROM (
        SELECT 0::bigint, 0, false
        UNION ALL
        SELECT id, max_active_runs, run_backwards FROM backfill
        WHERE dag_id = :dag_id AND completed_at IS NULL AND NOT is_paused
    ) AS line (backfill_id, max_active_runs, run_backwards), LATERAL (
        SELECT count(*) FILTER (WHERE coalesce(backfill_id, 0) = line.backfill_id), count(*), max(dated)
        FROM run WHERE scope = :scope AND dag_id = :dag_id AND state = 'running'
    ) AS running (running, running_in_dag, latest_running)
    ORDER BY backfill_id
    """,
    Line,
)


def _start_waiting(order: str, condition: str = "true") -> Statement[RunRow]:
    # A backfill may reach past today, and its runs still start at once.
    return Statement(
        f"""
        UPDATE run
        SET state = 'running', deadline = clock_timestamp() + make_interval(secs => :timeout),
            start_date = CASE WHEN stepped_back THEN start_date ELSE clock_timestamp() END,
            version_id = CASE WHEN stepped_back THEN version_id ELSE :version_id END
        WHERE id = ANY(ARRAY(
            SELECT id FROM run
            WHERE scope = :scope AND dag_id = :dag_id AND state = 'queued' AND coalesce(backfill_id, 0) = :backfill_id
              AND (ignores_pause OR NOT :paused AND run_after <= clock_timestamp()) AND {condition}
            ORDER BY {order} LIMIT :room
        ))
        RETURNING {COLUMNS}
        """,
        RunRow,
    )


START_OLDEST = _start_waiting("run_after, id")
START_NEWEST = _start_waiting("run_after DESC, id DESC")
START_EARLIER = _start_waiting(RUN_DATE, f"{RUN_DATE} < :before")

# A running run whose unfinished tasks are all undecided can only be waiting for the past. A null `line` means any.
LATEST_STALLED = Statement(
    f"""
    SELECT {COLUMNS} FROM run
    WHERE scope = :scope AND dag_id = :dag_id AND state = 'running' AND {RUN_DATE} > :after
      AND (:line::bigint IS NULL OR coalesce(backfill_id, 0) = :line)
      AND (SELECT bool_and(state = 'none') FROM task_instance WHERE run_pk = run.id AND state <> ALL(:finished))
    ORDER BY {RUN_DATE} DESC LIMIT 1
    """,
    RunRow,
)

STEP_BACK = Command("UPDATE run SET state = 'queued', deadline = NULL, stepped_back = true WHERE id = :run_pk")

# The scheduler is woken only if this frees room that the DAG's schedule or assets may be waiting for.
END_IF_OTHERWISE = Statement(
    f"""
    WITH ended AS (
        UPDATE run SET state = :state, error = :error, end_date = clock_timestamp(), deadline = NULL, scope = ''
        WHERE id = :run_pk AND state <> :state RETURNING *
    )
    SELECT {COLUMNS}, pg_notify('{Channel.RUNS}', id::text) AS told_waiters, (
        SELECT pg_notify('{Channel.SCHEDULER}', '') FROM dag
        WHERE dag_id = ended.dag_id AND NOT is_paused AND (next_run_after <= now() OR asset_keys <> '{{}}')
    ) AS told_schedulers
    FROM ended
    """,
    RunRow,
)

_IS_GOING = """(
    end_date IS NULL
    OR EXISTS (SELECT FROM backfill WHERE id = backfill_id AND completed_at IS NULL AND NOT is_cancelled)
)"""

# A running run carries on. A finished one is queued again: as an ordinary run, unless its backfill still goes on.
REOPEN = Statement(
    f"""
    UPDATE run
    SET clear_number = clear_number + 1, error = NULL, end_date = NULL, stepped_back = false,
        state = CASE WHEN state = 'running' THEN state ELSE 'queued' END,
        queued_at = CASE WHEN end_date IS NULL THEN queued_at ELSE now() END,
        backfill_id = CASE WHEN {_IS_GOING} THEN backfill_id END, ignores_pause = ignores_pause AND {_IS_GOING}
    WHERE id = :run_pk RETURNING {COLUMNS}
    """,
    RunRow,
)

FORCE_WITH_CONF = Statement(
    f"UPDATE run SET ignores_pause = true, backfill_id = NULL, conf = :conf WHERE id = :run_pk RETURNING {COLUMNS}",
    RunRow,
)

SET_ERROR = Command("UPDATE run SET error = :error WHERE id = :run_pk")

MOVE_TO_SCOPE = Command("UPDATE run SET scope = :scope WHERE id = ANY(:run_pks) AND end_date IS NULL")

IN_SCOPE = Statement(
    f"""
    SELECT {COLUMNS} FROM run WHERE scope = :scope AND state = 'queued'
    UNION ALL SELECT {COLUMNS} FROM run WHERE scope = :scope AND state = 'running'
    """,
    RunRow,
)

DELETE = Command("DELETE FROM run WHERE id = :run_pk")

# With catch-up on, only the schedule's own runs count as the past.
PREVIOUS = Statement(
    f"""
    SELECT {COLUMNS} FROM run
    WHERE dag_id = :dag_id AND dated < :dated AND (run_type <> 'manual' OR NOT :catchup)
    ORDER BY dated DESC LIMIT 1
    """,
    RunRow,
)

# The running runs whose PREVIOUS this one may be.
FOLLOWING = Statement(
    f"""
    SELECT {COLUMNS} FROM run
    WHERE dag_id = :dag_id AND state = 'running' AND dated > :dated AND dated <= coalesce(
        (SELECT dated FROM run WHERE dag_id = :dag_id AND dated > :dated AND run_type <> 'manual'
         ORDER BY dated LIMIT 1),
        'infinity')
    """,
    RunRow,
)

LATEST_STATES = Statement("SELECT state FROM run WHERE dag_id = :dag_id ORDER BY dated DESC LIMIT :count", str)


def conditions(query: RunQuery) -> list[sa.ColumnElement[bool]]:
    among: list[tuple[sa.Column[Any], tuple[object, ...] | None]] = [
        (run.c.dag_id, query.dag_ids),
        (run.c.run_id, query.run_ids),
        (run.c.logical_date, query.logical_dates),
        (run.c.state, query.states),
        (run.c.run_type, query.run_types),
    ]
    found: list[sa.ColumnElement[bool]] = [column.in_(values) for column, values in among if values is not None]
    if query.backfill_id is not None:
        found.append(run.c.backfill_id == query.backfill_id)
    if query.earliest is not None:
        found.append(run.c.dated >= query.earliest)
    if query.latest is not None:
        found.append(run.c.dated <= query.latest)
    if query.before is not None:
        found.append(run.c.dated < query.before)
    return found


def selection(query: RunQuery) -> sa.Select[Any]:
    order = (run.c.dated.desc(), run.c.id.desc()) if query.newest_first else (run.c.dated, run.c.id)
    columns = (run.c[name] for name in RunRow.__struct_fields__)
    return sa.select(*columns).where(*conditions(query)).order_by(*order).offset(query.offset).limit(query.limit)


def find(session: Session, query: RunQuery) -> list[RunRow]:
    return session.select(selection(query), RunRow)
