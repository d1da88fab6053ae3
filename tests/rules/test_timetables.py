import json
import random
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path

import pendulum
import pytest
from dateutil import tz

from backbeat.errors import InvalidInputError
from backbeat.rules import schedule as s
from backbeat.rules.cron import Cron, check_cron
from backbeat.rules.timetables import runs_between, summary, timetable
from backbeat.rules.zones import zone, zone_name

HERE = Path(__file__).parent
NOW = datetime(2024, 6, 10, 15, tzinfo=UTC)
ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"]


def rows(path, kind=None):
    return [row for line in path.read_text().splitlines() if (row := json.loads(line)).get("kind") == kind]


def recorded(kind):
    cases = rows(HERE.parent / "conformance/schedules.jsonl", kind)
    return pytest.mark.parametrize("row", cases, ids=lambda row: f"{row['schedule']} {row['timezone']}")


def at(text):
    return text and datetime.fromisoformat(text)


def timetable_of(row):
    match row["schedule"]:
        case None:
            return timetable(s.Never())
        case "@once":
            return timetable(s.Once())
        case str(expression):
            return timetable(s.CronInterval(expression, row["timezone"]))
        case seconds:
            return timetable(s.DeltaInterval(s.Delta(seconds)))


def scheduled(table, bounds, count, now=NOW):
    runs = []
    while len(runs) < count and (run := table.next_run(runs[-1].interval if runs else None, bounds, now)):
        runs.append(run)
    return runs


def as_recorded(run):
    return {
        "data_interval_start": run.interval.start.isoformat(),
        "data_interval_end": run.interval.end.isoformat(),
        "run_after": run.run_after.isoformat(),
    }


@recorded("runs")
def test_catching_up_gives_airflows_runs(row):
    bounds = s.Bounds(at(row["start_date"]), at(row["end_date"]), catchup=True)
    assert [as_recorded(run) for run in scheduled(timetable_of(row), bounds, row["n"])] == row["runs"]


@recorded("catchup_false")
def test_without_catch_up_the_first_run_is_airflows(row):
    bounds = s.Bounds(at(row["start_date"]), at(row["end_date"]), catchup=False)
    assert [as_recorded(run) for run in scheduled(timetable_of(row), bounds, 1, at(row["now"]))] == row["runs"]


@recorded("manual")
def test_a_manual_run_gets_airflows_interval(row):
    interval = timetable_of(row).manual_interval(at(row["triggered_at"]))
    assert interval == s.Interval(at(row["data_interval_start"]), at(row["data_interval_end"]))


@recorded("backfill")
def test_a_backfill_gets_airflows_dates(row):
    runs = runs_between(timetable_of(row), at(row["from"]), at(row["to"]))
    assert [run.interval.start.isoformat() for run in runs] == row["logical_dates"]


@pytest.mark.parametrize("row", rows(HERE / "trigger_timetables.jsonl"), ids=lambda row: str(row["schedule"]))
def test_trigger_timetables_give_the_runs_recorded_from_airflow_3(row):
    interval = s.Delta(row["interval"])
    if isinstance(row["schedule"], list):
        schedule = s.CronTrigger(tuple(row["schedule"]), row["timezone"], interval, row["run_immediately"])
    else:
        schedule = s.DeltaTrigger(s.Delta(row["schedule"]), interval)
    runs = scheduled(timetable(schedule), s.Bounds(at(row["start_date"]), None, row["catchup"]), 4, at(row["now"]))
    assert [[run.interval.start.isoformat(), run.run_after.isoformat()] for run in runs] == row["intervals"]


def near_a_clock_change(rng, timezone):
    days = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(366)]
    changes = [a for a, b in pairwise(days) if a.astimezone(timezone).utcoffset() != b.astimezone(timezone).utcoffset()]
    return rng.choice(changes or days) + timedelta(minutes=rng.randrange(-600, 1440))


@pytest.mark.parametrize("seed", range(60))
def test_intervals_touch_and_move_forward_across_clock_changes(seed):
    rng = random.Random(seed)
    name = rng.choice(ZONES)
    minute, hour = rng.choice(["0", "30", "15,45", "*/20"]), rng.choice(["*", "0", "1", "2", "1-3", "*/2", "23"])
    table = timetable(s.CronInterval(f"{minute} {hour} * * {rng.choice(['*', '0', '1-5'])}", name))
    start = near_a_clock_change(rng, zone(name))

    intervals = [run.interval for run in scheduled(table, s.Bounds(start, None, catchup=True), 40)]

    assert intervals[0].start >= start
    assert all(a.start < a.end == b.start for a, b in pairwise(intervals))
    for minutes in range(0, 1440, 50):
        moment = start + timedelta(minutes=minutes)
        manual = table.manual_interval(moment)
        assert manual.start < manual.end <= moment


@pytest.mark.parametrize("seed", range(30))
def test_an_hourly_expression_fires_exactly_when_the_wall_clock_matches(seed):
    rng = random.Random(seed)
    timezone, weekday = zone(rng.choice(ZONES)), rng.choice([1, 6, 7])
    start = near_a_clock_change(rng, timezone).replace(minute=0) - timedelta(days=3)
    quarters = ((start + timedelta(minutes=15 * n)).astimezone(timezone) for n in range(96 * 15))
    expected = [wall.astimezone(UTC) for wall in quarters if wall.minute == 0 and wall.isoweekday() == weekday]
    cron = Cron(f"0 * * * {weekday}", timezone)

    assert [cron.after(tick) for tick in expected[:-1]] == expected[1:]
    assert [cron.before(tick) for tick in expected[1:]] == expected[:-1]


def test_months_follow_the_calendar():
    runs = runs_between(timetable(s.DeltaInterval(s.Delta(months=1))), at("2024-01-15T00:00Z"), at("2024-03-15T00:00Z"))
    assert [run.run_after for run in runs] == [at(f"2024-0{month}-15T00:00Z") for month in (2, 3, 4)]


def test_events_run_in_order_and_a_manual_run_can_be_tied_to_the_last_one():
    first, second, third = (at(f"2024-0{month}-01T00:00Z") for month in (1, 5, 9))
    table = timetable(s.Events((third, first, second), restrict_to_events=True))

    assert [run.run_after for run in scheduled(table, s.Bounds(None, second, catchup=True), 5)] == [first, second]
    assert [run.run_after for run in scheduled(table, s.Bounds(first, None, catchup=False), 5)] == [third]
    assert table.manual_interval(NOW) == s.Interval(second, second)


def test_a_continuous_run_covers_the_time_since_the_last():
    last = s.Interval(NOW - timedelta(hours=2), NOW - timedelta(hours=1))
    run = timetable(s.Continuous()).next_run(last, s.Bounds(last.start, None, catchup=False), NOW)
    assert run == s.RunInfo(s.Interval(last.end, NOW), NOW)


def test_a_backfill_of_a_timetable_that_stands_still_ends():
    assert len(list(islice(runs_between(timetable(s.Continuous()), NOW, NOW), 10))) == 1


def test_presets_are_accepted_in_any_case():
    assert check_cron("@Daily") == "0 0 * * *"


@pytest.mark.parametrize("expression", ["", "daily", "@fortnightly", "61 * * * *", "* * * *", "*/0 * * * *"])
def test_a_malformed_cron_expression_is_refused_by_name(expression):
    with pytest.raises(InvalidInputError, match="is not a cron expression"):
        check_cron(expression)


def test_a_cron_expression_that_never_fires_is_refused():
    with pytest.raises(InvalidInputError, match="matches no date"):
        check_cron("0 0 30 2 *")


@pytest.mark.parametrize("name", ["Mars/Olympus", "", "../etc", "Europe", "+25:00"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InvalidInputError, match="is not a time zone"):
        zone(name)


def test_zones_of_other_libraries_keep_their_names():
    zones = [pendulum.timezone("Asia/Tokyo"), tz.gettz("Asia/Tokyo"), pendulum.timezone(-12600), tz.UTC, pendulum.UTC]
    assert [zone_name(each) for each in zones] == ["Asia/Tokyo", "Asia/Tokyo", "-03:30", "UTC", "UTC"]


def test_summaries_read_as_in_airflow():
    schedules = [s.Never(), s.Once(), s.CronInterval("@daily", "UTC"), s.DeltaInterval(s.Delta(86400))]
    assert [summary(each) for each in schedules] == ["None", "@once", "@daily", "1 day, 0:00:00"]
