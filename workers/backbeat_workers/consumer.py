"""Celery's worker, set up to take one message for each free slot and to drain on TERM."""

import contextlib
import gc
import logging
import os
import queue
import signal
import socket
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import celery.apps.worker
import celery.events
import celery.exceptions
import celery.signals
import celery.worker.consumer
import celery.worker.state
from celery.concurrency.base import BasePool, apply_target

from backbeat.errors import BackbeatError
from backbeat.installation.outages import RETRY_SECONDS, surviving
from backbeat_workers import tasks
from backbeat_workers.worker import Worker

log = logging.getLogger(__name__)


EVENT_SECONDS = 1.0


class _SharedRequests(weakref.WeakSet[Any]):
    """The event loop goes through Celery's sets of requests when it reconnects, and slots change them meanwhile."""

    def __iter__(self) -> Iterator[Any]:
        references = vars(self)["data"].copy()
        return (request for reference in references if (request := reference()) is not None)


class SlotPool(BasePool):  # type: ignore[misc]
    """A thread for each slot.

    It wakes the event loop when a slot frees, and when a signal comes. The loop would otherwise
    notice either only when it next times out.
    """

    body_can_be_buffer = True
    signal_safe = False

    def on_start(self) -> None:
        # In place, since Celery's modules hold the sets themselves.
        for requests in (celery.worker.state.active_requests, celery.worker.state.reserved_requests):
            requests.__class__ = _SharedRequests
        self._jobs: queue.SimpleQueue[tuple[Any, ...] | None] = queue.SimpleQueue()
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(self.limit)]
        for thread in self._threads:
            thread.start()

    def register_with_event_loop(self, loop: Any) -> None:
        loop.add_reader(self._alarm, self._alarm.recv, 4096)

    def on_apply(self, target: Any, args: Any, kwargs: Any, callback: Any, accept_callback: Any, **_: Any) -> None:
        self._jobs.put((target, args, kwargs, callback, accept_callback))

    def on_stop(self) -> None:
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            with surviving("A slot"):
                apply_target(*job)
            # Always: from here, nobody can tell without a race whether the loop last found the worker full.
            with contextlib.suppress(BlockingIOError):
                self._bell.send(b"\0")


class _Consumer(celery.worker.consumer.Consumer):  # type: ignore[misc]
    """Spares the event loop four wake-ups and three round trips to Redis for each task."""

    def call_soon_ack(self, acknowledge: Any, *arguments: Any, **options: Any) -> None:
        # Without ack emulation, Redis is not involved.
        acknowledge(*arguments, **options)

    def ensure_connected(self, connection: Any) -> Any:
        """Celery would log each failure, and wait up to half a minute between two tries."""
        return connection.ensure_connection(
            interval_start=RETRY_SECONDS, interval_step=0, callback=celery.worker.state.maybe_shutdown
        )

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """A Redis that takes connections and refuses writes would otherwise be tried again with no pause."""
        super().on_connection_error_after_connected(exc)
        time.sleep(RETRY_SECONDS)

    def on_send_event_buffered(self) -> None:
        """Events go out when their buffer fills, and on a timer."""

    def register_with_event_loop(self, hub: Any) -> None:
        super().register_with_event_loop(hub)
        hub.call_repeatedly(EVENT_SECONDS, self.flush_events)

    def shutdown(self) -> None:
        # Or the tasks that ended while the worker drained would stay STARTED in Flower.
        self.flush_events()
        super().shutdown()

    def flush_events(self) -> None:
        if self.event_dispatcher:
            self.event_dispatcher.flush()


class _Dispatcher(celery.events.EventDispatcher):  # type: ignore[misc]
    def send(self, type: str, **fields: Any) -> None:
        """Celery would retry a heartbeat for ever, in the event loop, which meanwhile could not stop."""
        super().send(type, **fields | {"retry": False})


class _CeleryWorker(celery.apps.worker.Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Any) -> None:
        """Signals are handled in `consume`."""


def consume(worker: Worker) -> None:
    app = worker.engine.broker.app
    app.conf.update(
        worker_disable_prefetch=True,
        worker_send_task_events=True,
        worker_disable_rate_limits=True,
        worker_redirect_stdouts=False,
        worker_detect_quorum_queues=False,
        # It cancels only tasks that are acknowledged late, which ours are not. Off, it warns at each lost connection.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_prefetch_count_reduction=False,
        # A Redis that has become a replica, or is out of memory, answers with errors.
        broker_channel_error_retry=True,
    )
    app.events.dispatcher_cls = _Dispatcher
    tasks.register(worker)
    # With a receiver for this signal, Celery leaves logging as it is.
    celery.signals.setup_logging.connect(lambda **_: None, weak=False)
    # Its warning against root is about pickle, which is never accepted here.
    warnings.filterwarnings("ignore", category=celery.exceptions.SecurityWarning)

    consumer = _CeleryWorker(
        app=app,
        hostname=f"worker-{os.getpid()}@{worker.presence.hostname}",
        pool_cls=SlotPool,
        consumer_cls=_Consumer,
        concurrency=worker.slots,
        queues=list(worker.queues),
        without_mingle=True,
        without_gossip=True,
        quiet=True,
    )

    def on_signal(*_: object) -> None:
        if celery.worker.state.should_stop is None:
            # First, since the handler of a second signal may run in the middle of this one.
            celery.worker.state.should_stop = 0
            log.info("Finishing the running tasks, then stopping. Signal again to stop them.")
        else:
            worker.aborting.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    log.info("The worker has %d slots for queues: %s.", worker.slots, ", ".join(worker.queues))
    # What has been imported lives for ever, and need not be searched for garbage again and again.
    gc.freeze()
    # A full collection waits for growth by a quarter of what the last one kept, which must not count the frozen.
    gc.collect()
    consumer.start()
    if consumer.exitcode:
        raise BackbeatError("Celery's worker stopped on an error.")
