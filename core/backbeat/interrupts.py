"""Keeping the exception that a signal raises away from the moments at which it would do harm."""

import contextlib
import signal
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_AGAIN_SECONDS = 0.02


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Signals wait for the block's end.

    They are caught and not masked, so a program that the block starts neither blocks nor ignores them.
    """
    received: list[int] = []
    handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            # A handler that C code has set shows as None, and could not be put back.
            for number in (each for each in _ENDINGS if signal.getsignal(each) is not None):
                handlers[number] = signal.signal(number, lambda caught, _frame: received.append(caught))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


def interrupt_between_imports(number: int, frame: FrameType | None) -> None:
    """A handler that raises KeyboardInterrupt, which an import might swallow or turn into another error."""
    if any(each.f_globals.get("__name__") == "importlib._bootstrap" for each, _ in traceback.walk_stack(frame)):
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(number))
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)
    else:
        raise KeyboardInterrupt
