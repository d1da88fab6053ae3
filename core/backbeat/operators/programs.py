"""Running another program, with its output in the task's log."""

import codecs
import functools
import subprocess
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from tempfile import TemporaryDirectory
from typing import NamedTuple

from backbeat.authoring.hook import BaseHook

_READ_BYTES = 65_536


class SubprocessResult(NamedTuple):
    exit_code: int
    output: str
    """The last line, of standard output and standard error together."""


class SubprocessHook(BaseHook):
    sub_process: subprocess.Popen[bytes] | None = None

    def run_command(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        output_encoding: str = "utf-8",
        cwd: str | Path | None = None,
    ) -> SubprocessResult:
        """The output goes to the log as it comes. Without `cwd`, the program starts in a new, empty folder."""
        with nullcontext(cwd) if cwd else TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            self.sub_process = process = subprocess.Popen(
                command, bufsize=0, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, cwd=folder, env=env
            )
            assert process.stdout is not None
            chunks = iter(functools.partial(process.stdout.read, _READ_BYTES), b"")
            last_line = _echo(codecs.iterdecode(chunks, output_encoding, "backslashreplace"))
            return SubprocessResult(process.wait(), last_line.rstrip())

    def send_sigterm(self) -> None:
        """What the program started goes with the task's process group."""
        if self.sub_process is not None:
            self.sub_process.terminate()


def exit_codes(given: int | Container[int] | None) -> Container[int]:
    """`skip_on_exit_code` may be one code, several or none."""
    return [given] if isinstance(given, int) else given or []


def _echo(texts: Iterable[str]) -> str:
    """Write them all to the log, and give the last line."""
    last_line = ["\n"]
    for text in texts:
        sys.stdout.write(text)
        start = text.rfind("\n", 0, -1) + 1
        if start or last_line[-1].endswith("\n"):
            last_line.clear()
        last_line.append(text[start:])
    if not last_line[-1].endswith("\n"):
        sys.stdout.write("\n")
    return "".join(last_line)
