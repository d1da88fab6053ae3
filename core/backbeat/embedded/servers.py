"""Where Postgres and Redis are: where the settings say, or else in the home."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from backbeat.embedded.daemon import Daemon
from backbeat.embedded.keys import kept_secret
from backbeat.embedded.locks import Lock
from backbeat.errors import InvalidInputError
from backbeat.settings import Settings


class Servers(msgspec.Struct, frozen=True):
    database_url: str
    broker_url: str
    secret_key: str
    embedded: bool
    """Whether either server is the home's own, so that no other host can be serving it."""

    def __repr__(self) -> str:
        """The other fields hold secrets."""
        return f"Servers(embedded={self.embedded})"


@contextlib.contextmanager
def open_servers(settings: Settings) -> Iterator[Servers]:
    """Start the servers that the settings do not name, unless they run already. The last user to leave stops them."""
    if settings.database_url and settings.broker_url:
        yield Servers(settings.database_url, settings.broker_url, _secret_key(settings), embedded=False)
        return

    from backbeat.embedded.postgres import Postgres
    from backbeat.embedded.redis import Redis

    secret_key = _secret_key(settings)
    with usable(settings.home):
        folder = settings.home / "servers"
        folder.mkdir(mode=0o700, exist_ok=True)
        postgres, redis = Postgres(folder), Redis(folder)
    with _visit(folder, [postgres, redis]) as users:
        with _turn(folder):
            first = users.try_take()
            users.share()
            if not settings.broker_url:
                redis.start()
            if not settings.database_url:
                postgres.start()
                if first:
                    _migrate(postgres.url, settings)
        yield Servers(settings.database_url or postgres.url, settings.broker_url or redis.url, secret_key, True)


@contextlib.contextmanager
def _visit(folder: Path, daemons: list[Daemon]) -> Iterator[Lock]:
    """The lock that every user of the servers shares. Whoever leaves it free stops them."""
    users = Lock(folder / "users.lock")
    try:
        yield users
    finally:
        # In a fork the lock is closed already, and the servers are the parent's business.
        if not users.file.closed:
            # A signal that cuts the wait for one server short must not keep the other running.
            with _turn(folder), users, contextlib.ExitStack() as stops:
                if users.try_take():
                    for daemon in reversed(daemons):
                        stops.callback(daemon.stop)


@contextlib.contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """One process at a time arrives or leaves."""
    with Lock(folder / "turn.lock") as turn:
        turn.take()
        yield


def _migrate(database_url: str, settings: Settings) -> None:
    from backbeat.store.migrate import is_current, migrate

    if not is_current(database_url):
        migrate(database_url, settings.default_pool_slots)


def _secret_key(settings: Settings) -> str:
    if settings.secret_key:
        return settings.secret_key
    with usable(settings.home):
        # Airflow's key is copied, so that the database still opens once Airflow's settings are gone.
        return kept_secret(settings.home / "secret.key", settings.fernet_key)


@contextlib.contextmanager
def usable(home: Path) -> Iterator[None]:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InvalidInputError(f"The home {home} cannot be used: {error}. Set BACKBEAT_HOME to another.") from None
