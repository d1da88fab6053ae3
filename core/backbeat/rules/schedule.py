"""When a DAG runs, as plain data. `rules.timetables` turns it into dates."""

from datetime import datetime
from typing import Protocol

from msgspec import Struct


class Interval(Struct, frozen=True):
    start: datetime
    end: datetime


class RunInfo(Struct, frozen=True):
    """A run that a timetable asks for. Its logical date is its interval's start."""

    interval: Interval
    run_after: datetime


class Bounds(Struct, frozen=True):
    """Inclusive limits on a run's logical date."""

    earliest: datetime | None
    latest: datetime | None
    catchup: bool


class Timetable(Protocol):
    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        """The run that follows the last scheduled one, due or not; None if the schedule has ended."""

    def manual_interval(self, triggered_at: datetime) -> Interval:
        """The data interval of a run that someone triggers."""


class Delta(Struct, frozen=True, omit_defaults=True):
    """A timedelta or a relativedelta."""

    seconds: float = 0
    days: int = 0
    months: int = 0


class Never(Struct, frozen=True, tag=True):
    pass


class Once(Struct, frozen=True, tag=True):
    pass


class Continuous(Struct, frozen=True, tag=True):
    pass


class CronInterval(Struct, frozen=True, tag=True):
    """A run starts when its interval ends and is dated at the interval's start."""

    expression: str
    timezone: str


class DeltaInterval(Struct, frozen=True, tag=True):
    delta: Delta


class CronTrigger(Struct, frozen=True, tag=True):
    """A run starts at each tick of any of the expressions, and covers the `interval` before it."""

    expressions: tuple[str, ...]
    timezone: str
    interval: Delta = Delta()
    run_immediately: bool | float = False


class DeltaTrigger(Struct, frozen=True, tag=True):
    delta: Delta
    interval: Delta = Delta()


class Events(Struct, frozen=True, tag=True):
    dates: tuple[datetime, ...]
    restrict_to_events: bool = False


class Custom(Struct, frozen=True, tag=True):
    """A timetable class of the user's, which only a child of the parser may evaluate."""

    summary: str


Schedule = Never | Once | Continuous | CronInterval | DeltaInterval | CronTrigger | DeltaTrigger | Events | Custom


class AssetCondition(Struct, frozen=True):
    """All or any of several asset events. A string part is `uri:URI`, `name:NAME` or `alias:NAME`."""

    needs_all: bool
    parts: "tuple[str | AssetCondition, ...]"
