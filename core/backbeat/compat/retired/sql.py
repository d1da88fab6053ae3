"""Each database's own operator. `SQLExecuteQueryOperator` has replaced them all."""

from collections.abc import Mapping
from typing import Any

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator


class _DatabaseOperator(SQLExecuteQueryOperator):
    def _for_hook(self, **parameters: Any) -> None:
        given = {name: value for name, value in parameters.items() if value is not None}
        self.hook_params: dict[str, Any] = given | self.hook_params


def _conn_id() -> property:
    """Subclasses read it under its old name."""
    return property(lambda self: self.conn_id, lambda self, value: setattr(self, "conn_id", value))


class PostgresOperator(_DatabaseOperator):
    postgres_conn_id = _conn_id()

    def __init__(
        self,
        *,
        postgres_conn_id: str = "postgres_default",
        runtime_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"conn_id": postgres_conn_id, **kwargs})
        options = " ".join(f"-c {name}={value}" for name, value in (runtime_parameters or {}).items())
        self._for_hook(options=options or None)


class MySqlOperator(_DatabaseOperator):
    mysql_conn_id = _conn_id()

    def __init__(self, *, mysql_conn_id: str = "mysql_default", database: str | None = None, **kwargs: Any) -> None:
        super().__init__(**{"conn_id": mysql_conn_id, **kwargs})
        self._for_hook(schema=database)


class MsSqlOperator(_DatabaseOperator):
    mssql_conn_id = _conn_id()

    def __init__(self, *, mssql_conn_id: str = "mssql_default", database: str | None = None, **kwargs: Any) -> None:
        super().__init__(**{"conn_id": mssql_conn_id, **kwargs})
        self._for_hook(schema=database)


class SqliteOperator(_DatabaseOperator):
    sqlite_conn_id = _conn_id()

    def __init__(self, *, sqlite_conn_id: str = "sqlite_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": sqlite_conn_id, **kwargs})


class OracleOperator(_DatabaseOperator):
    oracle_conn_id = _conn_id()

    def __init__(self, *, oracle_conn_id: str = "oracle_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": oracle_conn_id, **kwargs})


class JdbcOperator(_DatabaseOperator):
    jdbc_conn_id = _conn_id()

    def __init__(self, *, jdbc_conn_id: str = "jdbc_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": jdbc_conn_id, **kwargs})


class VerticaOperator(_DatabaseOperator):
    vertica_conn_id = _conn_id()

    def __init__(self, *, vertica_conn_id: str = "vertica_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": vertica_conn_id, **kwargs})


class RedshiftSQLOperator(_DatabaseOperator):
    redshift_conn_id = _conn_id()

    def __init__(self, *, redshift_conn_id: str = "redshift_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": redshift_conn_id, **kwargs})


class SnowflakeOperator(_DatabaseOperator):
    snowflake_conn_id = _conn_id()

    def __init__(
        self,
        *,
        snowflake_conn_id: str = "snowflake_default",
        warehouse: str | None = None,
        database: str | None = None,
        role: str | None = None,
        schema: str | None = None,
        authenticator: str | None = None,
        session_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"conn_id": snowflake_conn_id, **kwargs})
        self._for_hook(warehouse=warehouse, database=database, role=role, schema=schema)
        self._for_hook(authenticator=authenticator, session_parameters=session_parameters)

    def _process_output(self, results: list[Any], descriptions: list[Any]) -> list[Any]:
        """Its rows were dicts."""
        names = ([column[0] for column in description or ()] for description in descriptions)
        return [
            rows and [row if isinstance(row, dict) else dict(zip(columns, row, strict=True)) for row in rows]
            for rows, columns in zip(results, names, strict=True)
        ]
