"""Keeping a service going through outages and errors."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from backbeat.errors import BackbeatError, UnavailableError
from backbeat.installation.vitals import vitals

log = logging.getLogger("backbeat")

RETRY_SECONDS = 0.5

Result = TypeVar("Result")


class Outage:
    """Logs one line when a store stops answering, and one when it is back. Threads may share it."""

    def __init__(self) -> None:
        self._met_by: set[int] = set()

    @contextlib.contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            vitals.note_outage()
            if not self._met_by:
                log.warning("%s. Still trying.", str(error).rstrip("."))
            self._met_by.add(threading.get_ident())
        else:
            # Another thread's success shows nothing: it may have had no need of the store, or have begun long ago.
            if threading.get_ident() in self._met_by:
                self._met_by.clear()
                log.info("The connection is back.")

    def outlast(self, operation: Callable[[], Result], give_up: threading.Event | None = None) -> Result:
        """Repeat `operation` until the stores answer it."""
        give_up = give_up or threading.Event()
        while True:
            with self.tolerated():
                return operation()
            if give_up.wait(RETRY_SECONDS):
                raise UnavailableError("The service was stopped while it waited for the database.")


def start_thread(
    target: Callable[[], object], stop: threading.Event, interval: float, outage: Outage
) -> threading.Thread:
    """Call `target` every `interval` seconds until `stop`, whatever it raises."""

    def call() -> None:
        try:
            target()
        except Exception:
            # A service that stops waits for few of its threads, and closes what the others are using.
            if not stop.is_set():
                raise

    def repeat() -> None:
        while not stop.is_set():
            vitals.pulse()
            pause = max(interval, RETRY_SECONDS)
            with outage.tolerated(), surviving(target.__qualname__):
                call()
                pause = interval
            vitals.pulse(pause)
            stop.wait(pause)
        vitals.retire()

    thread = threading.Thread(target=repeat, name=target.__qualname__, daemon=True)
    thread.start()
    return thread


@contextlib.contextmanager
def surviving(what: str) -> Iterator[None]:
    """Trouble with one thing must not stop a service. An outage is passed on to whoever tolerates it."""
    try:
        yield
    except UnavailableError:
        raise
    except BackbeatError as error:
        log.error("%s: %s", what, error)
    except Exception:
        log.exception("%s failed", what)
