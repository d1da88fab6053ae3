"""Which history is old and no longer needed, and its removal.

`:before` is the cut-off. `:frontiers` maps each chosen DAG to the date from which it may still make or need runs.
"""

from msgspec import Struct

from backbeat.store.database import Command, Statement


class OldRun(Struct, frozen=True):
    id: int
    dag_id: str
    tasks: int
    xcoms: int
    log_chunks: int


class OldRow(Struct, frozen=True):
    id: int
    dag_id: str | None


# Those that a DAG awaits, and those that started a run which has not ended.
_EVENTS_IN_USE = """
    SELECT event_id FROM asset_delivery WHERE run_pk IS NULL
    UNION ALL SELECT event_id FROM asset_delivery WHERE run_pk = ANY(ARRAY(
        SELECT id FROM run WHERE state = 'queued' UNION ALL SELECT id FROM run WHERE state = 'running'
    ))
"""

# `next` is the last run whose past this one can be, as runs.PREVIOUS sees it. Without one, that run is yet to come.
# The planner might turn EXISTS into a join of whole tables, and a plain test of `dated` into a sort for every page.
_REMOVABLE = f"""
    run.state IN ('success', 'failed') AND greatest(run.end_date, run.dated) < :before
    AND (
        SELECT next.dated <= (:frontiers::jsonb ->> run.dag_id)::timestamptz AND (
            SELECT true FROM run AS later
            WHERE dag_id = run.dag_id AND dated > run.dated AND dated <= next.dated AND end_date IS NULL LIMIT 1
        ) IS NULL
        FROM run AS next
        WHERE dag_id = run.dag_id AND dated > run.dated AND (run_type <> 'manual' OR run.run_type = 'manual')
        ORDER BY dated LIMIT 1
    )
    AND (run.state = 'failed' OR (
        SELECT true FROM run AS later WHERE dag_id = run.dag_id AND dated > run.dated AND state = 'success'
        ORDER BY dated LIMIT 1
    ))
    AND (SELECT true FROM backfill WHERE id = run.backfill_id AND completed_at IS NULL) IS NULL
    AND (SELECT true FROM callback WHERE run_pk = run.id LIMIT 1) IS NULL
    AND (run.dag_id, run.run_id) NOT IN (
        SELECT source_dag_id, source_run_id FROM asset_event
        WHERE id = ANY(ARRAY({_EVENTS_IN_USE})) AND source_run_id IS NOT NULL
    )
"""

_OLD_RUNS = f"""
    SELECT id, dag_id,
        (SELECT count(*) FROM task_instance WHERE run_pk = run.id) AS tasks,
        (SELECT count(*) FROM xcom WHERE run_pk = run.id) AS xcoms,
        (SELECT count(*) FROM task_log WHERE run_pk = run.id) AS log_chunks
    FROM run WHERE {_REMOVABLE}
"""

OLD_RUNS_AFTER = Statement(f"{_OLD_RUNS} AND id > :after ORDER BY id LIMIT :limit", OldRun)

STILL_OLD_RUNS = Statement(f"{_OLD_RUNS} AND id = ANY(:ids)", OldRun)

# It needs no lock: the snapshot in which a run is finished holds no log of a later try.
DELETE_SOME_LOGS = Statement(
    f"""
    WITH gone AS (
        DELETE FROM task_log WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM task_log
            WHERE run_pk = ANY(ARRAY(SELECT id FROM run WHERE id = ANY(:ids) AND {_REMOVABLE}))
            LIMIT :limit FOR UPDATE SKIP LOCKED
        )) RETURNING true
    )
    SELECT count(*) FROM gone
    """,
    int,
)

DELETE_XCOMS = Command("DELETE FROM xcom WHERE run_pk = ANY(:ids)")

DELETE_RUNS = Command("DELETE FROM run WHERE id = ANY(:ids)")


class Sweep:
    """The rows of a table that are `unneeded`, among those whose `dag_id` is one of `:only` and not `:excluded`."""

    def __init__(self, table: str, dag_id: str, unneeded: str) -> None:
        chosen = f"(:only::text[] IS NULL OR {dag_id} = ANY(:only)) AND coalesce({dag_id}, '') <> ALL(:excluded)"
        self.after = Statement(
            f"""
            SELECT id, {dag_id} AS dag_id FROM {table} WHERE id > :after AND {chosen} AND {unneeded}
            ORDER BY id LIMIT :limit
            """,
            OldRow,
        )
        self.delete = Statement(f"DELETE FROM {table} WHERE id = ANY(:ids) AND {unneeded} RETURNING id", int)


def _no_run(where: str) -> str:
    """With `:as_if_runs_were_gone`, for a dry run, removable ones do not count."""
    staying = f"(:as_if_runs_were_gone AND {_REMOVABLE}) IS NOT TRUE"
    return f"(SELECT true FROM run WHERE {where} AND {staying} LIMIT 1) IS NULL"


AUDIT = Sweep("audit", "dag_id", "at < :before")

BACKFILLS = Sweep("backfill", "dag_id", f"completed_at < :before AND {_no_run('backfill_id = backfill.id')}")

# A delivery goes with the run that it started. One without a run is still awaited.
ASSET_EVENTS = Sweep(
    "asset_event",
    "source_dag_id",
    f"""
    timestamp < :before AND (
        SELECT true FROM asset_delivery AS delivery
        WHERE event_id = asset_event.id AND (run_pk IS NULL OR NOT {_no_run("id = delivery.run_pk")}) LIMIT 1
    ) IS NULL
    """,
)

VERSIONS = Sweep(
    "dag_version",
    "dag_id",
    f"""
    created_at < :before AND id IS DISTINCT FROM (SELECT version_id FROM dag WHERE dag_id = dag_version.dag_id)
    AND {_no_run("version_id = dag_version.id")}
    """,
)

LATEST_ASSET_EVENTS = Statement("SELECT max(id) FROM asset_event GROUP BY keys", int)

DELETE_SOME_SOURCES = Statement(
    """
    DELETE FROM source WHERE digest = ANY(ARRAY(
        SELECT digest FROM source
        WHERE (SELECT true FROM dag_version WHERE source_digest = source.digest LIMIT 1) IS NULL LIMIT :limit
    )) RETURNING digest
    """,
    str,
)
