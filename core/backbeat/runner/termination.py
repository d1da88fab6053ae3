"""SIGTERM fails a try, and simply ends the processes that the try forks.

Those must not inherit a handler written in Python. It would miss a signal that comes just after the fork, or just
before a wait for a lock, and `multiprocessing` would then wait for ever for a pool that it has terminated.
"""

import _thread  # Not `threading`, whose handler would make every fork dearer.
import os
import signal
from collections.abc import Callable, Iterable
from typing import NoReturn

from backbeat.authoring.exceptions import AirflowTaskTerminated


class _Handler:
    def __init__(self, on_kill: Callable[[], object]) -> None:
        self._on_kill = on_kill

    def __call__(self, *_: object) -> NoReturn:
        self._on_kill()
        raise AirflowTaskTerminated("The task's process got SIGTERM.")


def fail_on_term(on_kill: Callable[[], object]) -> None:
    signal.signal(signal.SIGTERM, _Handler(on_kill))


def let_term_end_forks() -> None:
    """The signal is held back during each fork, until the child has dropped the handler."""
    masks_by_thread: dict[int, Iterable[int]] = {}

    def hold_back() -> None:
        masks_by_thread[_thread.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks_by_thread.pop(_thread.get_ident()))

    def drop_handler() -> None:
        if isinstance(signal.getsignal(signal.SIGTERM), _Handler):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        let_through()

    os.register_at_fork(before=hold_back, after_in_parent=let_through, after_in_child=drop_handler)
