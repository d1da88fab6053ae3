"""Summaries across all DAGs: what failed, what runs, what is late, and the list of DAGs."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from backbeat.rules.graph import AssetSpec
from backbeat.rules.records import AssetEventRecord
from backbeat.rules.states import RunState, TaskState
from backbeat.store.dags import DagRow
from backbeat.store.database import Statement
from backbeat.store.parking import ACTIVE
from backbeat.store.tables import PHASE


class RunSummary(Struct, frozen=True):
    """A run without its conf, which may be large."""

    id: int
    dag_id: str
    run_id: str
    run_type: str
    state: RunState
    dated: datetime
    run_after: datetime
    start_date: datetime | None
    end_date: datetime | None
    error: str | None


class SomeRuns(Struct, frozen=True):
    total: int
    runs: list[RunSummary]


class Culprit(Struct, frozen=True):
    """The first task of a run to fail."""

    run_pk: int
    task_id: str
    map_index: int
    error: str | None


class Progress(Struct, frozen=True):
    run_pk: int
    state: TaskState
    count: int


class LateDag(Struct, frozen=True):
    dag_id: str
    due: datetime
    running: int
    max_active_runs: int
    total: int
    """How many DAGs are late."""


class LateTask(Struct, frozen=True):
    """Of a run's unfinished tasks that are past their SLA, the one that was due first."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: TaskState
    due: datetime
    total: int
    """How many runs have one."""


class QueueLoad(Struct, frozen=True):
    name: str
    queued: int
    running: int


class Showing(StrEnum):
    ALL = "all"
    ACTIVE = "active"
    PAUSED = "paused"
    RUNNING = "running"
    FAILING = "failing"
    """The last of its runs to have ended, by date, failed."""


class ListedDag(DagRow, frozen=True):
    recent: list[RunSummary]
    """Newest first."""
    total: int
    """How many DAGs match."""


class AssetUse(Struct, frozen=True):
    dag_id: str
    asset: AssetSpec


class Subscriber(Struct, frozen=True):
    dag_id: str
    key: str


SUMMARY = ", ".join(RunSummary.__struct_fields__)


def _some_runs(where: str, order: str) -> Statement[SomeRuns]:
    return Statement(
        f"""
        SELECT (SELECT count(*) FROM run WHERE {where}) AS total, coalesce(json_agg(shown), '[]') AS runs
        FROM (SELECT {SUMMARY} FROM run WHERE {where} ORDER BY {order} LIMIT :limit) AS shown
        """,
        SomeRuns,
    )


FAILED_LATELY = _some_runs("state = 'failed' AND end_date > now() - make_interval(secs => :seconds)", "end_date DESC")

RUNNING = _some_runs("state = 'running'", "start_date")

# A backfill's runs are meant to wait their turn.
OVERDUE = _some_runs(
    """
    state = 'queued' AND coalesce(backfill_id, 0) = 0
    AND greatest(run_after, queued_at) < now() - make_interval(secs => :seconds)
    """,
    "run_after",
)

LATE_DAGS = Statement(
    """
    SELECT dag_id, due, max_active_runs, count(*) OVER () AS total,
           (SELECT count(*) FROM run WHERE scope = '' AND dag_id = dag.dag_id AND state = 'running') AS running
    FROM dag, LATERAL (SELECT (next_run->>'run_after')::timestamptz AS due) AS next
    WHERE NOT is_paused AND NOT is_stale AND next_run_after <= now() AND due < now() - make_interval(secs => :seconds)
    ORDER BY due LIMIT :limit
    """,
    LateDag,
)

CULPRITS = Statement(
    """
    SELECT culprit.* FROM unnest(:run_pks::bigint[]) AS pk, LATERAL (
        SELECT run_pk, task_id, map_index, error FROM task_instance
        WHERE run_pk = pk AND state = 'failed' ORDER BY end_date LIMIT 1
    ) AS culprit
    """,
    Culprit,
)

PROGRESS = Statement(
    "SELECT run_pk, state, count(*) FROM task_instance WHERE run_pk = ANY(:run_pks) GROUP BY run_pk, state", Progress
)

QUEUES = Statement(
    f"""
    SELECT queue AS name, count(*) FILTER (WHERE state = 'queued') AS queued,
           count(*) FILTER (WHERE state <> 'queued') AS running
    FROM task_instance WHERE scope = '' AND {ACTIVE} GROUP BY queue
    """,
    QueueLoad,
)

ANY_DAG = Statement("SELECT EXISTS (SELECT FROM dag WHERE NOT is_stale)", bool)


def _readable(column: str) -> str:
    """Postgres refuses to look into JSON that holds a NUL, and one DAG's docs must not break the list of all."""
    return rf"replace({column}::text, '\u0000', '\u0020')::json"


_SPEC = _readable("spec")

LIST = Statement(
    f"""
    WITH page AS MATERIALIZED (
        SELECT dag_id, count(*) OVER () AS total FROM dag
        WHERE NOT is_stale
          AND (:tag::text = '' OR ({_SPEC}->'tags')::jsonb ? :tag)
          AND (:text::text = '' OR strpos(lower(dag_id), lower(:text)) > 0 OR (
              SELECT strpos(lower(concat_ws(' ', display_name, description, tags)), lower(:text)) > 0
              FROM json_to_record({_SPEC}) AS words (display_name text, description text, tags text)
          ))
          AND CASE :showing::text
              WHEN 'active' THEN NOT is_paused
              WHEN 'paused' THEN is_paused
              WHEN 'running' THEN dag_id IN (SELECT dag_id FROM run WHERE state = 'running')
              WHEN 'failing' THEN (
                  SELECT state = 'failed' FROM run WHERE dag_id = dag.dag_id AND end_date IS NOT NULL
                  ORDER BY dated DESC, id DESC LIMIT 1
              )
              ELSE true END
        ORDER BY dag_id OFFSET :offset LIMIT :limit
    )
    SELECT dag.*, total, now() AS now, (
        SELECT coalesce(json_agg(recent), '[]') FROM (
            SELECT {SUMMARY} FROM run WHERE dag_id = dag.dag_id ORDER BY dated DESC, id DESC LIMIT :runs
        ) AS recent
    ) AS recent
    FROM page, LATERAL (SELECT * FROM dag WHERE dag_id = page.dag_id LIMIT 1) AS dag ORDER BY page.dag_id
    """,
    ListedDag,
)

TAGS = Statement(
    f"SELECT DISTINCT json_array_elements_text({_SPEC}->'tags') AS tag FROM dag WHERE NOT is_stale ORDER BY tag", str
)

# From the graphs, since a task's row forgets its deadline once the miss has been reported.
LATE_TASKS = Statement(
    f"""
    WITH going AS (SELECT * FROM run WHERE state = 'running' AND run_type = 'scheduled'),
    promised AS MATERIALIZED (
        SELECT id AS version_id, task_id, sla
        FROM dag_version, json_to_recordset({_readable("graph")}->'tasks') AS task (task_id text, sla float8)
        WHERE id = ANY(ARRAY(SELECT version_id FROM going)) AND strpos(graph::text, '"sla"') > 0 AND sla IS NOT NULL
    )
    SELECT *, count(*) OVER () AS total FROM (
        SELECT DISTINCT ON (id) dag_id, run_id, task_id, task.*, run_after + make_interval(secs => sla) AS due
        FROM going JOIN promised USING (version_id), LATERAL (
            SELECT map_index, state FROM task_instance
            WHERE run_pk = going.id AND task_id = promised.task_id AND {PHASE} = 'none' LIMIT 1
        ) AS task
        WHERE date_part('epoch', now() - run_after) > sla ORDER BY id, sla
    ) AS late
    ORDER BY due LIMIT :limit
    """,
    LateTask,
)

OUTLETS = Statement(
    f"""
    SELECT dag_id, asset FROM dag, LATERAL (
        SELECT graph FROM dag_version WHERE id = version_id AND strpos(graph::text, '"outlets"') > 0 LIMIT 1
    ) AS version, json_array_elements({_readable("graph")}->'tasks') AS task,
    json_array_elements(task->'outlets') AS asset
    WHERE NOT is_stale ORDER BY dag_id
    """,
    AssetUse,
)

SUBSCRIBERS = Statement(
    "SELECT dag_id, unnest(asset_keys) AS key FROM dag WHERE NOT is_stale ORDER BY dag_id", Subscriber
)

RECENT_ASSET_EVENTS = Statement(
    f"""
    SELECT {", ".join(AssetEventRecord.__struct_fields__)} FROM asset_event
    WHERE :key::text = '' OR :key = ANY(keys) ORDER BY id DESC LIMIT :limit
    """,
    AssetEventRecord,
)
