"""What the `db` commands share: the database, whatever its tables are."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from backbeat.embedded import Servers
    from backbeat.store.database import Database


def open_servers_for_command() -> Servers:
    """They are let go when the command ends."""
    from backbeat.embedded import open_servers
    from backbeat.settings import Settings

    return click.get_current_context().with_resource(open_servers(Settings.load()))


def open_database() -> Database:
    """It is closed when the command ends."""
    from backbeat.settings import Settings
    from backbeat.store.database import Database

    database = Database(open_servers_for_command().database_url, direct_url=Settings.load().direct_database_url)
    return click.get_current_context().with_resource(contextlib.closing(database))


def migrate_database(database: Database) -> None:
    from backbeat.settings import Settings
    from backbeat.store.migrate import migrate

    migrate(database.url.render_as_string(hide_password=False), Settings.load().default_pool_slots)
