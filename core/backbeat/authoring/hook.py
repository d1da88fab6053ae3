"""The base class of hooks, which turn a Connection into a client of an outside system."""

from typing import Any

from backbeat.authoring.connection import Connection
from backbeat.authoring.logs import LoggingMixin


class BaseHook(LoggingMixin):
    def __init__(self, logger_name: str | None = None, *, source: Any = None) -> None:
        """Hooks written for Airflow 1.10 pass a `source`, which it never used."""
        super().__init__()
        self._logger_name = logger_name

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        return Connection.get(conn_id)

    @classmethod
    async def aget_connection(cls, conn_id: str) -> Connection:
        return await Connection.async_get(conn_id)

    @classmethod
    def get_connections(cls, conn_id: str) -> list[Connection]:
        return [cls.get_connection(conn_id)]

    @classmethod
    def get_hook(cls, conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
        return cls.get_connection(conn_id).get_hook(hook_params=hook_params)

    def get_conn(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define get_conn().")

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {}
