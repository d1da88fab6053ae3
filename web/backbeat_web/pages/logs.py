"""Reading a log of any size a piece at a time: a window on it, a search through it, or all of it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from markupsafe import Markup, escape

from backbeat_web.pages.formats import ISO_TIME

WINDOW_BYTES = 64 * 1024
PIECE_BYTES = 2 * 1024 * 1024
LINE_BYTES = 4096
"""How far the end of a line is looked for. A longer line may be cut between two windows."""
MAX_MATCHES = 200

Read = Callable[[int, int], tuple[bytes, int]]
"""From a start and a limit to the bytes and the offset after them, as `Run.read_log` does."""

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ENTRY = re.compile(rf"^\[({ISO_TIME})\]( (?:\{{[^}}\n]*\}} )?(DEBUG|INFO|WARNING|ERROR|CRITICAL) - .*)", re.MULTILINE)


class Window(NamedTuple):
    start: int
    end: int
    size: int
    text: str


class Match(NamedTuple):
    offset: int
    """Of the start of its line."""
    line: str


def window(read: Read, until: int | None) -> Window:
    """Whole lines up to about `until`, or to the end. The window until this one's `start` comes just before it."""
    size = read(-1, 1)[1]
    end = size if until is None else _line_start(read, min(until, size))
    # In steps, so that the first line of a growing log does not change with each write.
    step = WINDOW_BYTES // 4
    start = min(_line_start(read, max(end - WINDOW_BYTES, 0) // step * step), end)
    return Window(start, end, size, read(start, end - start)[0].decode(errors="replace"))


def pieces(read: Read) -> Iterator[bytes]:
    """The log as it is now."""
    for start in range(0, read(-1, 1)[1], PIECE_BYTES):
        yield read(start, PIECE_BYTES)[0]


def search(read: Read, text: str) -> Iterator[Match]:
    """The lines that have `text`. ASCII letters match in either case."""
    wanted = text.encode().lower()
    start, size = 0, read(-1, 1)[1]
    while start < size:
        end = _line_start(read, min(start + PIECE_BYTES, size))
        piece = read(start, end - start + len(wanted) - 1)[0]
        lowered, position = piece.lower(), 0
        while (found := lowered.find(wanted, position)) >= 0:
            first = max(piece.rfind(b"\n", 0, found) + 1, found - LINE_BYTES // 2)
            position = piece.find(b"\n", found) + 1 or len(piece)
            yield Match(start + first, piece[first:position][:LINE_BYTES].decode(errors="replace").rstrip("\n"))
        start = end


def as_html(text: str, mark: str = "") -> Markup:
    """Escaped, with each entry's level and time picked out, and `mark` wherever it occurs."""
    plain = _COLOUR_CODES.sub("", text)
    parts = re.split(f"({re.escape(mark)})", plain, flags=re.IGNORECASE) if mark else [plain]
    html = "".join(f"<mark>{escape(part)}</mark>" if index % 2 else escape(part) for index, part in enumerate(parts))
    return Markup(_ENTRY.sub(r'<span class="\3"><time datetime="\1" data-style="clock">\1</time>\2</span>', html))


def _line_start(read: Read, offset: int) -> int:
    """The first at or after `offset`."""
    return offset and offset + max(read(offset - 1, LINE_BYTES)[0].find(b"\n"), 0)
