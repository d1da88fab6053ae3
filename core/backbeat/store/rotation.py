"""Encrypting everything again, with the first of the keys."""

from typing import Any

import sqlalchemy as sa

from backbeat.store.database import Session
from backbeat.store.secrets import Cipher
from backbeat.store.tables import connection, installation, task_instance, variable

# The key check is last, so that the new key is refused by itself until it opens everything.
_ENCRYPTED = (
    variable.c.encrypted,
    connection.c.encrypted,
    task_instance.c.deferral,
    task_instance.c.resumption,
    installation.c.key_check,
)


def encrypt_again(session: Session, cipher: Cipher) -> None:
    """Row by row, so that services can go on working. A value that one of them has just replaced is left alone."""
    for column in _ENCRYPTED:
        table = column.table
        for row in session.select(sa.select(*table.primary_key, column).where(column.is_not(None)), dict[str, Any]):
            unchanged = (table.c[name] == value for name, value in row.items())
            again = {column: cipher.encrypt(cipher.decrypt(row[column.name]))}
            session.select(table.update().where(*unchanged).values(again).returning(column), str)
