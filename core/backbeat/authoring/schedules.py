"""Airflow's built-in timetables, and the one that a DAG's `schedule` stands for. `rules.timetables` has their dates."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, TypeAlias

from backbeat.authoring import timezone as times
from backbeat.authoring.assets import AssetAll, BaseAsset
from backbeat.authoring.dialects import Dialect
from backbeat.authoring.moments import in_utc
from backbeat.authoring.timetables import DagRunInfo, DataInterval, TimeRestriction, Timetable, as_data_interval
from backbeat.errors import InvalidInputError
from backbeat.rules import schedule as rules
from backbeat.rules import timetables
from backbeat.rules.cron import Cron, check_cron, expand_preset
from backbeat.rules.ticks import Every, Ticks
from backbeat.rules.zones import zone, zone_name

if TYPE_CHECKING:
    from dateutil.relativedelta import relativedelta
    from pendulum import DateTime

Span: TypeAlias = "timedelta | relativedelta"
Assets: TypeAlias = BaseAsset | Collection[BaseAsset]


class _BuiltIn(Timetable):
    def _schedule(self) -> rules.Schedule:
        raise NotImplementedError

    def _rule(self) -> rules.Timetable:
        return timetables.timetable(self._schedule())

    @property
    def summary(self) -> str:
        return timetables.summary(self._schedule())

    def describe(self) -> tuple[rules.Schedule, rules.AssetCondition | None]:
        custom = super().describe()
        return (self._schedule(), None) if type(self).__module__ == __name__ else custom

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last = rules.Interval(*map(in_utc, last_automated_data_interval)) if last_automated_data_interval else None
        earliest, latest, catchup = restriction
        bounds = rules.Bounds(earliest and in_utc(earliest), latest and in_utc(latest), catchup)
        run = self._rule().next_run(last, bounds, times.utcnow())
        return DagRunInfo(times.convert_to_utc(run.run_after), as_data_interval(run.interval)) if run else None

    def infer_manual_data_interval(self, *, run_after: "DateTime") -> DataInterval:
        return as_data_interval(self._rule().manual_interval(in_utc(run_after)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.summary!r})"


class NullTimetable(_BuiltIn):
    periodic = can_be_scheduled = False

    def _schedule(self) -> rules.Schedule:
        return rules.Never()


class OnceTimetable(_BuiltIn):
    periodic = False

    def _schedule(self) -> rules.Schedule:
        return rules.Once()


class ContinuousTimetable(_BuiltIn):
    periodic = False
    active_runs_limit = 1

    def _schedule(self) -> rules.Schedule:
        return rules.Continuous()


class EventsTimetable(_BuiltIn):
    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        self.event_dates = sorted(map(times.coerce_datetime, event_dates))
        self.restrict_to_events = restrict_to_events
        self.description = description or ""

    def _schedule(self) -> rules.Schedule:
        return rules.Events(tuple(map(in_utc, self.event_dates)), self.restrict_to_events)


class _Stepping:
    """The four steps that subclasses written for Airflow call and override, private as their names look."""

    def _ticks(self) -> Ticks:
        raise NotImplementedError

    def _get_next(self, current: datetime) -> "DateTime":
        return times.convert_to_utc(self._ticks().after(in_utc(current)))

    def _get_prev(self, current: datetime) -> "DateTime":
        return times.convert_to_utc(self._ticks().before(in_utc(current)))

    def _align_to_next(self, current: datetime) -> "DateTime":
        return times.convert_to_utc(self._ticks().at_or_after(in_utc(current)))

    def _align_to_prev(self, current: datetime) -> "DateTime":
        return times.convert_to_utc(self._ticks().at_or_before(in_utc(current)))


@dataclass(frozen=True)
class _Steps:
    """A timetable's steps, overridden or not, as the ticks that the rules take."""

    of: _Stepping

    def after(self, moment: datetime) -> datetime:
        return in_utc(self.of._get_next(times.convert_to_utc(moment)))

    def before(self, moment: datetime) -> datetime:
        return in_utc(self.of._get_prev(times.convert_to_utc(moment)))

    def at_or_after(self, moment: datetime) -> datetime:
        return in_utc(self.of._align_to_next(times.convert_to_utc(moment)))

    def at_or_before(self, moment: datetime) -> datetime:
        return in_utc(self.of._align_to_prev(times.convert_to_utc(moment)))

    def latest_end(self, now: datetime) -> datetime:
        return self.at_or_before(self.of._ticks().latest_end(now))


class CronMixin(_Stepping):
    def __init__(self, cron: str, timezone: str | tzinfo) -> None:
        self._expression = expand_preset(cron)
        self._zone_name = _name_of(timezone)

    @property
    def _timezone(self) -> tzinfo:
        return times.parse_timezone(self._zone_name)

    def _ticks(self) -> Ticks:
        return Cron(self._expression, zone(self._zone_name))

    def validate(self) -> None:
        check_cron(self._expression)


class DeltaMixin(_Stepping):
    def __init__(self, delta: Span) -> None:
        self._delta = delta

    def _ticks(self) -> Ticks:
        return Every(_as_delta(self._delta))

    def validate(self) -> None:
        if self._ticks().after(now := times.utcnow()) <= now:
            raise InvalidInputError(f"The time between runs must be more than zero, not {self._delta}.")


class CronDataIntervalTimetable(CronMixin, _BuiltIn):
    def _schedule(self) -> rules.Schedule:
        return rules.CronInterval(self._expression, self._zone_name)

    def _rule(self) -> rules.Timetable:
        return timetables.BetweenTicks(_Steps(self))


class DeltaDataIntervalTimetable(DeltaMixin, _BuiltIn):
    def _schedule(self) -> rules.Schedule:
        return rules.DeltaInterval(_as_delta(self._delta))

    def _rule(self) -> rules.Timetable:
        return timetables.BetweenTicks(_Steps(self))


class CronTriggerTimetable(CronMixin, _BuiltIn):
    def __init__(
        self,
        cron: str,
        *,
        timezone: str | tzinfo,
        interval: Span = timedelta(),
        run_immediately: bool | timedelta = False,
    ) -> None:
        super().__init__(cron, timezone)
        self._interval = interval
        self._grace = run_immediately.total_seconds() if isinstance(run_immediately, timedelta) else run_immediately

    def _schedule(self) -> rules.Schedule:
        return rules.CronTrigger((self._expression,), self._zone_name, _as_delta(self._interval), self._grace)

    def _rule(self) -> rules.Timetable:
        return timetables.AtTicks(_Steps(self), _as_delta(self._interval), self._grace)


class MultipleCronTriggerTimetable(_BuiltIn):
    def __init__(self, *crons: str, **options: Any) -> None:
        """The options are those of `CronTriggerTimetable`."""
        if not crons:
            raise InvalidInputError("MultipleCronTriggerTimetable needs at least one cron expression.")
        self._timetables = [CronTriggerTimetable(cron, **options) for cron in crons]

    def validate(self) -> None:
        for each in self._timetables:
            each.validate()

    def _schedule(self) -> rules.Schedule:
        first, expressions = self._timetables[0], tuple(each._expression for each in self._timetables)
        return rules.CronTrigger(expressions, first._zone_name, _as_delta(first._interval), first._grace)


class DeltaTriggerTimetable(DeltaMixin, _BuiltIn):
    def __init__(self, delta: Span, *, interval: Span = timedelta()) -> None:
        super().__init__(delta)
        self._interval = interval

    def _schedule(self) -> rules.Schedule:
        return rules.DeltaTrigger(_as_delta(self._delta), _as_delta(self._interval))

    def _rule(self) -> rules.Timetable:
        return timetables.AtTicks(_Steps(self), _as_delta(self._interval))


class AssetOrTimeSchedule(Timetable):
    """Runs by `timetable`, and also whenever the assets are updated. `datasets` is Airflow 2's name for `assets`."""

    def __init__(self, *, timetable: Timetable, assets: Assets = (), datasets: Assets = ()) -> None:
        given = assets or datasets
        if not given or isinstance(timetable, AssetOrTimeSchedule):
            raise InvalidInputError("A schedule on assets or time takes some assets, and a timetable that has none.")
        self.timetable = timetable
        self.asset_condition = given if isinstance(given, BaseAsset) else AssetAll(*given)
        self.periodic = timetable.periodic
        self.can_be_scheduled = timetable.can_be_scheduled
        self.active_runs_limit = timetable.active_runs_limit

    @property
    def summary(self) -> str:
        return f"Asset or {self.timetable.summary}" if self.can_be_scheduled else "Asset"

    def describe(self) -> tuple[rules.Schedule, rules.AssetCondition | None]:
        schedule, _ = self.timetable.describe() if type(self).__module__ == __name__ else super().describe()
        condition = self.asset_condition.condition()
        return schedule, rules.AssetCondition(True, (condition,)) if isinstance(condition, str) else condition

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        return self.timetable.next_dagrun_info(
            last_automated_data_interval=last_automated_data_interval, restriction=restriction
        )

    def infer_manual_data_interval(self, *, run_after: "DateTime") -> DataInterval:
        return self.timetable.infer_manual_data_interval(run_after=run_after)


class AssetTriggeredTimetable(AssetOrTimeSchedule):
    def __init__(self, assets: Assets) -> None:
        super().__init__(timetable=NullTimetable(), assets=assets)


def timetable_for(schedule: Any, timezone: str | tzinfo, dialect: Dialect) -> Timetable:
    """Cheap, because every task evaluates its DAG. A cron expression is checked later, by `describe`."""
    match schedule:
        case Timetable():
            return schedule
        case None | []:
            return NullTimetable()
        case str() if schedule.strip().lower() == "@once":
            return OnceTimetable()
        case str() if schedule.strip().lower() == "@continuous":
            return ContinuousTimetable()
        case str():
            cron = CronDataIntervalTimetable if dialect.create_cron_data_intervals else CronTriggerTimetable
            return cron(schedule, timezone=timezone)
        case BaseAsset() | list() | tuple() | set():
            return AssetTriggeredTimetable(schedule)
        case _ if isinstance(schedule, timedelta) or hasattr(schedule, "leapdays"):
            delta = DeltaDataIntervalTimetable if dialect.create_delta_data_intervals else DeltaTriggerTimetable
            return delta(schedule)
    raise InvalidInputError(
        f"{schedule!r} is not a schedule. Give a cron expression, a timedelta, a timetable, assets or None."
    )


def _name_of(timezone: str | tzinfo) -> str:
    if isinstance(timezone, tzinfo):
        return zone_name(timezone)
    zone(timezone)
    return timezone


def _as_delta(span: Span) -> rules.Delta:
    if isinstance(span, timedelta):
        return rules.Delta(seconds=span.total_seconds())
    fixed = (span.year, span.month, span.day, span.weekday, span.hour, span.minute, span.second, span.microsecond)
    if span.leapdays or any(part is not None for part in fixed):
        raise InvalidInputError(f"{span} fixes a part of the date, which a schedule cannot. Use a cron expression.")
    clock = timedelta(hours=span.hours, minutes=span.minutes, seconds=span.seconds, microseconds=span.microseconds)
    return rules.Delta(clock.total_seconds(), span.days, 12 * span.years + span.months)
