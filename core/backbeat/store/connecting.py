"""Setting a connection up, whether it leads straight to Postgres or to a pooler such as PgBouncer.

Behind a pooler, each transaction may get another server process, which other clients use too. So the settings go with
every transaction and end with it, and every statement comes with the means to prepare it.
"""

import select
from typing import Any

import sqlalchemy as sa

from backbeat.errors import InvalidInputError

# Notice a dead network in seconds, where TCP by itself would take minutes.
LIBPQ_OPTIONS = {
    "application_name": "backbeat",
    "connect_timeout": 5,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 6000,
}

_SETTINGS = {
    "timezone": "UTC",
    # A process that freezes in a transaction must not keep a DAG's lock.
    "idle_in_transaction_session_timeout": "10s",
    # A prepared plan outlives the table size that it was made for, so it must follow an index from the start.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
}

# What a lock guards is read after the lock is taken, which no stricter level would let a transaction see.
_ISOLATION = "read committed"

_DIRECT_SETTINGS = _SETTINGS | {
    "default_transaction_isolation": _ISOLATION,
    # A process whose machine has vanished must not keep its connections for hours.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "5",
    "tcp_user_timeout": "60s",
}

POOLED_SETTINGS = ";".join(
    f"SET LOCAL {name} = '{value}'" for name, value in ({"transaction_isolation": _ISOLATION} | _SETTINGS).items()
).encode()

# A pooler greets its client with a process id of its own making, as it cannot yet know which one will serve it.
_SET_IF_DIRECT = """
    SELECT now()::text, count(set_config(name, value, false)) > 0
    FROM unnest(%s, %s) AS setting (name, value) WHERE pg_backend_pid() = %s
"""

# One that is older than the connection may be from before a migration, and return other columns.
_PREPARE_IF_MISSING = """
    DO $block$
    DECLARE
        is_recent boolean := (SELECT prepare_time >= '{since}' FROM pg_prepared_statements WHERE name = '{name}');
    BEGIN
        IF NOT is_recent THEN DEALLOCATE {name}; END IF;
        IF is_recent IS NOT TRUE THEN EXECUTE $sql${prepare}$sql$; END IF;
    END $block$
"""

_PROBES = 8


def parse_url(url: str, variable: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    # An @ in the host is the rest of a password, which an error about that host would show.
    if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres") or "@" in (parsed.host or ""):
        raise InvalidInputError(
            f"{variable} must look like postgresql://user:password@host:5432/database, "
            "with the password percent-encoded."
        )
    return parsed.set(drivername="postgresql+psycopg2")


def configure(connection: Any, record: Any) -> None:
    connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute(_SET_IF_DIRECT, ([*_DIRECT_SETTINGS], [*_DIRECT_SETTINGS.values()], connection.get_backend_pid()))
    now, is_direct = cursor.fetchone()
    record.info.update(prepared=set(), pooled_since=None if is_direct else now)


def prepare_if_missing(name: str, prepare: str, since: str) -> bytes:
    return _PREPARE_IF_MISSING.format(name=name, prepare=prepare, since=since).encode()


def shares_sessions(engine: sa.Engine) -> bool:
    """Tells a pooler in transaction mode from one in session mode, or from a proxy, and leaves no trace in either."""
    serving = sa.select(sa.func.pg_backend_pid())
    with engine.connect() as one, engine.connect() as other:
        own = one.scalar(serving)
        for _ in range(_PROBES):
            other.exec_driver_sql("BEGIN")
            is_shared = other.scalar(serving) == own or one.scalar(serving) != own
            other.exec_driver_sql("ROLLBACK")
            if is_shared:
                return True
    return False


def refuse_if_closed(connection: Any, _record: object, _proxy: object) -> None:
    """An idle connection has something to read only if the server has hung up; seeing that takes no round trip."""
    if connection.closed:
        raise sa.exc.DisconnectionError
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    if poller.poll(0):
        raise sa.exc.DisconnectionError
