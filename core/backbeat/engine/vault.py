"""Variables and Connections."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from backbeat.engine.engine import Engine
from backbeat.errors import InvalidInputError
from backbeat.rules.records import ConnectionRecord
from backbeat.store import secrets, signals
from backbeat.store.database import Session, Statement

MAX_NAME_LENGTH = 250


class VariableRecord(Struct, frozen=True):
    key: str
    value: str
    description: str | None = None


class Vault:
    def __init__(self, engine: Engine) -> None:
        self._database = engine.database
        self._cipher = engine.cipher

    def variable(self, key: str) -> VariableRecord | None:
        return next(map(self._variable, self._read(secrets.VARIABLE, key)), None)

    def variables(self) -> list[VariableRecord]:
        return list(map(self._variable, self._read(secrets.VARIABLES)))

    def set_variables(self, variables: Iterable[VariableRecord]) -> None:
        """All of them or, if one is refused, none."""
        with self._database.transaction() as tx:
            for variable in variables:
                name, encrypted = _checked(variable.key), self._cipher.encrypt(variable.value.encode())
                tx.send(secrets.SAVE_VARIABLE, name=name, encrypted=encrypted, description=variable.description)
                _announce(tx, name)

    def delete_variable(self, key: str) -> bool:
        return self._delete(secrets.DELETE_VARIABLE, key)

    def connection(self, conn_id: str) -> ConnectionRecord | None:
        return next(map(self._connection, self._read(secrets.CONNECTION, conn_id)), None)

    def connections(self) -> list[ConnectionRecord]:
        return list(map(self._connection, self._read(secrets.CONNECTIONS)))

    def set_connections(self, connections: Iterable[ConnectionRecord]) -> None:
        """All of them or, if one is refused, none."""
        with self._database.transaction() as tx:
            for connection in connections:
                name, encrypted = _checked(connection.conn_id), self._cipher.encrypt(msgspec.json.encode(connection))
                tx.send(secrets.SAVE_CONNECTION, name=name, encrypted=encrypted)
                _announce(tx, name)

    def delete_connection(self, conn_id: str) -> bool:
        return self._delete(secrets.DELETE_CONNECTION, conn_id)

    def _read(self, statement: Statement[secrets.Secret], name: str | None = None) -> list[secrets.Secret]:
        with self._database.session() as session:
            return session.all(statement, name=name)

    def _delete(self, statement: Statement[str], name: str) -> bool:
        with self._database.transaction() as tx:
            deleted = tx.first(statement, name=name) is not None
            if deleted:
                _announce(tx, name)
            return deleted

    def _variable(self, secret: secrets.Secret) -> VariableRecord:
        return VariableRecord(secret.name, self._cipher.decrypt(secret.encrypted).decode(), secret.description)

    def _connection(self, secret: secrets.Secret) -> ConnectionRecord:
        return msgspec.json.decode(self._cipher.decrypt(secret.encrypted), type=ConnectionRecord)


def _checked(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInputError(f"The name of a Variable or a Connection must be 1 to {MAX_NAME_LENGTH} characters.")
    return name


def _announce(tx: Session, name: str) -> None:
    """DAG files that read it at their top level are parsed again."""
    tx.send(signals.NOTIFY, channel=signals.Channel.FOLDER, payload=name)
