"""Connections, transactions and prepared statements.

A task's cost is mostly round trips, so a transaction holds back statements whose results nobody reads, BEGIN among
them, and sends them with the next one.
"""

import functools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import msgspec
import psycopg2
import psycopg2.errors
import sqlalchemy as sa

from backbeat.errors import InvalidInputError, UnavailableError
from backbeat.store import connecting

Row = TypeVar("Row")

_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")

_ABORTED = "backbeat: "

_DIRECT_VARIABLE = "BACKBEAT_DIRECT_DATABASE_URL"


class Statement(Generic[Row]):
    """SQL with `:name` parameters. Its rows become `row`: a Struct by column names, or else the only column's type."""

    def __init__(self, sql: str, row: type[Row] | None = None) -> None:
        self.sql = sql
        self.row = row
        self.name = f"backbeat_{zlib.crc32(sql.encode()):08x}"
        names = list(dict.fromkeys(_PARAMETER.findall(sql)))
        self.prepare = f"PREPARE {self.name} AS " + _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
        arguments = ", ".join(f"%({name})s" for name in names)
        self.execute = f"EXECUTE {self.name}({arguments})" if names else f"EXECUTE {self.name}"


Command = Statement[None]


class AbortedError(Exception):
    """An `abort_unless` did not hold."""


def abort_unless(condition: str, problem: str) -> str:
    """An expression that rolls its transaction back. Plain SQL cannot raise, but it can fail to read a number."""
    return f"(CASE WHEN {condition} THEN '0' ELSE '{_ABORTED}{problem}' END)::int"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_text(text: str) -> str:
    """For what has to be stored whatever is in it, such as an error. Postgres text cannot hold NUL."""
    return text.replace("\0", "\\x00")


class Session:
    """One connection, in a transaction or committing each round trip."""

    def __init__(self, connection: sa.Connection, *, begin: bool) -> None:
        self._connection = connection
        self._cursor: Any = connection.connection.cursor()
        info = connection.info
        self._prepared: set[str] = info["prepared"]
        self._pooled_since: str | None = info["pooled_since"]
        self._held_back = [b"BEGIN"] if begin else []

    def send(self, statement: Statement[Any], **parameters: object) -> None:
        """Run a statement whose result is not needed, no later than the next one that is."""
        if statement.name not in self._prepared:
            self._prepare(statement)
        try:
            self._held_back.append(self._cursor.mogrify(statement.execute, parameters))
        except ValueError as error:
            raise InvalidInputError(f"This text cannot be stored: {error}") from None

    def all(self, statement: Statement[Row], **parameters: object) -> list[Row]:
        self.send(statement, **parameters)
        self.flush()
        assert statement.row is not None
        return _convert(self._cursor.fetchall(), [column.name for column in self._cursor.description], statement.row)

    def first(self, statement: Statement[Row], **parameters: object) -> Row | None:
        return next(iter(self.all(statement, **parameters)), None)

    def one(self, statement: Statement[Row], **parameters: object) -> Row:
        (row,) = self.all(statement, **parameters)
        return row

    def select(self, query: sa.Executable, row: type[Row]) -> list[Row]:
        """Run a query whose shape depends on its arguments."""
        self.flush()
        if needs_settings := bool(self._pooled_since and self._is_idle):
            self._held_back.append(b"BEGIN")
            self.flush()
        try:
            result = self._connection.execute(query)
        except ValueError as error:
            raise InvalidInputError(f"This text cannot be looked up: {error}") from None
        self.flush(commit=needs_settings)
        return _convert(result.fetchall(), list(map(str, result.keys())), row)

    def flush(self, *, commit: bool = False) -> None:
        if commit:
            self._held_back.append(b"COMMIT")
        if self._held_back:
            if self._pooled_since and self._is_idle:
                self._held_back.insert(0, connecting.POOLED_SETTINGS)
            batch, self._held_back = b";".join(self._held_back), []
            try:
                self._cursor.execute(batch)
            except psycopg2.errors.InvalidTextRepresentation as error:
                if _ABORTED in (error.diag.message_primary or ""):
                    raise AbortedError from None
                raise

    def roll_back(self) -> None:
        if not self._is_idle:
            self._cursor.execute("ROLLBACK")

    @property
    def _is_idle(self) -> bool:
        return bool(self._cursor.connection.info.transaction_status == psycopg2.extensions.TRANSACTION_STATUS_IDLE)

    def _prepare(self, statement: Statement[Any]) -> None:
        if self._pooled_since:
            self._held_back.append(connecting.prepare_if_missing(statement.name, statement.prepare, self._pooled_since))
        else:
            self._cursor.execute(statement.prepare)
            self._prepared.add(statement.name)


def _convert(rows: Sequence[Any], columns: list[str], row: type[Row]) -> list[Row]:
    if len(columns) == 1:
        return [msgspec.convert(values[0], row) for values in rows]
    return [msgspec.convert(dict(zip(columns, values, strict=True)), row) for values in rows]


TRANSACTION: ContextVar[Callable[["Database"], AbstractContextManager[Session]]] = ContextVar("TRANSACTION")
"""Takes the place of `Database.transaction` in this thread. `receipts` sets it for the length of an operation."""

_IDENTITY = Statement("SELECT concat(current_database(), extract(epoch FROM pg_postmaster_start_time()))", str)


class Database:
    """`url` may lead to a pooler. Then `direct_url` leads past it, for what needs a session of its own."""

    def __init__(
        self, url: str, *, connections: int = 8, direct_url: str | None = None, variable: str = "BACKBEAT_DATABASE_URL"
    ) -> None:
        self.url = connecting.parse_url(url, variable)
        self._past_pooler = Database(direct_url, variable=_DIRECT_VARIABLE) if direct_url else None
        options = {name: value for name, value in connecting.LIBPQ_OPTIONS.items() if name not in self.url.query}
        self.engine = sa.create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            pool_size=connections,
            max_overflow=0,
            pool_timeout=None,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            json_deserializer=msgspec.json.decode,
            connect_args=options,
        )
        sa.event.listen(self.engine, "connect", connecting.configure)
        sa.event.listen(self.engine, "checkout", connecting.refuse_if_closed)

    @contextmanager
    def session(self, *, begin: bool = False) -> Iterator[Session]:
        with self.reporting_outages(), self.engine.connect() as connection:
            session = Session(connection, begin=begin)
            try:
                yield session
                session.flush(commit=begin)
            except BaseException as error:
                try:
                    session.roll_back()
                except psycopg2.Error:
                    connection.invalidate()
                if isinstance(error, psycopg2.errors.ReadOnlySqlTransaction):
                    # After a failover, only a new connection can find the new primary.
                    connection.invalidate()
                raise

    def transaction(self) -> AbstractContextManager[Session]:
        other = TRANSACTION.get(None)
        return other(self) if other else self.session(begin=True)

    @property
    def is_pooled(self) -> bool:
        with self.reporting_outages(), self.engine.connect() as connection:
            return bool(connection.info["pooled_since"])

    @functools.cached_property
    def direct(self) -> "Database":
        """The same database, on connections that no other client shares."""
        if not self.is_pooled:
            return self
        if (other := self._past_pooler) is None:
            raise InvalidInputError(
                f"{self.address} is a connection pooler, and this needs a database session of its own. "
                f"Set {_DIRECT_VARIABLE} to a URL that leads straight to Postgres."
            )
        with other.reporting_outages():
            if other.is_pooled and connecting.shares_sessions(other.engine):
                raise InvalidInputError(f"{_DIRECT_VARIABLE} leads to {other.address}, a pooler in transaction mode.")
        with self.session() as ours, other.session() as theirs:
            if ours.one(_IDENTITY) != theirs.one(_IDENTITY):
                raise InvalidInputError(f"{_DIRECT_VARIABLE} leads to another database than {self.address}.")
        # The checks' connections need not stay open.
        other.close()
        return other

    @contextmanager
    def reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except (*_OUTAGES, *_REFUSALS, sa.exc.DBAPIError) as error:
            cause = getattr(error, "orig", error)
            reason = " ".join(str(cause).strip().partition("\n")[0].split())
            if isinstance(cause, _REFUSALS):
                raise InvalidInputError(f"The database refuses a value: {reason}.") from None
            if not isinstance(cause, _OUTAGES):
                raise
            raise UnavailableError(f"The database at {self.address} does not answer: {reason}") from None

    @property
    def address(self) -> str:
        host = self.url.host or self.url.query.get("host", "localhost")
        return f"{host}:{self.url.port or 5432}/{self.url.database or ''}"

    def close(self) -> None:
        self.engine.dispose()
        if self._past_pooler:
            self._past_pooler.close()


# Waiting cures none of these, although psycopg2 counts the last two as operational errors.
_REFUSALS = (psycopg2.DataError, psycopg2.errors.ProgramLimitExceeded, psycopg2.errors.StatementTooComplex)

_OUTAGES = (
    psycopg2.OperationalError,
    psycopg2.InterfaceError,
    psycopg2.errors.IdleInTransactionSessionTimeout,
    psycopg2.errors.ReadOnlySqlTransaction,
)
