"""The log files of programs that run in the background."""

from pathlib import Path
from typing import IO

ROTATE_BYTES = 10_000_000


def open_log(path: Path) -> IO[bytes]:
    """Open a log to append to, first setting a large one aside as NAME.old."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > ROTATE_BYTES:
        path.replace(path.with_suffix(".old"))
    return path.open("ab")


def last_line(path: Path) -> str:
    return path.read_text(errors="replace").strip().rpartition("\n")[2]
