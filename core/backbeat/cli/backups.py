"""`backbeat db backup` and `backbeat db restore`."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click

from backbeat.cli.common import confirm, yes_option
from backbeat.cli.databases import migrate_database, open_database, open_servers_for_command
from backbeat.cli.output import remark
from backbeat.errors import ConflictError, InvalidInputError, NotFoundError

STREAM = Path("-")


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False, readable=False, allow_dash=True))
def backup(file: Path) -> None:
    """Save the database to a new file, while work goes on.

    FILE may be - for standard output. It holds neither the secret key, without which it cannot be restored, nor the
    DAG folder.

    \b
    backbeat db backup monday.dump
    """
    from backbeat.installation.backups import write_backup
    from backbeat.settings import Settings

    if file == STREAM and sys.stdout.isatty():
        raise click.UsageError("A backup is not text. Name a file, or redirect the output.")
    with contextlib.nullcontext(sys.stdout.buffer) if file == STREAM else _new_file(file) as target:
        write_backup(open_database(), target)
    settings = Settings.load()
    key = "BACKBEAT_SECRET_KEY" if settings.secret_key else settings.home / "secret.key"
    remark(f"The backup is complete. Restoring it takes the secret key, so keep a copy of {key} too.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False, allow_dash=True))
@yes_option
def restore(file: Path, yes: bool) -> None:
    """Replace the database's contents with a backup.

    FILE may be - for standard input. Services must be stopped first. It asks before replacing any data, and a restore
    that fails changes nothing. A backup of an older release is migrated.

    \b
    backbeat db restore monday.dump
    """
    from backbeat.installation.backups import Backup
    from backbeat.store.migrate import known_revision
    from backbeat.store.reset import holds_data, require_unused
    from backbeat.store.secrets import Cipher

    with _rereadable(file) as path:
        servers = open_servers_for_command()
        saved = Backup(path, "<stdin>" if file == STREAM else str(file), Cipher(servers.secret_key))
        database = open_database()
        known_revision(database)  # A newer release's may have tables that this one would leave behind.
        if holds_data(database):
            confirm(f"Replace every run, log, Variable, Connection, pool and user at {database.address}?", yes)
        require_unused(database)
        saved.restore(database)
    migrate_database(database)
    click.echo(f"The backup is restored to the database at {database.address}.")


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it gets its name only once it is complete."""
    if path.exists():
        raise ConflictError(f"{path} exists, and a backup replaces no file. Give another name.")
    try:
        handle, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            os.fsync(file)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextlib.contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """A backup is checked before it is used, and a pipe can be read only once."""
    if path != STREAM and not path.exists():
        raise NotFoundError(f"There is no file {path}.")
    if path != STREAM and path.is_file():
        yield path.absolute()
        return
    with click.open_file(path, "rb") as source, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        yield Path(copy.name)
