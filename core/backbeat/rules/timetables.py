"""Turns a schedule into runs, with Airflow's dates. Times go in aware and come out in UTC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from backbeat.rules import schedule as schedules
from backbeat.rules.cron import Cron
from backbeat.rules.schedule import Bounds, Delta, Interval, RunInfo, Schedule, Timetable
from backbeat.rules.ticks import Every, Ticks
from backbeat.rules.zones import zone

# A new trigger timetable with no start date still runs a tick that it missed by this, or by a tenth of the period.
_FIRST_TICK_GRACE = timedelta(minutes=5)


def timetable(schedule: Schedule) -> Timetable:
    match schedule:
        case schedules.Never():
            return _Never()
        case schedules.Once():
            return _Once()
        case schedules.Continuous():
            return _Continuous()
        case schedules.CronInterval(expression, timezone):
            return BetweenTicks(Cron(expression, zone(timezone)))
        case schedules.DeltaInterval(delta):
            return BetweenTicks(Every(delta))
        case schedules.CronTrigger(expressions, timezone, interval, run_immediately):
            return _AnyOf([AtTicks(Cron(each, zone(timezone)), interval, run_immediately) for each in expressions])
        case schedules.DeltaTrigger(delta, interval):
            return AtTicks(Every(delta), interval)
        case schedules.Events(dates, restrict_to_events):
            return _Events(sorted(date.astimezone(UTC) for date in dates), restrict_to_events)
        case schedules.Custom():
            raise TypeError(f"The timetable {schedule.summary} is user code, which only the parser may evaluate.")


def runs_between(timetable: Timetable, start: datetime, end: datetime) -> Iterator[RunInfo]:
    """The runs of a backfill, oldest first. Both ends count, and the DAG's own dates play no part."""
    bounds = Bounds(start, end, catchup=True)
    run = timetable.next_run(None, bounds, end)
    while run is not None:
        yield run
        last, run = run, timetable.next_run(run.interval, bounds, end)
        if run == last:  # A continuous or custom timetable that has stopped moving.
            return


def summary(schedule: Schedule) -> str:
    match schedule:
        case schedules.Never():
            return "None"
        case schedules.Once():
            return "@once"
        case schedules.Continuous():
            return "@continuous"
        case schedules.CronInterval():
            return schedule.expression
        case schedules.CronTrigger():
            return ", ".join(schedule.expressions)
        case schedules.DeltaInterval(delta) | schedules.DeltaTrigger(delta):
            return _spell(delta)
        case schedules.Events():
            return f"{len(schedule.dates)} events"
        case schedules.Custom():
            return schedule.summary


@dataclass(frozen=True)
class BetweenTicks:
    """Each run covers the time from one tick to the next, and starts when that is over."""

    ticks: Ticks

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        starts = [self.ticks.at_or_before(last.end)] if last else []
        if not bounds.catchup:
            starts.append(self.ticks.before(self.ticks.latest_end(now)))
        start = _latest(starts, self.ticks, bounds)
        if start is None:
            return None
        end = self.ticks.after(start)
        return RunInfo(Interval(start, end), end)

    def manual_interval(self, triggered_at: datetime) -> Interval:
        end = self.ticks.at_or_before(triggered_at)
        return Interval(self.ticks.before(end), end)


@dataclass(frozen=True)
class AtTicks:
    """Each run starts at a tick, and covers `interval` up to it."""

    ticks: Ticks
    interval: Delta
    run_immediately: bool | float = False

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        ticks = [] if bounds.catchup else [self.ticks.at_or_before(now)]
        if last:
            ticks.append(self.ticks.after(last.end))
        elif bounds.earliest is None:
            ticks.append(self._first_tick(now))
        tick = _latest(ticks, self.ticks, bounds)
        return None if tick is None else RunInfo(self.manual_interval(tick), tick)

    def manual_interval(self, triggered_at: datetime) -> Interval:
        return Interval(Every(self.interval).before(triggered_at), triggered_at.astimezone(UTC))

    def _first_tick(self, now: datetime) -> datetime:
        missed, coming = self.ticks.at_or_before(now), self.ticks.at_or_after(now)
        if self.run_immediately is True:
            return missed
        if self.run_immediately is False:
            grace = max((coming - missed) / 10, _FIRST_TICK_GRACE)
        else:
            grace = timedelta(seconds=self.run_immediately)
        return missed if now - missed <= grace else coming


@dataclass(frozen=True)
class _AnyOf:
    timetables: Sequence[AtTicks]

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        offered = (each.next_run(last, bounds, now) for each in self.timetables)
        runs = sorted((run for run in offered if run), key=lambda run: run.run_after)
        due = [run for run in runs if run.interval.start <= now]
        return due[-1] if due and not bounds.catchup else next(iter(runs), None)

    def manual_interval(self, triggered_at: datetime) -> Interval:
        return self.timetables[0].manual_interval(triggered_at)


class _Never:
    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        return None

    def manual_interval(self, triggered_at: datetime) -> Interval:
        return _instant(triggered_at)


class _Once(_Never):
    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        return None if last or bounds.earliest is None else _run_within(_instant(bounds.earliest), bounds)


class _Continuous(_Never):
    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        start = (last.end if last else bounds.earliest or now).astimezone(UTC)
        return _run_within(Interval(start, max(start, now.astimezone(UTC))), bounds)


@dataclass(frozen=True)
class _Events:
    dates: Sequence[datetime]
    restrict_to_events: bool

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        floors = [floor for floor in (bounds.earliest, None if bounds.catchup else now) if floor]
        for date in self.dates:
            if all(date >= floor for floor in floors) and (last is None or date > last.end):
                return _run_within(_instant(date), bounds)
        return None

    def manual_interval(self, triggered_at: datetime) -> Interval:
        if not (self.restrict_to_events and self.dates):
            return _instant(triggered_at)
        return _instant(max((date for date in self.dates if date <= triggered_at), default=self.dates[0]))


def _latest(candidates: list[datetime], ticks: Ticks, bounds: Bounds) -> datetime | None:
    """The latest candidate, moved up to the first tick within the bounds; None if that is past their end."""
    tick = max(candidates, default=None)
    if bounds.earliest and (tick is None or tick < bounds.earliest):
        tick = ticks.at_or_after(bounds.earliest)
    return None if tick and bounds.latest and tick > bounds.latest else tick


def _instant(moment: datetime) -> Interval:
    return Interval(moment.astimezone(UTC), moment.astimezone(UTC))


def _run_within(interval: Interval, bounds: Bounds) -> RunInfo | None:
    return None if bounds.latest and interval.end > bounds.latest else RunInfo(interval, interval.end)


def _spell(delta: Delta) -> str:
    rest = timedelta(days=delta.days, seconds=delta.seconds)
    if not delta.months:
        return str(rest)
    months = "1 month" if delta.months == 1 else f"{delta.months} months"
    return f"{months}, {rest}" if rest else months
