"""Airflow's helpers for aware times. A time without a zone is in the `default_timezone` setting's."""

import datetime as dt
from typing import TYPE_CHECKING, Any, overload

from backbeat.authoring.scopes import current_settings
from backbeat.rules.zones import zone, zone_name

if TYPE_CHECKING:
    from pendulum import DateTime, FixedTimezone, Timezone

utc = dt.UTC


def default_timezone() -> dt.tzinfo:
    return zone(current_settings().default_timezone)


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def utc_epoch() -> dt.datetime:
    return dt.datetime.fromtimestamp(0, utc)


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def is_localized(value: dt.datetime) -> bool:
    return not is_naive(value)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    return dt.datetime(*args, **{"tzinfo": default_timezone(), **kwargs})


@overload
def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime: ...
@overload
def make_aware(value: None, timezone: dt.tzinfo | None = None) -> None: ...
def make_aware(value: dt.datetime | None, timezone: dt.tzinfo | None = None) -> dt.datetime | None:
    """A wall-clock time that occurs twice is taken as the second."""
    if value is None:
        return None
    if is_localized(value):
        raise ValueError(f"{value} has a time zone already.")
    return value.replace(tzinfo=zone(zone_name(timezone)) if timezone else default_timezone(), fold=1)


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"{value} has no time zone to remove.")
    local = value.astimezone(timezone or default_timezone())
    return dt.datetime.combine(local.date(), local.time())


@overload
def coerce_datetime(v: dt.datetime, tz: dt.tzinfo | None = None) -> "DateTime": ...
@overload
def coerce_datetime(v: None, tz: dt.tzinfo | None = None) -> None: ...
def coerce_datetime(v: dt.datetime | None, tz: dt.tzinfo | None = None) -> "DateTime | None":
    import pendulum

    return None if v is None else pendulum.instance(make_aware(v, tz) if is_naive(v) else v)


@overload
def convert_to_utc(value: dt.datetime) -> "DateTime": ...
@overload
def convert_to_utc(value: None) -> None: ...
def convert_to_utc(value: dt.datetime | None) -> "DateTime | None":
    return None if value is None else coerce_datetime(value).in_timezone("UTC")


def parse(string: str, timezone: Any = None, *, strict: bool = False) -> "DateTime":
    import pendulum

    parsed = pendulum.parse(string, tz=timezone or parse_timezone(), strict=strict)
    if not isinstance(parsed, pendulum.DateTime):
        raise ValueError(f"{string!r} is not a date.")
    return parsed


def as_moment(value: dt.datetime | str) -> "DateTime":
    """For an argument that is a time, or a template that has rendered one."""
    return parse(value) if isinstance(value, str) else coerce_datetime(value)


def parse_timezone(name: str | int | None = None) -> "Timezone | FixedTimezone":
    """pendulum's zone for a name, or for an offset in seconds; by default the `default_timezone` setting's."""
    import pendulum

    if isinstance(name, int):
        return pendulum.timezone(name)
    tz = zone(name) if name else default_timezone()
    fixed = None if tz is utc else tz.utcoffset(None)
    return pendulum.timezone(int(fixed.total_seconds()) if fixed and isinstance(tz, dt.timezone) else zone_name(tz))


def local_timezone() -> "Timezone | FixedTimezone":
    from pendulum.tz.local_timezone import get_local_timezone

    return get_local_timezone()


def from_timestamp(timestamp: float, tz: Any = "UTC") -> "DateTime":
    import pendulum

    return pendulum.from_timestamp(timestamp, tz)
