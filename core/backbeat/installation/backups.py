"""Backups: archives of Backbeat's tables, in pg_dump's own format."""

import contextlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from backbeat.embedded.postgres import OLDEST_MAJOR, client_program
from backbeat.embedded.tools import start_tool
from backbeat.errors import BackbeatError, InvalidInputError, SchemaError
from backbeat.store import migrate, reset, server
from backbeat.store.database import Database
from backbeat.store.secrets import Cipher

_MAGIC = b"PGDMP\x01"

# The byte after the magic is the format's version. Each needs the pg_restore of this Postgres, or a later one.
_FIRST_READER = {b"\x0f": 16, b"\x10": 17}

# Since 17, pg_restore begins with this setting, which older servers do not have. It is the default.
_NEW_SETTING = b"SET transaction_timeout = 0;"
_PREAMBLE_BYTES = 4096


def write_backup(database: Database, target: IO[bytes]) -> None:
    """One moment's state, read while services go on working. The schema may be older than this release's."""
    if migrate.known_revision(database) is None:
        raise SchemaError(f"The database at {database.address} has no Backbeat tables, so there is nothing to back up.")
    with database.session() as session:
        pg_dump = client_program("pg_dump", at_least=session.one(server.FACTS).major)
    tables = [f"--table={name}" for name in reset.TABLES]
    # Or a restored database would seem to have the schedulers and workers of this one.
    options = ["--format=custom", "--exclude-table-data=service", "--no-password", *tables]
    with _running(partial(start_tool, pg_dump, database, *options, stdout=target), "No backup was made"):
        pass


class Backup:
    """A file that is known to be a backup which this release, with this key, can use."""

    def __init__(self, path: Path, name: str, cipher: Cipher) -> None:
        self._path, self._name = path, name
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InvalidInputError(f"{name} is not a backup. `backbeat db backup` makes one.")
            self._pg_restore = client_program("pg_restore", at_least=_FIRST_READER.get(file.read(1), OLDEST_MAJOR))
        if (revision := self._stored(migrate.VERSION_TABLE, "version_num")) is None:
            raise InvalidInputError(f"{name} holds no Backbeat tables.")
        migrate.refuse_newer(revision, "backup")
        self._require_key(cipher)

    def restore(self, database: Database) -> None:
        """Replace Backbeat's tables in one transaction, which commits only once the whole file has been read."""
        options = ["--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1"]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        start = partial(start_tool, self._pg_restore.with_name("psql"), database, *options, **streams)
        with _running(start, "Nothing was changed, as the database refuses the backup") as psql:
            script = cast(IO[bytes], psql.stdin)
            script.write(f"SET client_min_messages = error; BEGIN; {reset.DROP_TABLES};\n".encode())
            with self._as_sql("--no-owner", "--no-privileges", "--no-tablespaces") as sql:
                script.write(sql.read(_PREAMBLE_BYTES).replace(_NEW_SETTING, b"", 1))
                shutil.copyfileobj(sql, script)
            # The tables keep the name of their schema, which must be one that Backbeat looks in.
            script.write(f"RESET search_path; TABLE {migrate.VERSION_TABLE}; COMMIT;\n".encode())

    def _require_key(self, cipher: Cipher) -> None:
        if (key_check := self._stored("installation", "key_check")) is None:
            return
        try:
            cipher.decrypt(key_check)
        except InvalidInputError:
            raise InvalidInputError(
                f"Nothing was changed, as {self._name} was made under another secret key. Set BACKBEAT_SECRET_KEY to "
                "that one, or copy secret.key from the old home into this one."
            ) from None

    def _stored(self, table: str, column: str) -> str | None:
        """A plain value of a table that has at most one row."""
        with self._as_sql("--data-only", f"--table={table}") as sql:
            copy = re.search(r"^COPY .* \((.*)\) FROM stdin;\n(.*)\n\\\.$", sql.read().decode(), re.MULTILINE)
        return copy[2].split("\t")[copy[1].split(", ").index(column)] if copy else None

    @contextlib.contextmanager
    def _as_sql(self, *options: str) -> Iterator[IO[bytes]]:
        start = partial(subprocess.Popen, [self._pg_restore, "--file=-", *options, self._path], stdout=subprocess.PIPE)
        with _running(start, f"Nothing was changed, as {self._name} is damaged") as pg_restore:
            yield cast(IO[bytes], pg_restore.stdout)


@contextlib.contextmanager
def _running(start: Callable[..., subprocess.Popen[Any]], failure: str) -> Iterator[subprocess.Popen[bytes]]:
    """A program that must succeed. If it does not, its first complaint follows `failure`."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        process = start(stderr=errors)
        # A program that we write to breaks the pipe when it gives up, and has said why.
        with contextlib.suppress(*([BrokenPipeError] if process.stdin else [])), process:
            yield process
        if process.returncode:
            errors.seek(0)
            raise BackbeatError(f"{failure}: {errors.readline().strip() or f'exit status {process.returncode}'}")
