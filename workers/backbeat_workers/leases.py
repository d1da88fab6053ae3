"""Keeping the leases on what this worker runs, and noticing when one has been taken away."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from msgspec import Struct

from backbeat.errors import UnavailableError
from backbeat.forks.launcher import Launcher
from backbeat.installation import Installation
from backbeat.installation.outages import Outage, start_thread
from backbeat.installation.presence import Presence
from backbeat.rules.graph import TaskKey
from backbeat.store import claims
from backbeat.store.database import Database
from backbeat_workers.guard import Guard

CHECK_SECONDS = 0.5
"""How soon a task that someone clears or marks is stopped."""


class _Held(Struct, frozen=True):
    key: TaskKey
    on_loss: Callable[[], object]
    since: float


class Leases:
    """Each store has its own thread, so that one that hangs cannot cost the lease in the other."""

    def __init__(
        self, installation: Installation, presence: Presence, launcher: Launcher, guard: Guard, outage: Outage
    ) -> None:
        # A connection of its own: the slots may be using all of the others.
        self._database = Database(installation.servers.database_url, connections=1)
        self._broker = installation.engine.broker
        self._seconds = installation.settings.lease_seconds
        self._presence = presence
        self._launcher = launcher
        self._guard = guard
        self._outage = outage
        self._held: dict[str, _Held] = {}
        self._next_renewal = 0.0

    def __len__(self) -> int:
        return len(self._held)

    def hold(self, token: str, key: TaskKey, on_loss: Callable[[], object]) -> None:
        self._held[token] = _Held(key, on_loss, time.monotonic())

    def release(self, token: str) -> None:
        self._held.pop(token, None)

    def is_still_held(self, token: str) -> bool:
        return token in self._still_held({token: self._held[token]})

    def catch_up(self) -> None:
        """Call it before starting user code, which would be killed for the renewals that an outage has made us miss."""
        if self._launcher.since_renewal > 2 * self._presence.interval:
            self._renew_in_postgres()

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        stop = threading.Event()
        thread = start_thread(self._keep_in_postgres, stop, min(CHECK_SECONDS, self._presence.interval), self._outage)
        start_thread(self._keep_in_redis, stop, self._presence.interval, Outage())
        try:
            yield
        finally:
            stop.set()
            thread.join()
            with contextlib.suppress(UnavailableError), self._database.session() as session:
                self._presence.leave(session)

    def _keep_in_postgres(self) -> None:
        now = time.monotonic()
        held = self._held.copy()
        if now >= self._next_renewal:
            self._renew_in_postgres()
            self._next_renewal = now + self._presence.interval
        if established := {token: each for token, each in held.items() if now - each.since > CHECK_SECONDS}:
            for token in established.keys() - self._still_held(established):
                established[token].on_loss()

    def _renew_in_postgres(self) -> None:
        with self._database.session() as session:
            self._presence.beat(session)
            session.send(claims.RENEW, lease=self._seconds, **_columns(self._held.copy()))
        self._let_tasks_live()

    def _still_held(self, held: dict[str, _Held]) -> list[str]:
        with self._database.session() as session:
            return session.all(claims.STILL_HELD, **_columns(held))

    def _keep_in_redis(self) -> None:
        self._broker.hold(list(self._held), self._seconds)
        self._let_tasks_live()

    def _let_tasks_live(self) -> None:
        # The launcher last, as `catch_up` goes by it.
        self._guard.renew()
        self._launcher.renew()


def _columns(held: dict[str, _Held]) -> dict[str, list[object]]:
    return claims.columns({token: each.key for token, each in held.items()})
