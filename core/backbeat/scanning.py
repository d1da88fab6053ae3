"""Which files of the DAG folder and the plugins folder are looked at, and when one has changed."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

IGNORE_FILE = ".airflowignore"

Stamp = tuple[int, int, int]
"""Changes whenever a file does."""

_Rule = Callable[[str], bool | None]
"""Whether a path is ignored; None if the rule has no say on it."""


def scan(
    folder: Path, syntax: Literal["regexp", "glob"], suffixes: tuple[str, ...] = (".py",)
) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
    """The files of these kinds that are not ignored, and all others, which those might read. Paths are relative."""
    candidates: dict[str, Stamp] = {}
    others: dict[str, Stamp] = {}
    for path, stamp, ignored in _walk(str(folder), "", [], syntax == "glob", set()):
        (candidates if path.endswith(suffixes) and not ignored else others)[path] = stamp
    return candidates, others


def may_define_dags(source: bytes) -> bool:
    """Airflow's rule for passing over helper modules and scripts, which must not be run by themselves."""
    text = source.lower().replace(b"\0", b"")  # So that a file saved as UTF-16 is refused, and not overlooked.
    return (b"airflow" in text or b"backbeat" in text) and (b"dag" in text or b"asset" in text)


def _walk(
    folder: str, prefix: str, rules: list[_Rule], glob_syntax: bool, above: set[tuple[int, int]]
) -> Iterator[tuple[str, Stamp, bool]]:
    try:
        status = os.stat(folder)  # noqa: PTH116 (this runs every second, on every file)
        entries = list(os.scandir(folder))
    except OSError:
        return
    identity = (status.st_dev, status.st_ino)
    if identity in above:  # A link to a folder that it lies in.
        return
    if any(entry.name == IGNORE_FILE for entry in entries):
        rules = [*rules, *_read_rules(Path(folder, IGNORE_FILE), prefix, glob_syntax)]

    for entry in entries:
        # Hidden names are editors' drafts, version control, and the inner copies of a mounted ConfigMap.
        if entry.name == "__pycache__" or entry.name.startswith("."):
            continue
        # Postgres and JSON take only valid text. The parser tells of a name that had to be mended.
        path = prefix + (entry.name if entry.name.isascii() else os.fsencode(entry.name).decode(errors="replace"))
        try:
            if entry.is_file():
                status = entry.stat()
                yield path, (status.st_mtime_ns, status.st_size, status.st_ino), _is_ignored(path, rules)
            elif entry.is_dir() and not _is_ignored(path + "/", rules):
                yield from _walk(entry.path, path + "/", rules, glob_syntax, above | {identity})
        except OSError:  # Deleted meanwhile, or a link to nothing.
            continue


def _is_ignored(path: str, rules: list[_Rule]) -> bool:
    """The last rule that has a say decides."""
    return next((verdict for rule in reversed(rules) if (verdict := rule(path)) is not None), False)


def _read_rules(file: Path, prefix: str, glob_syntax: bool) -> list[_Rule]:
    """In regexp syntax, a line that is no regular expression, such as `*.bak.py`, can only be meant as a glob."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return []
    lines = filter(None, (line.partition("#")[0].strip() for line in text.splitlines()))
    rules = ((None if glob_syntax else _as_regexp(line)) or _as_glob(line, prefix) for line in lines)
    return list(filter(None, rules))


def _as_regexp(line: str) -> _Rule | None:
    """As in Airflow, it is searched for in the path from the DAG folder, wherever its file lies."""
    try:
        search = re.compile(line).search
    except re.error:
        return None
    return lambda path: True if search(path) or (path.endswith("/") and search(path[:-1])) else None


def _as_glob(line: str, prefix: str) -> _Rule | None:
    import pathspec  # Not at the top: every task's process has this module.

    try:
        spec = pathspec.GitIgnoreSpec.from_lines([line])
    except ValueError:  # Git passes over a pattern that it cannot read.
        return None
    return lambda path: spec.check_file(path.removeprefix(prefix)).include
