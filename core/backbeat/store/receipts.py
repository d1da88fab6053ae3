"""Repeating an operation through an outage, when doing it twice would be wrong.

If the connection breaks during a commit, the sender cannot know whether it took effect. So the transaction leaves a
receipt, which is looked for once the database is back. Asking Postgres about the transaction's id would not do: after
a crash, that id may belong to another.
"""

import functools
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from backbeat.errors import UnavailableError
from backbeat.store.database import TRANSACTION, Command, Database, Session, Statement

Result = TypeVar("Result")

_LEAVE = Command("""
    WITH expired AS (
        DELETE FROM receipt WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM receipt WHERE at < now() - interval '7 days' ORDER BY at LIMIT 10 FOR UPDATE SKIP LOCKED
        ))
    )
    INSERT INTO receipt (id, committed) VALUES (:id, true)
""")

# This waits for a commit that is under way, and makes one fail that is still on its way to the server.
_FIND_OR_VOID = Statement(
    """
    INSERT INTO receipt (id, committed) VALUES (:id, false)
    ON CONFLICT (id) DO UPDATE SET committed = receipt.committed RETURNING committed
    """,
    bool,
)


class Outlast(Protocol):
    def __call__(self, operation: Callable[[], Result], /) -> Result:
        """Repeat it until the database answers."""


def exactly_once(operation: Callable[[], Result], outlast: Outlast) -> Result:
    """`operation` must make its changes in its last `transaction`. If that fails, the earlier ones are repeated too."""
    before = TRANSACTION.set(functools.partial(_with_receipt, outlast))
    try:
        return outlast(operation)
    finally:
        TRANSACTION.reset(before)


@contextmanager
def _with_receipt(outlast: Outlast, database: Database) -> Iterator[Session]:
    receipt, is_committing = secrets.token_hex(16), False

    def was_committed() -> bool:
        with database.session() as session:
            return session.one(_FIND_OR_VOID, id=receipt)

    try:
        with database.session(begin=True) as tx:
            yield tx
            tx.send(_LEAVE, id=receipt)
            is_committing = True
    except UnavailableError:
        if not (is_committing and outlast(was_committed)):
            raise
