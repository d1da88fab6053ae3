"""A read-only view of Airflow's database, in which a column that its release lacks reads as null."""

import contextlib
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from backbeat.errors import InvalidInputError, UnavailableError

_EXAMPLE = "postgresql://user:password@host/airflow or sqlite:////path/to/airflow.db"

# One snapshot, so that a run and its tasks agree although Airflow is still at work.
_READ_ONLY = {
    "postgresql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
    "mysql": ["SET time_zone = '+00:00'", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"],
}


class Table:
    """Only the columns that are asked for are read, so a pickled one is never loaded."""

    def __init__(self, name: str, columns: list[str]) -> None:
        self.rows = sa.table(name, *map(sa.column, columns))

    def has(self, column: str) -> bool:
        return column in self.rows.c

    def __getitem__(self, names: str) -> sa.ColumnElement[Any]:
        """The first of the names, separated by spaces, that it has."""
        return next((self.rows.c[name] for name in names.split() if self.has(name)), sa.null())

    def time(self, names: str) -> sa.ColumnElement[Any]:
        return sa.type_coerce(self[names], _UtcTime)


class _UtcTime(sa.TypeDecorator[Any]):
    impl = sa.DateTime
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class AirflowDatabase:
    def __init__(self, connection: sa.Connection, address: str) -> None:
        self._connection = connection
        self._inspector = sa.inspect(connection)
        self.address = address

    def table(self, name: str) -> Table:
        if not self._inspector.has_table(name):
            raise InvalidInputError(f"{self.address} is not a database of Airflow's: it has no table {name}.")
        return Table(name, [column["name"] for column in self._inspector.get_columns(name)])

    def rows(self, table: Table, *conditions: sa.ColumnElement[bool], **columns: sa.ColumnElement[Any]) -> list[Any]:
        return self.all(select(table, **columns).where(*conditions))

    def all(self, query: sa.Select[Any]) -> list[Any]:
        try:
            return list(self._connection.execute(query))
        except sa.exc.DBAPIError as error:
            raise _unreadable(self.address, error) from None


def select(table: Table, **columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return sa.select(*(column.label(name) for name, column in columns.items())).select_from(table.rows)


@contextlib.contextmanager
def open_database(text: str) -> Iterator[AirflowDatabase]:
    url = _parse(text)
    address = url.set(query={}).render_as_string()
    try:
        engine = sa.create_engine(_read_only(url), poolclass=sa.NullPool)
    except ImportError as error:
        raise InvalidInputError(f"{url.drivername} needs the module {error.name}. Install its package.") from None
    except sa.exc.ArgumentError:
        raise InvalidInputError(f"SQLAlchemy cannot open {address}. Give a URL such as {_EXAMPLE}.") from None
    with contextlib.ExitStack() as stack:
        try:
            connection = stack.enter_context(engine.connect())
            for statement in _READ_ONLY.get(engine.dialect.name.replace("mariadb", "mysql"), ()):
                connection.exec_driver_sql(statement)
            sa.inspect(connection).get_table_names()
        except sa.exc.DBAPIError as error:
            raise _unreadable(address, error) from None
        yield AirflowDatabase(connection, address)


def _parse(text: str) -> sa.URL:
    try:
        return sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInputError(f"Give Airflow's database as a URL, such as {_EXAMPLE}.") from None


def _read_only(url: sa.URL) -> sa.URL:
    match url.get_backend_name():
        case "postgresql" | "postgres":
            return url.set(drivername="postgresql+psycopg2", query={"connect_timeout": "10", **url.query})
        case "sqlite":
            file = Path(url.database or "").expanduser().absolute()
            return sa.URL.create("sqlite", database=file.as_uri(), query={"mode": "ro", "uri": "true"})
    return url


def _unreadable(address: str, error: sa.exc.DBAPIError) -> UnavailableError:
    reason = " ".join(str(error.orig).strip().partition("\n")[0].split())
    return UnavailableError(f"Airflow's database at {address} cannot be read: {reason}")
