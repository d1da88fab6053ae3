"""A time limit on a block of code in the main thread."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from backbeat.authoring.exceptions import AirflowTaskTimeout


@contextmanager
def timeout(seconds: float = 1, error_message: str = "Timeout") -> Iterator[None]:
    """Raises `AirflowTaskTimeout` inside the block. An enclosing limit keeps counting."""

    def expire(*_: object) -> NoReturn:
        raise AirflowTaskTimeout(error_message)

    if seconds <= 0:
        expire()
    enclosing, _ = signal.getitimer(signal.ITIMER_REAL)
    if 0 < enclosing <= seconds:
        yield
        return
    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        if enclosing:
            signal.setitimer(signal.ITIMER_REAL, enclosing - (seconds - left))
