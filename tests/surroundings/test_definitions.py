"""What needs no running service: timetable classes, assets, connection forms, `conf` and helpers."""

import json
import random
from datetime import UTC, datetime, timedelta

import pendulum
import pytest
from dateutil.relativedelta import relativedelta

from backbeat.authoring import schedules, timezone
from backbeat.authoring.asset_events import OutletEvents
from backbeat.authoring.assets import Asset, AssetAlias, Dataset, Metadata
from backbeat.authoring.configuration import conf
from backbeat.authoring.connection import Connection
from backbeat.authoring.dialects import AIRFLOW2, AIRFLOW3, BACKBEAT
from backbeat.authoring.email import build_mime_message
from backbeat.authoring.exceptions import AirflowConfigException, AirflowNotFoundException
from backbeat.authoring.masking import mask_secret, redact
from backbeat.authoring.schedules import timetable_for
from backbeat.authoring.sensor import BaseSensorOperator
from backbeat.authoring.timetables import as_rule
from backbeat.authoring.variable import Variable
from backbeat.errors import InvalidInputError
from backbeat.rules import schedule as s
from backbeat.rules.timetables import runs_between, timetable
from backbeat.rules.work import AssetUpdate

JANUARY = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("schedule", "dialect", "described"),
    [
        (None, AIRFLOW2, s.Never()),
        ("@Once", AIRFLOW2, s.Once()),
        ("@continuous", AIRFLOW3, s.Continuous()),
        ("@Daily", AIRFLOW2, s.CronInterval("0 0 * * *", "Asia/Tokyo")),
        ("@daily", AIRFLOW3, s.CronTrigger(("0 0 * * *",), "Asia/Tokyo")),
        (timedelta(hours=1), BACKBEAT, s.DeltaInterval(s.Delta(3600))),
        (relativedelta(years=1, days=2), AIRFLOW3, s.DeltaTrigger(s.Delta(days=2, months=12))),
    ],
)
def test_a_schedule_means_what_it_does_in_its_dialect(schedule, dialect, described):
    assert timetable_for(schedule, pendulum.timezone("Asia/Tokyo"), dialect).describe() == (described, None)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("every day", "not a cron expression"),
        (timedelta(0), "more than zero"),
        (relativedelta(months=1, day=31), "Use a cron expression"),
        (3600, "not a schedule"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(schedule, message):
    with pytest.raises(InvalidInputError, match=message):
        timetable_for(schedule, "UTC", AIRFLOW2).describe()


@pytest.mark.parametrize(
    "built_in",
    [
        schedules.CronDataIntervalTimetable("0 6 * * 1-5", "Europe/Paris"),
        schedules.DeltaDataIntervalTimetable(timedelta(hours=30)),
        schedules.CronTriggerTimetable("@weekly", timezone="+05:30", interval=timedelta(days=3)),
        schedules.MultipleCronTriggerTimetable("0 1 * * 1", "0 2 * * 5", timezone="UTC"),
        schedules.DeltaTriggerTimetable(relativedelta(weeks=1)),
        schedules.EventsTimetable([pendulum.datetime(2024, 1, 9, tz="Asia/Tokyo")]),
    ],
    ids=repr,
)
def test_a_timetable_class_gives_the_same_runs_as_its_description(built_in):
    runs = list(runs_between(as_rule(built_in), *JANUARY))
    assert runs
    assert runs == list(runs_between(timetable(built_in.describe()[0]), *JANUARY))


def test_a_subclass_is_custom_and_its_overridden_step_counts():
    class SkipsTheSecond(schedules.CronDataIntervalTimetable):
        def _get_next(self, current):
            following = super()._get_next(current)
            return following.add(days=1) if following.day == 2 else following

    own = SkipsTheSecond("@daily", "UTC")

    assert own.describe() == (s.Custom("0 0 * * *"), None)
    assert [run.interval.start.day for run in runs_between(as_rule(own), *JANUARY)][:3] == [1, 3, 4]


def test_asset_expressions_become_conditions():
    schedule = (Asset("a") | Asset.ref(name="b") | AssetAlias("c")) & Dataset("S3://bucket/key/?z=1&a=2")
    either = s.AssetCondition(False, ("uri:a", "name:b", "alias:c"))
    assert timetable_for(schedule, "UTC", AIRFLOW3).describe() == (
        s.Never(),
        s.AssetCondition(True, (either, "uri:s3://bucket/key?a=2&z=1")),
    )


def test_an_asset_keeps_no_password():
    assert "hunter2" not in repr(Dataset("postgres://me:hunter2@db/shop", {"team": "data"}))


def test_outlet_events_reach_only_declared_outlets_and_merge_across_aliases():
    table, file, first, second = Asset("table", "db://t"), Asset("file"), AssetAlias("one"), AssetAlias("two")
    events = OutletEvents()
    events["db://t"].extra = {"rows": 3}
    events[Asset("undeclared")].extra["rows"] = 4
    events.record(Metadata(file, {"size": 1}, alias=first))
    events[second].add(file, {"size": 1})

    assert events.updates([table, first, second]) == (
        AssetUpdate(table.spec, {"rows": 3}),
        AssetUpdate(file.spec, {"size": 1}, ("one", "two")),
    )


@pytest.mark.parametrize(
    ("uri", "parts"),
    [
        ("postgresql://me:p%40ss@db:5432/shop", ("postgres", "db", "me", "p@ss", 5432, "shop", {})),
        ("google-cloud-platform://?project=x", ("google_cloud_platform", "", None, None, None, "", {"project": "x"})),
        ("spark://k8s://u:p@cluster:443", ("spark", "k8s://cluster", "u", "p", 443, "", {})),
        ("http://https%3A%2F%2FApi.test", ("http", "https://Api.test", None, None, None, "", {})),
        ("sqlite:////tmp/a.db", ("sqlite", "", None, None, None, "/tmp/a.db", {})),
    ],
)
def test_a_connection_uri_is_read_as_in_airflow(uri, parts):
    c = Connection("c", uri=uri)
    assert (c.conn_type, c.host, c.login, c.password, c.port, c.schema, c.extra_dejson) == parts


@pytest.mark.parametrize("seed", range(20))
def test_a_connection_survives_its_uri_and_its_json(seed):
    rng = random.Random(seed)
    login, password, schema, text = ("".join(rng.choices("aZ9 /:@?#%&=+é", k=8)) for _ in range(4))
    extra = rng.choice([{"key": text}, {"nested": {"n": 1}}])
    original = Connection("c", "my_db", None, rng.choice(["db", "https://db"]), login, password, schema, 1, extra)

    assert Connection("c", uri=original.get_uri()).to_dict() == original.to_dict()
    assert Connection.from_json(original.as_json(), "c").to_dict() == original.to_dict()


@pytest.mark.parametrize("value", ["postgres://me:hunter2/x@db", "hunter2", '{"password": "hunter2", "hots": 1}'])
def test_a_malformed_connection_is_refused_without_showing_its_password(monkeypatch, value):
    monkeypatch.setenv("AIRFLOW_CONN_BAD", value)
    with pytest.raises(InvalidInputError, match="'bad'") as refusal:
        Connection.get("bad")
    assert "hunter2" not in str(refusal.value)


def test_plain_python_finds_variables_and_connections_in_the_environment_only(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_SIZES", "[1, 2]")

    assert Variable.get("sizes", deserialize_json=True) == [1, 2]
    assert Variable.get("absent", None) is Variable.get("absent", default=None) is None
    with pytest.raises(KeyError, match="Variable absent does not exist"):
        Variable.get("absent")
    with pytest.raises(AirflowNotFoundException, match="`absent` isn't defined"):
        Connection.get("absent")


def test_only_values_under_sensitive_names_are_masked():
    mask_secret({"region": "eu-north-7", "nested": {"Api-Key": "k-123456"}, "password": "abc"})
    assert redact("eu-north-7 k-123456 abc") == "eu-north-7 *** abc"


def test_conf_reads_the_environment_before_airflow_cfg(monkeypatch, tmp_path):
    (tmp_path / "airflow.cfg").write_text('\ufeff[Team]\r\nsize = 3\r\nname = data\r\nlimits = {"a": 1}\r\n')
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW__TEAM__SIZE", "4")

    assert (conf.getint("team", "SIZE"), conf.getjson("team", "limits")) == (4, {"a": 1})
    assert conf["team"] == {"size": "4", "name": "data", "limits": json.dumps({"a": 1})}
    assert conf.getboolean("team", "absent", fallback=False) is False
    with pytest.raises(AirflowConfigException, match=r"\[team\] name must be a whole number"):
        conf.getint("team", "name")
    with pytest.raises(AirflowConfigException, match="Set AIRFLOW__TEAM__ABSENT"):
        conf.get("team", "absent")


def test_a_naive_time_is_in_the_given_zone():
    moment = timezone.coerce_datetime(datetime(2024, 11, 3, 1, 30), pendulum.timezone("America/New_York"))
    assert timezone.convert_to_utc(moment).isoformat() == "2024-11-03T06:30:00+00:00"


def test_a_subject_cannot_add_a_header():
    message, recipients = build_mime_message(
        "me@a.test", "x@a.test; y@a.test", "Hi\r\nBcc: z@b.test", "", bcc="h@a.test"
    )
    assert (message["Subject"], message["Bcc"]) == ("Hi Bcc: z@b.test", None)
    assert recipients == ["x@a.test", "y@a.test", "h@a.test"]


def test_back_off_doubles_until_max_wait_and_never_outlasts_the_timeout():
    sensor = BaseSensorOperator(task_id="s", poke_interval=10, exponential_backoff=True, max_wait=100)

    assert all(5 * 2**n <= sensor._wait_after(n + 1, left=1000) < 10 * 2**n for n in range(4))
    assert (sensor._wait_after(5000, left=1000), sensor._wait_after(5000, left=7)) == (100, 7)


@pytest.mark.parametrize("bad", [{"mode": "defer"}, {"timeout": -1}, {"poke_interval": "5"}])
def test_a_sensor_refuses_a_bad_argument_by_name(bad):
    with pytest.raises(InvalidInputError, match=next(iter(bad))):
        BaseSensorOperator(task_id="s", **bad)
