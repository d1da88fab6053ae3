"""Where Variables and Connections are looked for before the database: a team's own backend, then the environment."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from backbeat.authoring.configuration import conf

if TYPE_CHECKING:
    from backbeat.authoring.connection import Connection


class BaseSecretsBackend:
    """Subclass it, and name the subclass in AIRFLOW__SECRETS__BACKEND. Each method returns None for "not here"."""

    @staticmethod
    def build_path(path_prefix: str, secret_id: str, sep: str = "/") -> str:
        return f"{path_prefix}{sep}{secret_id}"

    def get_variable(self, key: str) -> str | None:
        return None

    def get_config(self, key: str) -> str | None:
        return None

    def get_conn_uri(self, conn_id: str) -> str | None:
        return None

    def get_conn_value(self, conn_id: str) -> str | None:
        """A connection as a URI or as JSON."""
        return self.get_conn_uri(conn_id)

    def get_connection(self, conn_id: str) -> "Connection | None":
        value = self.get_conn_value(conn_id=conn_id)
        return self.deserialize_connection(conn_id, value) if value else None

    def deserialize_connection(self, conn_id: str, value: str) -> "Connection":
        from backbeat.authoring.connection import Connection

        value = value.strip()
        return Connection.from_json(value, conn_id) if value.startswith("{") else Connection(conn_id, uri=value)


def variable_in_environment(key: str) -> str:
    return f"AIRFLOW_VAR_{key.upper()}"


def connection_in_environment(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"


class EnvironmentVariablesBackend(BaseSecretsBackend):
    def get_variable(self, key: str) -> str | None:
        return os.environ.get(variable_in_environment(key))

    def get_conn_value(self, conn_id: str) -> str | None:
        return os.environ.get(connection_in_environment(conn_id))


def backends() -> list[BaseSecretsBackend]:
    own = conf.get("secrets", "backend", fallback="")
    return [*([_own_backend(own, os.getpid())] if own else []), EnvironmentVariablesBackend()]


@cache
def _own_backend(_path: str, _pid: int) -> Any:
    """One for each process: a backend may hold a socket, which forks must not share."""
    return conf.getimport("secrets", "backend")(**conf.getjson("secrets", "backend_kwargs", fallback={}))
