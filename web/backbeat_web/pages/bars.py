"""Runs as bars whose heights are their durations."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from backbeat.rules.states import RunState
from backbeat.store.overview import RunSummary

_DAY = 24 * 60 * 60
_ROUND_SECONDS = (
    *(milliseconds / 1000 for milliseconds in (1, 2, 5, 10, 20, 30, 50, 100, 150, 200, 300, 500)),
    *(unit * count for unit in (1, 60) for count in (1, 1.5, 2, 3, 5, 10, 15, 20, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 6, 12)),
)

Timing = tuple[RunSummary, str, datetime | None, datetime | None]
"""A run, and the state, start and end of the run or of a task in it."""


class Bar(NamedTuple):
    run: RunSummary
    state: str
    seconds: float
    percent: float
    """Of the longest."""


def axis_end(seconds: float) -> float:
    """The shortest axis that holds this duration and whose quarters are round numbers."""
    return 4 * next((step for step in _ROUND_SECONDS if 4 * step >= seconds), math.ceil(seconds / 4 / _DAY) * _DAY)


def bars(timings: list[Timing]) -> list[Bar]:
    now = datetime.now(UTC)
    lengths = [max(((end or now) - start).total_seconds(), 0) if start else 0 for _, _, start, end in timings]
    longest = max(lengths, default=0) or 1
    return [
        Bar(run, state, seconds, round(100 * seconds / longest, 1))
        for (run, state, _, _), seconds in zip(timings, lengths, strict=True)
    ]


def run_bars(runs: Iterable[RunSummary]) -> list[Bar]:
    """A run that was cleared and is queued again still has its old start."""
    return bars(
        [(run, run.state, None if run.state is RunState.QUEUED else run.start_date, run.end_date) for run in runs]
    )
