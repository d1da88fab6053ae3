"""Deferred tasks. Each worker adopts those of its queues, and one child of it awaits all of their triggers."""

import contextlib
import functools
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from backbeat.engine import tries
from backbeat.engine.runtime import EngineRuntime
from backbeat.engine.transition import transition
from backbeat.errors import UnavailableError
from backbeat.forks import wire
from backbeat.forks.process import Died, Process
from backbeat.installation.outages import Outage, start_thread, surviving
from backbeat.rules.work import Resumption
from backbeat.store import deferrals

if TYPE_CHECKING:
    from backbeat_workers.worker import Worker

log = logging.getLogger(__name__)

ORPHAN_SECONDS = 5.0
"""How often to look for deferred tasks whose worker has gone."""

MOST_CRASHES = 3


class TriggerHost:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._look = threading.Event()
        self._stop = threading.Event()
        self._lock = threading.RLock()
        self._channel: wire.Channel[wire.Report] | None = None
        self._watched: dict[str, deferrals.Deferred] = {}
        self._crashes: Counter[str] = Counter()

    @contextlib.contextmanager
    def hosted(self, outage: Outage) -> Iterator[None]:
        start_thread(self._adopt, self._stop, 0, outage)
        try:
            yield
        finally:
            self._stop.set()
            with self._lock:
                self._watched.clear()

    def look_now(self) -> None:
        self._look.set()

    def _adopt(self) -> None:
        worker = self._worker
        self._look.clear()
        with worker.engine.database.session() as session:
            adopted = session.all(
                deferrals.ADOPT_UNHELD,
                scope=worker.scope,
                queues=list(worker.queues),
                lease=worker.settings.lease_seconds,
            )
        for deferred in adopted:
            assert deferred.token is not None
            self._watch(deferred.token, deferred)
            worker.leases.hold(deferred.token, deferred.key, functools.partial(self._drop, deferred.token))
        self._look.wait(ORPHAN_SECONDS)

    def _watch(self, token: str, deferred: deferrals.Deferred) -> None:
        deferral = tries.deferral_of(self._worker.engine, deferred)
        with self._lock:
            self._channel = self._channel or self._start_child()
            self._watched[token] = deferred
            self._tell(wire.Watch(token, deferral))

    def _drop(self, token: str) -> None:
        self._worker.leases.release(token)
        with self._lock:
            self._crashes.pop(token, None)
            if self._watched.pop(token, None):
                self._tell(wire.Watch(token))

    def _tell(self, message: wire.Watch) -> None:
        # If the child has died, `_listen` is about to notice.
        with contextlib.suppress(OSError):
            if self._channel:
                self._channel.send(message)

    def _start_child(self) -> wire.Channel[wire.Report]:
        process = self._worker.launcher.fresh()
        runtime = EngineRuntime(self._worker.engine)
        process.runtime = self._worker.patient(runtime)
        process.output = lambda data: log.info(
            "Trigger: %s", runtime.masker.mask(data).decode(errors="replace").strip()
        )
        ours, theirs = wire.socket_pair()
        process.send(wire.ServeTriggers(), theirs.fileno())
        theirs.close()
        channel = wire.Channel(ours, wire.REPORTS)
        threading.Thread(target=_answer_calls, args=(process,), daemon=True).start()
        threading.Thread(target=self._listen, args=(channel,), daemon=True).start()
        return channel

    def _listen(self, channel: wire.Channel[wire.Report]) -> None:
        with channel.socket, contextlib.suppress(EOFError):
            while isinstance(fired := channel.receive(), wire.Fired):
                self._resume(fired.token, fired.resumption)
        if self._stop.is_set():  # That was no crash, even if one last task has just been adopted.
            return
        with self._lock:
            self._channel, orphans = None, self._watched.copy()
            self._crashes.update(list(orphans))
        for token, deferred in orphans.items():
            if self._worker.launcher.has_lapsed:
                # That was no crash. Whichever worker next reaches the database adopts it.
                self._drop(token)
            elif self._crashes[token] < MOST_CRASHES:
                self._watch(token, deferred)
            else:
                deferral = tries.deferral_of(self._worker.engine, deferred)
                error = f"The process that awaits triggers died {MOST_CRASHES} times while it held this one."
                self._resume(token, Resumption(deferral.method_name, deferral.method_kwargs, error=error))

    def _resume(self, token: str, resumption: Resumption) -> None:
        def resume(deferred: deferrals.Deferred) -> None:
            with transition(self._worker.engine, deferred.dag_id) as step:
                tries.resume(step, deferred, resumption)

        # No lock is taken: whoever holds it may be waiting for the child, which may be waiting for us to read.
        if deferred := self._watched.pop(token, None):
            # Patience ends only when the worker is stopped, and then another adopts the task.
            with contextlib.suppress(UnavailableError), surviving(f"Resuming {deferred.dag_id}.{deferred.task_id}"):
                self._worker.patiently(lambda: resume(deferred))
            self._crashes.pop(token, None)
            self._worker.leases.release(token)


def _answer_calls(process: Process) -> None:
    with process, contextlib.suppress(Died):
        while True:
            process.wait(3600)
