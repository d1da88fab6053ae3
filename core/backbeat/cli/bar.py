"""A progress bar for a terminal. Elsewhere it shows nothing."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[..., None]]:
    """Gives the function that moves it on, by one step or by the number given."""
    from rich import console, progress

    columns = (label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    line = bar.add_task(label, total=total)
    with bar if sys.stderr.isatty() else contextlib.nullcontext():
        yield lambda steps=1: bar.advance(line, steps)
