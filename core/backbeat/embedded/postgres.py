"""The embedded Postgres."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import psycopg2

from backbeat.embedded.daemon import Daemon
from backbeat.embedded.download import downloaded
from backbeat.errors import UnavailableError
from backbeat.ports import LOOPBACK

ROLE = "backbeat"
OLDEST_MAJOR = 14
DOWNLOADED_MAJOR = 17

# Debian, Red Hat and Homebrew keep the server off the PATH.
PACKAGED_PROGRAMS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)

OPTIONS = (
    f"--listen_addresses={LOOPBACK}",
    "--unix_socket_directories=",
    "--fsync=on",
    "--max_connections=200",
    "--timezone=UTC",
    "--jit=off",
    "--log_checkpoints=off",
)


class Postgres(Daemon):
    name = "postgres"
    stop_signal = signal.SIGINT  # A fast shutdown, which does not wait for clients to leave.

    @property
    def url(self) -> str:
        return self._url("postgresql", ROLE, "postgres")

    @property
    def _data(self) -> Path:
        return self.folder / "postgres"

    def _prepare(self, lock: int) -> Path:
        data = self._data
        programs = _programs(int((data / "PG_VERSION").read_text()) if data.exists() else None)
        if not data.exists():
            self._create(data, programs, lock)
        # Our lock shows that no server has the folder open, even if the pid in this file has been reused.
        (data / "postmaster.pid").unlink(missing_ok=True)
        return programs / "postgres"

    def _spawn(self, program: Path, lock: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        with _reachable(self._data) as (path, descriptor):
            return subprocess.Popen(
                [program, "-D", path, f"--port={self._choose_port()}", *OPTIONS],
                stdout=log,
                stderr=log,
                pass_fds=[lock, descriptor],
                start_new_session=True,
                **_unprivileged(),
            )

    def _create(self, data: Path, programs: Path, lock: int) -> None:
        """Make the data folder under another name, so that one that exists is complete."""
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        (draft / "password").write_text(self.password)
        if account := _account():
            for made in (draft, draft / "password"):
                os.chown(made, account.pw_uid, account.pw_gid)
        with _reachable(draft) as (path, descriptor):
            options = [f"--username={ROLE}", f"--pwfile={path}/password", "--auth=scram-sha-256"]
            initdb = subprocess.run(
                [programs / "initdb", "-D", f"{path}/data", "--encoding=UTF8", "--locale=C", *options],
                capture_output=True,
                text=True,
                pass_fds=[lock, descriptor],
                **_unprivileged(),
            )
        if initdb.returncode:
            raise UnavailableError(f"Postgres could not create {data}: {' '.join(initdb.stderr.split())}")
        (draft / "data").rename(data)
        shutil.rmtree(draft)

    def _answers(self) -> bool:
        try:
            psycopg2.connect(self.url, connect_timeout=5).close()
        except psycopg2.OperationalError as error:
            # Waiting cures a server that is starting up or recovering, but not one that turns us away.
            if "authentication failed" in str(error) or "too many clients" in str(error):
                raise UnavailableError(f"The embedded Postgres refuses: {str(error).splitlines()[0]}") from None
            return False
        return True


def client_program(name: str, *, at_least: int = OLDEST_MAJOR) -> Path:
    """Such as psql or pg_dump: the machine's own if its major version is high enough, or else a downloaded one."""
    found = (program for program, major in _installed(name) if major >= at_least)
    return next(found, None) or downloaded("postgresql", max(at_least, DOWNLOADED_MAJOR)) / name


def _programs(major: int | None) -> Path:
    """The folder of the server's programs, of the `major` version if a data folder calls for one."""
    for program, version in _installed("postgres"):
        if version == major or (major is None and version >= OLDEST_MAJOR):
            return program.resolve().parent
    return downloaded("postgresql", major or DOWNLOADED_MAJOR)


def _installed(name: str) -> Iterator[tuple[Path, int]]:
    """The machine's copies of a program, each with its major version."""
    candidates = [Path(found)] if (found := shutil.which(name)) else []
    for pattern in PACKAGED_PROGRAMS:
        candidates += sorted(Path("/").glob(f"{pattern}/{name}"), reverse=True)
    return ((candidate, _major_version(candidate)) for candidate in candidates)


def _major_version(program: Path) -> int:
    """0 for a program that the server's account cannot run."""
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, **_unprivileged()).stdout
    except OSError:
        return 0
    return int(number[0]) if (number := re.search(r"\d+", banner)) else 0


def _account() -> pwd.struct_passwd | None:
    """Who runs Postgres in place of root, whom it refuses."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def _unprivileged() -> dict[str, Any]:
    """Arguments to `subprocess` for one of Postgres's programs."""
    arguments = {"cwd": "/", "stdin": subprocess.DEVNULL, "env": os.environ | {"LC_ALL": "C"}}
    if account := _account():
        return arguments | {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return arguments


@contextlib.contextmanager
def _reachable(folder: Path) -> Iterator[tuple[str, int]]:
    """A path by which Postgres can reach `folder`, and a descriptor that it must inherit.

    Root's home is closed to the account that runs Postgres. A path through an open descriptor skips the folders above,
    so the data stays in the home and the home stays closed.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}" if _account() and sys.platform == "linux" else str(folder), descriptor
    finally:
        os.close(descriptor)
