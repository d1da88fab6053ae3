"""The interface of a timetable, as users implement it. `schedules` has the built-in ones."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from backbeat.authoring.arguments import unsupported
from backbeat.authoring.moments import in_utc
from backbeat.authoring.timezone import convert_to_utc
from backbeat.errors import InvalidInputError
from backbeat.rules import schedule as rules

if TYPE_CHECKING:
    from pendulum import DateTime


class DataInterval(NamedTuple):
    start: "DateTime"
    end: "DateTime"

    @classmethod
    def exact(cls, at: "DateTime") -> "DataInterval":
        return cls(at, at)


class TimeRestriction(NamedTuple):
    """Inclusive limits on a run's logical date."""

    earliest: "DateTime | None"
    latest: "DateTime | None"
    catchup: bool


class DagRunInfo(NamedTuple):
    run_after: "DateTime"
    data_interval: DataInterval

    @classmethod
    def exact(cls, at: "DateTime") -> "DagRunInfo":
        return cls(at, DataInterval.exact(at))

    @classmethod
    def interval(cls, start: "DateTime", end: "DateTime") -> "DagRunInfo":
        return cls(end, DataInterval(start, end))

    @property
    def logical_date(self) -> "DateTime":
        return self.data_interval.start


class Timetable:
    """Subclass it and define `next_dagrun_info` and `infer_manual_data_interval`."""

    description: str = ""
    periodic: bool = True
    can_be_scheduled: bool = True
    active_runs_limit: int | None = None

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        """The run that follows the last scheduled one; None if there is none."""
        raise NotImplementedError(f"{type(self).__name__} does not define next_dagrun_info().")

    def infer_manual_data_interval(self, *, run_after: "DateTime") -> DataInterval:
        """The data interval of a run that someone triggers."""
        raise NotImplementedError(f"{type(self).__name__} does not define infer_manual_data_interval().")

    @property
    def summary(self) -> str:
        return type(self).__name__

    def validate(self) -> None:
        """Raise if the timetable cannot work. The parser calls this."""

    def serialize(self) -> dict[str, Any]:
        """Subclasses written for Airflow extend this. Backbeat uses the DAG file's own object, so never calls it."""
        return {}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls()

    def describe(self) -> tuple[rules.Schedule, rules.AssetCondition | None]:
        """Validate it, and give it as plain data."""
        if hasattr(self, "generate_run_id"):
            remedy = "remove the method, and runs are named by their type and date"
            raise unsupported(f"{type(self).__name__}.generate_run_id", remedy)
        self.validate()
        return rules.Custom(self.summary), None


def as_rule(timetable: Timetable) -> rules.Timetable:
    return _AsRule(timetable)


def as_data_interval(interval: rules.Interval) -> DataInterval:
    return DataInterval(convert_to_utc(interval.start), convert_to_utc(interval.end))


@dataclass(frozen=True)
class _AsRule:
    timetable: Timetable

    def next_run(self, last: rules.Interval | None, bounds: rules.Bounds, now: datetime) -> rules.RunInfo | None:
        """`now` goes unused: Airflow's interface has a timetable read the clock itself."""
        info = self.timetable.next_dagrun_info(
            last_automated_data_interval=as_data_interval(last) if last else None,
            restriction=TimeRestriction(convert_to_utc(bounds.earliest), convert_to_utc(bounds.latest), bounds.catchup),
        )
        if info is None:
            return None
        interval = info.data_interval or DataInterval.exact(info.run_after)
        return rules.RunInfo(self._interval(interval), self._plain(info.run_after))

    def manual_interval(self, triggered_at: datetime) -> rules.Interval:
        return self._interval(self.timetable.infer_manual_data_interval(run_after=convert_to_utc(triggered_at)))

    def _interval(self, interval: DataInterval) -> rules.Interval:
        return rules.Interval(self._plain(interval.start), self._plain(interval.end))

    def _plain(self, moment: datetime) -> datetime:
        if not isinstance(moment, datetime) or moment.utcoffset() is None:
            raise InvalidInputError(f"The timetable {self.timetable.summary} gave {moment!r}, not a time with a zone.")
        return in_utc(moment)
