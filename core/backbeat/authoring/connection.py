"""Connections: where an outside system is, and how to log in to it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import msgspec

from backbeat.authoring.exceptions import AirflowException, AirflowNotFoundException
from backbeat.authoring.logs import LoggingMixin
from backbeat.authoring.masking import mask_secret
from backbeat.authoring.runtime import current_runtime, has_runtime
from backbeat.authoring.secrets import backends, connection_in_environment
from backbeat.rules import connections
from backbeat.rules.records import ConnectionRecord


class ConnectionNotFound(AirflowNotFoundException):
    def __init__(self, conn_id: str) -> None:
        super().__init__(conn_id)
        self.conn_id = conn_id

    def __str__(self) -> str:
        return (
            f"The conn_id `{self.conn_id}` isn't defined. "
            f"Add it with `backbeat connections add {self.conn_id}`, or as {connection_in_environment(self.conn_id)}."
        )


class Connection(LoggingMixin):
    def __init__(
        self,
        conn_id: str | None = None,
        conn_type: str | None = None,
        description: str | None = None,
        host: str | None = None,
        login: str | None = None,
        password: str | None = None,
        schema: str | None = None,
        port: int | None = None,
        extra: str | dict[str, Any] | None = None,
        uri: str | None = None,
    ) -> None:
        self.conn_id = conn_id
        self.conn_type = conn_type
        self.description = description
        self.host = host
        self.login = login
        self.password = password
        self.schema = schema
        self.port = port
        self.extra = json.dumps(extra) if isinstance(extra, dict) else extra
        if uri:
            if any((conn_type, host, login, password, schema, port, extra)):
                raise AirflowException("Give a Connection either a URI or its separate parts, not both.")
            parts = msgspec.structs.asdict(connections.from_uri(conn_id or "", uri))
            vars(self).update(parts, conn_id=conn_id, description=description)
        self._mask()

    def __repr__(self) -> str:
        return self.conn_id or ""

    @classmethod
    def get(cls, conn_id: str) -> "Connection":
        for backend in backends():
            if connection := backend.get_connection(conn_id=conn_id):
                return connection
        if has_runtime() and (record := current_runtime().get_connection(conn_id)):
            return cls.from_record(record)
        raise ConnectionNotFound(conn_id)

    get_connection_from_secrets = get

    @classmethod
    async def async_get(cls, conn_id: str) -> "Connection":
        import asyncio

        return await asyncio.to_thread(cls.get, conn_id)

    @classmethod
    def from_record(cls, record: ConnectionRecord) -> Self:
        return cls(**msgspec.structs.asdict(record))

    @classmethod
    def from_uri(cls, uri: str, conn_id: str) -> Self:
        return cls(conn_id, uri=uri)

    @classmethod
    def from_json(cls, value: str, conn_id: str | None = None) -> Self:
        return cls.from_record(connections.from_json(conn_id or "", value))

    def as_record(self) -> ConnectionRecord:
        return ConnectionRecord(**{field: getattr(self, field) for field in ConnectionRecord.__struct_fields__})

    def get_uri(self) -> str:
        return connections.to_uri(self.as_record())

    def get_hook(self, *, hook_params: Mapping[str, Any] | None = None) -> Any:
        """The hook that an installed provider declares for this type of connection."""
        from backbeat.authoring.providers import hook_class_for

        hook_class = hook_class_for(self.conn_type)
        return hook_class(**{hook_class.conn_name_attr: self.conn_id, **(hook_params or {})})

    def test_connection(self) -> tuple[bool, str]:
        """Whether its hook reaches the system, and a sentence that says so or why not."""
        try:
            hook = self.get_hook()
            if not hasattr(hook, "test_connection"):
                return False, f"{type(hook).__name__} has no way to test a connection."
            succeeded, message = hook.test_connection()
        except Exception as error:
            return False, str(error)
        return succeeded, message

    def to_dict(self, *, prune_empty: bool = False) -> dict[str, Any]:
        parts = {**msgspec.structs.asdict(self.as_record()), "extra": self.extra_dejson}
        return {name: part for name, part in parts.items() if not prune_empty or part not in (None, {})}

    def as_json(self) -> str:
        return json.dumps({name: part for name, part in self.to_dict(prune_empty=True).items() if name != "conn_id"})

    @property
    def extra_dejson(self) -> dict[str, Any]:
        extra = connections.decode_extra(self.extra)
        if extra is None:
            self.log.warning("The extra of the connection %s is not a JSON object; it counts as empty.", self.conn_id)
        return extra or {}

    def get_extra_dejson(self, nested: bool = False) -> dict[str, Any]:
        """With `nested`, values that are JSON texts are decoded too."""
        extra = self.extra_dejson
        for key, value in extra.items() if nested else ():
            with suppress(ValueError, TypeError):
                extra[key] = json.loads(value)
        return extra

    def get_extra(self) -> str | None:
        return self.extra

    def set_extra(self, value: str | None) -> None:
        self.extra = value
        self._mask()

    def get_password(self) -> str | None:
        return self.password

    def set_password(self, value: str | None) -> None:
        self.password = value
        self._mask()

    def _mask(self) -> None:
        # The password is also seen quoted, in a URI.
        passwords = [self.password, quote(self.password, safe="")] if self.password else []
        mask_secret({"password": passwords, "extra": connections.decode_extra(self.extra)})


class ConnectionAccessor:
    """`conn` in the context."""

    def __getattr__(self, conn_id: str) -> Connection:
        if conn_id.startswith("_"):  # Python and Jinja probe objects for their own protocols.
            raise AttributeError(conn_id)
        return Connection.get(conn_id)

    def get(self, conn_id: str, default_conn: Any = None) -> Any:
        try:
            return Connection.get(conn_id)
        except ConnectionNotFound:
            return default_conn
