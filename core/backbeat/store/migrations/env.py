"""Alembic's entry point. `backbeat.store.migrate` supplies the connection."""

from alembic import context

from backbeat.store.migrate import VERSION_TABLE
from backbeat.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE
)
context.run_migrations()
