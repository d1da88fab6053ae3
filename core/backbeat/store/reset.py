"""Dropping Backbeat's tables, and nothing else that the database holds."""

import time

import sqlalchemy as sa

from backbeat.errors import ConflictError
from backbeat.store.database import Database
from backbeat.store.migrate import VERSION_TABLE
from backbeat.store.tables import metadata

TABLES = (*metadata.tables, VERSION_TABLE)

DROP_TABLES = "DROP TABLE IF EXISTS {}".format(", ".join(f'"{name}"' for name in TABLES))

# What a database holds as soon as it has been migrated and opened.
_BUILT_IN = {"installation": "true", "service": "true", "pool": "name = 'default_pool'"}

# Postgres goes on listing a connection for a moment after its client has closed it.
_LINGER_SECONDS = 2

_OTHERS = sa.text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = current_setting('application_name')
      AND pid <> pg_backend_pid()
""")


def require_unused(database: Database) -> None:
    """A running service remembers graphs by their ids, which new tables would use again."""
    if database.is_pooled:
        raise ConflictError(
            f"{database.address} is a connection pooler, which hides who else uses the database. Close its sessions, "
            "and run this with a BACKBEAT_DATABASE_URL that leads straight to Postgres."
        )
    with database.reporting_outages(), database.engine.connect() as connection:
        deadline = time.monotonic() + _LINGER_SECONDS
        while connection.scalar(_OTHERS):
            if time.monotonic() > deadline:
                raise ConflictError("The database is in use. Stop every scheduler, worker and web server first.")
            time.sleep(0.02)


def holds_data(database: Database) -> bool:
    """Whether dropping the tables, of whatever revision, would lose anything."""
    with database.reporting_outages(), database.engine.connect() as connection:
        return any(
            connection.scalar(sa.text(f'SELECT true FROM "{name}" WHERE NOT ({_BUILT_IN.get(name, "false")}) LIMIT 1'))
            for name in metadata.tables.keys() & sa.inspect(connection).get_table_names()
        )


def drop_tables(database: Database) -> None:
    require_unused(database)
    with database.reporting_outages(), database.engine.connect() as connection:
        connection.execute(sa.text(f"{DROP_TABLES} CASCADE"))
