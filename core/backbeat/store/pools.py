"""Pools and their use."""

import math

from msgspec import Struct

from backbeat.store.database import Command, Statement
from backbeat.store.parking import ACTIVE

UNLIMITED = -1


class PoolRecord(Struct, frozen=True):
    name: str
    slots: int
    """-1 is unlimited."""
    description: str | None
    include_deferred: bool
    occupied_slots: int

    @property
    def open_slots(self) -> float:
        return math.inf if self.slots == UNLIMITED else self.slots - self.occupied_slots


ALL = Statement(
    f"""
    WITH used AS MATERIALIZED (
        SELECT pool, false AS deferred, sum(pool_slots) AS slots FROM task_instance
        WHERE scope = :scope AND {ACTIVE} GROUP BY pool
        UNION ALL
        SELECT pool, true, sum(pool_slots) FROM task_instance
        WHERE scope = :scope AND state = 'deferred' AND (SELECT bool_or(include_deferred) FROM pool) GROUP BY pool
    )
    SELECT name, slots, description, include_deferred, (
        SELECT coalesce(sum(slots), 0)::bigint FROM used WHERE used.pool = name AND (include_deferred OR NOT deferred)
    ) AS occupied_slots
    FROM pool ORDER BY name
    """,
    PoolRecord,
)

SAVE = Command("""
    INSERT INTO pool VALUES (:name, :slots, :description, :include_deferred)
    ON CONFLICT (name) DO UPDATE
    SET slots = excluded.slots, description = excluded.description, include_deferred = excluded.include_deferred
""")

DELETE = Statement("DELETE FROM pool WHERE name = :name RETURNING name", str)

HOLDERS = Statement(
    f"""
    SELECT dag_id || '.' || task_id FROM task_instance WHERE scope = :scope AND {ACTIVE} AND pool = :name
    UNION ALL
    SELECT dag_id || '.' || task_id FROM task_instance
    WHERE scope = :scope AND state = 'deferred' AND pool = :name
      AND (SELECT include_deferred FROM pool WHERE name = :name)
    """,
    str,
)
