"""The schedulers and workers that are running."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from backbeat.store.database import Command, Statement

ServiceKind = Literal["scheduler", "worker"]


class ServiceRecord(Struct, frozen=True):
    id: str
    kind: ServiceKind
    hostname: str
    pid: int
    scope: str
    """Empty, unless it serves only the runs of the command that started it."""
    queues: tuple[str, ...]
    slots: int
    started_at: datetime
    heartbeat_at: datetime
    synced_at: datetime | None
    """When a scheduler was last asked to look at the DAG folder, once it has stored all that it found."""


BEAT = Command("""
    INSERT INTO service (id, kind, hostname, pid, scope, queues, slots, heartbeat_at, alive_until)
    VALUES (:id, :kind, :hostname, :pid, :scope, :queues, :slots, now(), now() + make_interval(secs => :lease))
    ON CONFLICT (id) DO UPDATE SET heartbeat_at = excluded.heartbeat_at, alive_until = excluded.alive_until
""")

SYNCED = Command("UPDATE service SET synced_at = :synced_at WHERE id = :id")

LEAVE = Command("DELETE FROM service WHERE id = :id")

LIVE = Statement("SELECT * FROM service WHERE alive_until > now() ORDER BY kind, started_at", ServiceRecord)

FORGET_DEAD = Command("DELETE FROM service WHERE alive_until < now()")
