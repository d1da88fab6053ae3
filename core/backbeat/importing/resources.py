"""Reading Variables, Connections and pools from Airflow's database."""

from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from backbeat.engine.pools import PoolSize
from backbeat.engine.vault import VariableRecord
from backbeat.errors import InvalidInputError
from backbeat.importing.database import AirflowDatabase
from backbeat.rules.records import ConnectionRecord


class Resources:
    """What the key does not open is left out, and named in `locked`."""

    def __init__(self, database: AirflowDatabase, fernet_key: str | None) -> None:
        self._database = database
        self._fernet = _fernet(fernet_key) if fernet_key else None
        self._has_opened_any = False
        self.locked: list[str] = []
        self.variables = self._variables()
        self.connections = self._connections()
        self.pools = self._pools()
        if fernet_key and self.locked and not self._has_opened_any:
            raise InvalidInputError(
                "This Fernet key opens none of Airflow's Variables and Connections. "
                "`airflow config get-value core fernet_key` prints the one that Airflow uses."
            )

    def _variables(self) -> dict[str, VariableRecord]:
        found = {}
        for row in self._rows("variable", "key", "val", "description", "is_encrypted"):
            try:
                value = self._open(row["val"], row["is_encrypted"])
                found[row["key"]] = VariableRecord(row["key"], value or "", row["description"])
            except InvalidToken:
                self.locked.append(f"Variable {row['key']}")
        return found

    def _connections(self) -> dict[str, ConnectionRecord]:
        found = {}
        for row in self._rows("connection", *ConnectionRecord.__struct_fields__, "is_encrypted", "is_extra_encrypted"):
            try:
                row["password"] = self._open(row["password"], row.pop("is_encrypted"))
                row["extra"] = self._open(row["extra"], row.pop("is_extra_encrypted"))
                found[row["conn_id"]] = ConnectionRecord(**row)
            except InvalidToken:
                self.locked.append(f"Connection {row['conn_id']}")
        return found

    def _pools(self) -> dict[str, PoolSize]:
        return {
            row["pool"]: PoolSize(row["pool"], max(row["slots"], -1), row["description"], bool(row["include_deferred"]))
            for row in self._rows("slot_pool", "pool", "slots", "description", "include_deferred")
        }

    def _rows(self, name: str, *columns: str) -> list[dict[str, Any]]:
        """Those that have a name, which is the first column."""
        table = self._database.table(name)
        rows = self._database.rows(table, table[columns[0]] != "", **{column: table[column] for column in columns})
        return [row._asdict() for row in rows]

    def _open(self, text: str | None, is_encrypted: bool) -> str | None:
        if not (text and is_encrypted):
            return text
        if self._fernet is None:
            raise InvalidToken
        plain = self._fernet.decrypt(text.encode()).decode()
        self._has_opened_any = True
        return plain


def _fernet(keys: str) -> MultiFernet:
    try:
        return MultiFernet([Fernet(key.strip()) for key in keys.split(",")])
    except ValueError:
        raise InvalidInputError("This is not a Fernet key, which is 44 characters of base64.") from None
