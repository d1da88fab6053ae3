"""File locks. The kernel frees one when its holders die, so none is ever stale."""

import fcntl
import os
from pathlib import Path
from typing import Self

_open: "set[Lock]" = set()


class Lock:
    """An open lock file, not yet locked. Closing it gives up this process's hold."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("a+b", buffering=0)
        _open.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_EX)

    def share(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_SH)

    def try_take(self) -> bool:
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        _open.discard(self)
        self.file.close()


def _close_inherited() -> None:
    """A fork shares its parent's locks, and would hold them after the parent has gone."""
    for lock in list(_open):
        lock.close()


os.register_at_fork(after_in_child=_close_inherited)
