"""Whether anything has changed, asked from outside, so that those who make the changes pay nothing for it."""

from backbeat.store.database import Statement

_RECENT_RUNS = 250

# It differs after every commit that wrote anything, and reads no table.
OF_EVERYTHING = Statement("SELECT pg_current_snapshot()::text", str)

# A row's xmin is the transaction that wrote it last.
_DIGEST = "concat(count(*), ' ', sum(xmin::text::bigint))"

_LOG_END = """
    SELECT start + length(chunk) FROM task_log
    WHERE (run_pk, task_id, map_index, try_number) = (task.run_pk, task.task_id, task.map_index, task.try_number)
    ORDER BY start DESC LIMIT 1
"""

_TASKS = f"""
    SELECT concat({_DIGEST}, ' ', sum(CASE WHEN state = 'running' THEN ({_LOG_END}) END))
    FROM task_instance AS task WHERE run_pk = run.id
"""

# An old run that is cleared and ends again between two looks escapes this, so those who watch also look regardless
# from time to time.
_DAG = f"""concat_ws(' ',
    (SELECT {_DIGEST} FROM backfill WHERE dag_id = watched.dag_id AND completed_at IS NULL),
    (SELECT {_DIGEST} FROM (
        SELECT xmin FROM run WHERE dag_id = watched.dag_id ORDER BY dated DESC LIMIT {_RECENT_RUNS}
    ) AS recent),
    (SELECT string_agg(({_TASKS}), ' ' ORDER BY id) FROM run WHERE dag_id = watched.dag_id AND state = 'running')
)"""

# A run's pages also lead to the run after it.
_RUN = f"""(
    SELECT concat_ws(' ',
        xmin,
        CASE WHEN end_date IS NULL THEN ({_TASKS}) END,
        (SELECT {_DIGEST} FROM note WHERE run_pk = run.id),
        EXISTS (SELECT FROM run AS later WHERE dag_id = run.dag_id AND (dated, id) > (run.dated, run.id))
    )
    FROM run WHERE dag_id = watched.dag_id AND run_id = watched.run_id
)"""

# Not its xmin, which changes with every routine parse.
_DEFINITION = """(
    SELECT concat_ws(' ', version_id, md5(spec::text), filepath, is_paused, is_stale, next_run_after)
    FROM dag WHERE dag_id = watched.dag_id
)"""

OF_SUBJECTS = Statement(
    f"""
    SELECT concat_ws(' ', {_DEFINITION}, CASE WHEN run_id IS NULL THEN {_DAG} ELSE {_RUN} END)
    FROM unnest(:dag_ids::text[], :run_ids::text[]) WITH ORDINALITY AS watched (dag_id, run_id, place) ORDER BY place
    """,
    str,
)
