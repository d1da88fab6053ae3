"""Waiting on a condition, in place of sleeping."""

import inspect
import time

PATIENCE = 60


def until(condition, timeout=PATIENCE, interval=0.02):
    """The first true value that `condition()` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {timeout} s: {inspect.getsource(condition).strip()}")
        time.sleep(interval)
    return value
