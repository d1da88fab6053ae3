"""Asset events, and the conditions that DAGs put on them."""

from collections.abc import Set

from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import AssetEventRecord, TaskRecord
from backbeat.rules.schedule import AssetCondition
from backbeat.rules.work import AssetUpdate
from backbeat.store import assets
from backbeat.store.database import Session, as_json


def emit(session: Session, update: AssetUpdate, source: TaskRecord | None = None) -> AssetEventRecord:
    """Store an event and deliver it. The scheduler is woken, and makes the runs."""
    return session.one(
        assets.CREATE,
        asset=as_json(update.asset),
        aliases=list(update.aliases),
        keys=[f"uri:{update.asset.uri}", f"name:{update.asset.name}", *(f"alias:{name}" for name in update.aliases)],
        extra=as_json(update.extra),
        dag_id=source and source.dag_id,
        run_id=source and source.run_id,
        task_id=source and source.task_id,
        map_index=source.map_index if source else UNMAPPED,
    )


def keys_of(condition: AssetCondition | str | None) -> set[str]:
    if isinstance(condition, AssetCondition):
        return {key for part in condition.parts for key in keys_of(part)}
    return set() if condition is None else {condition}


def is_met(condition: AssetCondition | str, seen: Set[str]) -> bool:
    if isinstance(condition, str):
        return condition in seen
    return (all if condition.needs_all else any)(is_met(part, seen) for part in condition.parts)
