"""Parked tasks, the room under their limits, and the step from parked to queued."""

from msgspec import Struct

from backbeat.rules.graph import DEFAULT_POOL
from backbeat.rules.limits import Parked
from backbeat.store.database import Command, Statement
from backbeat.store.tasks import KEY

ACTIVE = "state IN ('queued', 'running', 'restarting')"

_PARKED = "task_instance WHERE scope = :scope AND state = 'scheduled'"
_IN_TURN = "priority DESC, parked_at, run_pk, position, map_index"


class Lot(Struct, frozen=True):
    """One DAG's room, and as many tasks from the head of each of its lanes as could fit."""

    free: int
    limited: list[tuple[int, str]]
    parked: list[Parked]
    default_pool_is_sized: bool


class Head(Struct, frozen=True):
    dag_id: str
    pool: str


# The recursion hops from lane to lane along the index, so its cost does not depend on how many tasks are parked.
# The limits are those of the parked tasks: an active one may have started before its task was given one.
LOT = Statement(
    f"""
    WITH RECURSIVE lanes AS (
        (SELECT lane, task_id, pool, task_limit, run_limit, ignores_pause FROM {_PARKED} AND dag_id = :dag_id
         ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT next.* FROM lanes, LATERAL (
            SELECT lane, task_id, pool, task_limit, run_limit, ignores_pause FROM {_PARKED} AND dag_id = :dag_id
            AND lane > lanes.lane ORDER BY lane LIMIT 1
        ) AS next
    ), active AS MATERIALIZED (
        SELECT count(*), json_agg(json_build_array(run_pk, task_id)) FILTER (WHERE task_id = ANY(ARRAY(
            SELECT task_id FROM lanes WHERE task_limit IS NOT NULL OR run_limit IS NOT NULL
        ))) AS limited
        FROM task_instance WHERE scope = :scope AND dag_id = :dag_id AND {ACTIVE}
    )
    SELECT max_active_tasks - active.count AS free, coalesce(active.limited, '[]') AS limited,
        (SELECT slots >= 0 FROM pool WHERE name = '{DEFAULT_POOL}') AS default_pool_is_sized,
        (
            SELECT coalesce(json_agg(head), '[]') FROM lanes, LATERAL (
                SELECT {", ".join(Parked.__struct_fields__)} FROM {_PARKED} AND dag_id = :dag_id AND lane = lanes.lane
                ORDER BY {_IN_TURN}
                LIMIT least(greatest(max_active_tasks - active.count, 0), lanes.task_limit, lanes.run_limit,
                            (SELECT nullif(slots, -1) FROM pool WHERE name = lanes.pool))
            ) AS head
            WHERE lanes.ignores_pause OR NOT is_paused
        ) AS parked
    FROM dag, active WHERE dag_id = :dag_id
    """,
    Lot,
)

# The head of every lane of every DAG, in turn.
HEADS = Statement(
    f"""
    WITH RECURSIVE heads AS (
        (SELECT dag_id, lane, pool, priority, parked_at FROM {_PARKED} ORDER BY dag_id, lane, {_IN_TURN} LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            (SELECT dag_id, lane, pool, priority, parked_at FROM {_PARKED} AND dag_id = heads.dag_id
             AND lane > heads.lane ORDER BY lane, {_IN_TURN} LIMIT 1)
            UNION ALL
            (SELECT dag_id, lane, pool, priority, parked_at FROM {_PARKED} AND dag_id > heads.dag_id
             ORDER BY dag_id, lane, {_IN_TURN} LIMIT 1)
            LIMIT 1
        ) AS next
    )
    SELECT dag_id, pool FROM heads ORDER BY priority DESC, parked_at
    """,
    Head,
)

GET = Statement(f"SELECT {', '.join(Parked.__struct_fields__)} FROM task_instance WHERE {KEY}", Parked)

QUEUE = Command(f"""
    UPDATE task_instance SET state = 'queued', queued_at = clock_timestamp(), published_at = clock_timestamp()
    WHERE {KEY}
""")
