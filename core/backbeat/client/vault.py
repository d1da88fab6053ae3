"""Variables and Connections. Whoever comes through the web server is sent no secret."""

from collections.abc import Iterable

import msgspec

from backbeat.client import redaction
from backbeat.client.operations import Operations, operation
from backbeat.engine import errands, vault
from backbeat.engine.errands import ConnectionTest
from backbeat.engine.vault import VariableRecord
from backbeat.rules.access import Role
from backbeat.rules.records import ConnectionRecord


class Vault(Operations):
    """Where a value that is set holds the `***` that was shown in place of a secret, the stored secret stays."""

    @operation(Role.OP)
    def variable(self, key: str) -> VariableRecord | None:
        found = self._stored.variable(key)
        return found and self._shown_variable(found)

    @operation(Role.OP)
    def variables(self) -> list[VariableRecord]:
        return list(map(self._shown_variable, self._stored.variables()))

    @operation(Role.OP)
    def set_variables(self, variables: Iterable[VariableRecord]) -> None:
        """All of them or, if one is refused, none."""
        whole = list(map(self._whole_variable, variables))
        self._stored.set_variables(whole)
        self._audit("set_variables", keys=[variable.key for variable in whole])

    @operation(Role.OP)
    def delete_variable(self, key: str) -> bool:
        """False if there was none."""
        if deleted := self._stored.delete_variable(key):
            self._audit("delete_variable", key=key)
        return deleted

    @operation(Role.OP)
    def connection(self, conn_id: str) -> ConnectionRecord | None:
        found = self._stored.connection(conn_id)
        return found and self._shown_connection(found)

    @operation(Role.OP)
    def connections(self) -> list[ConnectionRecord]:
        return list(map(self._shown_connection, self._stored.connections()))

    @operation(Role.OP)
    def set_connections(self, connections: Iterable[ConnectionRecord]) -> None:
        """All of them or, if one is refused, none."""
        whole = list(map(self._whole_connection, connections))
        self._stored.set_connections(whole)
        self._audit("set_connections", conn_ids=[connection.conn_id for connection in whole])

    @operation(Role.OP)
    def delete_connection(self, conn_id: str) -> bool:
        """False if there was none."""
        if deleted := self._stored.delete_connection(conn_id):
            self._audit("delete_connection", conn_id=conn_id)
        return deleted

    @operation(Role.OP)
    def test_connection(self, connection: ConnectionRecord) -> ConnectionTest:
        """Have a worker try it with its provider's hook. It need not be stored."""
        self._audit("test_connection", conn_id=connection.conn_id, host=connection.host)
        return errands.ask(self._engine, errands.TestConnection(self._whole_connection(connection)), ConnectionTest)

    @property
    def _stored(self) -> vault.Vault:
        return vault.Vault(self._engine)

    @property
    def _hides_secrets(self) -> bool:
        return self.actor.via != "local"

    def _shown_variable(self, variable: VariableRecord) -> VariableRecord:
        if not self._hides_secrets:
            return variable
        return msgspec.structs.replace(variable, value=redaction.hide_variable(variable.key, variable.value))

    def _whole_variable(self, variable: VariableRecord) -> VariableRecord:
        if self._hides_secrets and (stored := self._stored.variable(variable.key)):
            return msgspec.structs.replace(variable, value=redaction.restore(variable.value, stored.value))
        return variable

    def _shown_connection(self, connection: ConnectionRecord) -> ConnectionRecord:
        if not self._hides_secrets:
            return connection
        extra = connection.extra and redaction.hide_extra(connection.extra)
        return msgspec.structs.replace(connection, password=connection.password and redaction.HIDDEN, extra=extra)

    def _whole_connection(self, connection: ConnectionRecord) -> ConnectionRecord:
        if not (self._hides_secrets and (stored := self._stored.connection(connection.conn_id))):
            return connection
        password = stored.password if connection.password == redaction.HIDDEN else connection.password
        extra = connection.extra and redaction.restore(connection.extra, stored.extra or "")
        return msgspec.structs.replace(connection, password=password, extra=extra)
