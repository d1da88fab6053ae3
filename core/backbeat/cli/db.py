"""`backbeat db`."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import click

from backbeat.cli import backups, clean
from backbeat.cli.common import confirm, yes_option
from backbeat.cli.databases import migrate_database, open_database
from backbeat.cli.output import remark
from backbeat.errors import SchemaError, UnavailableError

if TYPE_CHECKING:
    from collections.abc import Callable


@click.group(commands=[backups.backup, clean.clean, backups.restore])
def db() -> None:
    """Look after the database."""


@db.command()
def migrate() -> None:
    """Create the tables, or bring them up to this release."""
    migrate_database(open_database())
    click.echo("The database is up to date.")


@db.command()
@click.option("--retry", type=click.IntRange(min=0), default=0, metavar="N", help="How many more times to try.")
@click.option("--retry-delay", type=click.IntRange(min=0), default=1, metavar="SECONDS", help="The time between tries.")
def check(retry: int, retry_delay: int) -> None:
    """Succeed if the database answers.

    \b
    backbeat db check --retry 30 --retry-delay 2
    """
    database = open_database()

    def connect() -> None:
        with database.session():
            pass

    _persist(connect, retry, retry_delay)
    click.echo(f"The database at {database.address} answers.")


@db.command("check-migrations")
@click.option(
    "-t",
    "--migration-wait-timeout",
    "seconds",
    type=click.IntRange(min=0),
    default=60,
    metavar="SECONDS",
    help="How long to wait.  [default: 60]",
)
def check_migrations(seconds: int) -> None:
    """Wait until the database has this release's tables."""
    from backbeat.store.migrate import require_current

    database = open_database()
    _persist(lambda: require_current(database), seconds, 1)
    click.echo("The database is up to date.")


@db.command()
@yes_option
@click.option("-s", "--skip-init", is_flag=True, help="Drop the tables, and do not make them again.")
def reset(yes: bool, skip_init: bool) -> None:
    """Delete every run, log, Variable, Connection, pool and user.

    Services must be stopped first. DAG files, and tables that are not Backbeat's, are left alone.
    """
    from backbeat.store.reset import drop_tables

    database = open_database()
    confirm(f"Delete every run, log, Variable, Connection, pool and user in the database at {database.address}?", yes)
    drop_tables(database)
    if not skip_init:
        migrate_database(database)
    click.echo("The tables are dropped." if skip_init else "The database is as new.")


@db.command()
def shell() -> None:
    """Open psql on the database."""
    import signal

    from backbeat.embedded.postgres import client_program
    from backbeat.embedded.tools import start_tool

    database, psql = open_database(), client_program("psql")
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for psql.
    sys.exit(start_tool(psql, database).wait())


def _persist(attempt: Callable[[], None], retries: int, delay: int) -> None:
    for retry in range(retries):
        try:
            return attempt()
        except (UnavailableError, SchemaError) as error:
            if not retry:
                remark(f"{str(error).rstrip('.')}. Still trying.")
            time.sleep(delay)
    return attempt()
