"""Bring a database to this release's schema, and tell whether it is there."""

from pathlib import Path

import sqlalchemy as sa

from backbeat.errors import SchemaError
from backbeat.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "backbeat_schema_version"

# Read from the file names, so that checking a schema does not import Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(database_url: str, default_pool_slots: int = -1, *, up_to: str = "head") -> None:
    """All in one transaction. `default_pool_slots` applies only to a database that has no tables yet."""
    from alembic import command
    from alembic.config import Config

    database = Database(database_url)
    engine = sa.create_engine(database.url, poolclass=sa.NullPool, connect_args={"connect_timeout": 5})
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with database.reporting_outages(), engine.begin() as connection:
        # Two commands may migrate at once; the second then finds nothing to do.
        connection.execute(sa.text("SELECT pg_advisory_xact_lock(0, 0)"))
        refuse_newer(before := _revision(connection))
        config.attributes["connection"] = connection
        command.upgrade(config, up_to)
        if before is None:
            connection.execute(sa.text("UPDATE pool SET slots = :slots"), {"slots": default_pool_slots})


def is_current(database_url: str) -> bool:
    database = Database(database_url)
    try:
        return stored_revision(database) == REVISIONS[-1]
    finally:
        database.close()


def require_current(database: Database) -> None:
    revision = known_revision(database)
    if revision != REVISIONS[-1]:
        problem = "has no Backbeat tables yet" if revision is None else "has an older schema"
        raise SchemaError(f"The database at {database.address} {problem}. Run `backbeat db migrate`.")


def known_revision(database: Database) -> str | None:
    """This release's or an older one. None if there are no tables."""
    refuse_newer(revision := stored_revision(database))
    return revision


def refuse_newer(revision: str | None, holder: str = "database") -> None:
    if revision is not None and revision not in REVISIONS:
        raise SchemaError(f"The {holder}'s schema ({revision}) is newer than this release's. Upgrade Backbeat.")


def stored_revision(database: Database) -> str | None:
    with database.reporting_outages(), database.engine.connect() as connection:
        return _revision(connection)


def _revision(connection: sa.Connection) -> str | None:
    if connection.scalar(sa.select(sa.func.to_regclass(VERSION_TABLE))) is None:
        return None
    revision: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision
