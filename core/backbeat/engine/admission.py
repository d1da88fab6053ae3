"""From parked to queued, within every limit."""

import math
from collections.abc import Iterable

from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.rules.graph import DEFAULT_POOL
from backbeat.rules.limits import Parked, Room
from backbeat.store import locks, parking, pools
from backbeat.store.database import Session

DAGS_AT_A_TIME = 8
"""How many DAGs are locked and compared at once when they compete for pools."""


def admit(step: Step, scope: str) -> list[Parked] | None:
    """Queue what fits of one DAG. None if a pool is involved: then `admit_to_pools` must follow the commit."""
    lot = step.tx.first(parking.LOT, scope=scope, dag_id=step.dag_id)
    if lot is None:
        return []
    for task in lot.parked:
        step.perhaps_over.pop(task.run_pk, None)
    if lot.default_pool_is_sized or (step.freed_pools | {task.pool for task in lot.parked}) - {DEFAULT_POOL}:
        return None
    return _queue(step.tx, Room({DEFAULT_POOL: math.inf}), {step.dag_id: lot})


def admit_to_pools(engine: Engine, scope: str, dag_id: str | None = None) -> list[Parked]:
    """Give free pool slots to the tasks, of any DAG, whose turn it is; and queue whatever else of `dag_id` fits."""
    with engine.database.transaction() as tx:
        tx.send(locks.POOLS)
        known = tx.all(pools.ALL, scope=scope)
        room = Room({pool.name: pool.open_slots for pool in known})
        shared = {pool.name for pool in known if pool.name != DEFAULT_POOL or pool.slots != pools.UNLIMITED}
        heads = tx.all(parking.HEADS, scope=scope)

        admitted: list[Parked] = []
        seen: set[str] = set()
        while True:
            waiting = (head.dag_id for head in heads if head.pool in shared and room.pools[head.pool] > 0)
            batch = [other for other in dict.fromkeys(waiting) if other not in seen][:DAGS_AT_A_TIME]
            if dag_id is not None and dag_id not in seen and dag_id not in batch and len(batch) < DAGS_AT_A_TIME:
                batch.append(dag_id)
            if not batch:
                return admitted
            seen.update(batch)
            admitted += _queue(tx, room, dict(_lock_lots(tx, scope, batch)))


def _lock_lots(tx: Session, scope: str, dag_ids: list[str]) -> Iterable[tuple[str, parking.Lot]]:
    for dag_id in dag_ids:
        tx.send(locks.DAG, dag_id=dag_id)
        if lot := tx.first(parking.LOT, scope=scope, dag_id=dag_id):
            yield dag_id, lot


def _queue(tx: Session, room: Room, lots: dict[str, parking.Lot]) -> list[Parked]:
    for dag_id, lot in lots.items():
        room.add_dag(dag_id, lot.free, lot.limited)
    admitted = room.admit(task for lot in lots.values() for task in lot.parked)
    for task in admitted:
        tx.send(parking.QUEUE, **task.key._asdict())
    return admitted
