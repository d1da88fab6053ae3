"""Task logs, in chunks addressed by byte offset, so that the tail of a long log costs no more than a short one."""

from backbeat.store.database import Command, Statement
from backbeat.store.tasks import KEY

RUN_LOG = ""
"""The task id under which the output of a DAG's own callbacks is kept."""

_TRY = f"{KEY} AND try_number = :try_number"
_SIZE = f"coalesce((SELECT start + length(chunk) FROM task_log WHERE {_TRY} ORDER BY start DESC LIMIT 1), 0)"

# Sending a chunk again, after an answer was lost, changes nothing. Nor does writing to a run that is gone or going.
WRITE = Command("""
    INSERT INTO task_log
    SELECT id, :task_id::text, :map_index::int, :try_number::int, :start::bigint, :chunk::bytea FROM run
    WHERE id = :run_pk FOR KEY SHARE
    ON CONFLICT (run_pk, task_id, map_index, try_number, start) DO UPDATE SET chunk = excluded.chunk
    WHERE position(task_log.chunk IN excluded.chunk) = 1
""")

SIZE = Statement(f"SELECT {_SIZE}", int)

READ = Statement(
    f"""
    SELECT coalesce(string_agg(
        substring(chunk FROM (greatest(:start - start, 0) + 1)::int
                        FOR (least(:end - start, length(chunk)) - greatest(:start - start, 0))::int),
        '' ORDER BY start), '')
    FROM task_log
    WHERE {_TRY} AND start < :end::bigint AND start + length(chunk) > :start::bigint
      AND start >= (SELECT coalesce(max(start), 0) FROM task_log WHERE {_TRY} AND start <= :start)
    """,
    bytes,
)
