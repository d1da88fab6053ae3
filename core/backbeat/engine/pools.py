"""Sizing and deleting pools."""

from collections.abc import Iterable

from msgspec import Struct

from backbeat.engine import admission
from backbeat.engine.engine import Engine
from backbeat.engine.transition import publish
from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules.graph import DEFAULT_POOL
from backbeat.store import pools

MAX_SLOTS = 2**31 - 1
MAX_NAME_LENGTH = 256


class PoolSize(Struct, frozen=True):
    name: str
    slots: int
    """-1 is unlimited."""
    description: str | None = None
    include_deferred: bool = False


def save(engine: Engine, sizes: Iterable[PoolSize]) -> None:
    """All of them or, if one is refused, none."""
    with engine.database.transaction() as tx:
        for size in sizes:
            if not 0 < len(size.name) <= MAX_NAME_LENGTH:
                raise InvalidInputError(f"A pool's name must be 1 to {MAX_NAME_LENGTH} characters.")
            if not pools.UNLIMITED <= size.slots <= MAX_SLOTS:
                raise InvalidInputError(f"Pool {size.name!r} cannot have {size.slots} slots. -1 means unlimited.")
            tx.send(pools.SAVE, **{name: getattr(size, name) for name in size.__struct_fields__})
    publish(engine, "", admission.admit_to_pools(engine, ""), {})


def delete(engine: Engine, name: str) -> None:
    if name == DEFAULT_POOL:
        raise InvalidInputError(f"{DEFAULT_POOL} cannot be deleted. Give it -1 slots to make it unlimited.")
    with engine.database.session() as session:
        if session.first(pools.DELETE, name=name) is None:
            raise NotFoundError.among("pool", name, (pool.name for pool in session.all(pools.ALL, scope="")))
