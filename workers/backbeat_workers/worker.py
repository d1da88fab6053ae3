"""What all of a worker's slots share."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, cast

from backbeat.authoring.runtime import Runtime
from backbeat.engine.runtime import EngineRuntime
from backbeat.forks.launcher import Launcher
from backbeat.installation import Installation
from backbeat.installation.outages import Outage
from backbeat.installation.presence import Presence
from backbeat.store.receipts import exactly_once
from backbeat_workers.guard import Guard
from backbeat_workers.leases import Leases
from backbeat_workers.triggers import TriggerHost

Result = TypeVar("Result")

SPARES = 2

STOP_AT = 0.7
"""The part of a lease after which a worker that cannot renew it stops its tasks, well before another may retry them."""


class Worker:
    def __init__(self, installation: Installation, scope: str, queues: tuple[str, ...], slots: int) -> None:
        self.engine = installation.engine
        self.settings = installation.settings
        self.scope = scope
        self.queues = queues
        self.slots = slots
        self.presence = Presence("worker", scope, self.settings.lease_seconds, queues, slots)
        self.launcher = Launcher(self.settings, lease=STOP_AT * self.settings.lease_seconds, spares=SPARES)
        self.guard = Guard(STOP_AT * self.settings.lease_seconds)
        self.aborting = threading.Event()
        """Set when running tasks are to be stopped, not waited for."""
        self._outage = Outage()
        self.leases = Leases(installation, self.presence, self.launcher, self.guard, self._outage)
        self.triggers = TriggerHost(self)

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        with contextlib.closing(self.guard), contextlib.closing(self.launcher):
            self.launcher.warm_up()
            self.patiently(self.engine.check)
            with self.leases.kept(), self.triggers.hosted(self._outage):
                yield self

    def patiently(self, operation: Callable[[], Result]) -> Result:
        """Wait out an outage."""
        return self._outage.outlast(operation, self.aborting)

    def patient(self, runtime: EngineRuntime) -> Runtime:
        """To a task, an outage is only a slow call."""
        return cast(Runtime, _Patient(self, runtime))


class _Patient:
    def __init__(self, worker: Worker, runtime: Runtime) -> None:
        self._worker = worker
        self._runtime = runtime

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: exactly_once(lambda: getattr(self._runtime, name)(*arguments), self._worker.patiently)
