"""Dates are kept as they came, and become pendulum's only when read: most tries never need that library."""

from __future__ import annotations

from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from backbeat.authoring.timezone import convert_to_utc, make_aware, parse

if TYPE_CHECKING:
    from pendulum import DateTime


def as_datetime(value: date | str) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if isinstance(value, str):
        return parse(value)
    raise TypeError(f"A date must be a datetime, not {value!r}.")


def in_utc(moment: datetime) -> datetime:
    """As a plain datetime. One without a zone is in the default zone."""
    return datetime.fromtimestamp((moment if moment.tzinfo else make_aware(moment)).timestamp(), UTC)


def as_pendulum(moment: datetime | None) -> DateTime | None:
    return None if moment is None else _from_utc(in_utc(moment))


@lru_cache(maxsize=256)
def _from_utc(moment: datetime) -> DateTime:
    """Cached, as a context holds the same few dates under many names."""
    return convert_to_utc(moment)


class Moment:
    """An attribute that takes any date and reads as a pendulum date in UTC. `vars(owner)` has it as it was given."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> DateTime | None:
        return None if instance is None else as_pendulum(vars(instance).get(self._name))

    def __set__(self, instance: object, value: date | str | None) -> None:
        vars(instance)[self._name] = as_datetime(value) if value else None


def record_date(field: str) -> Any:
    """A property that reads a date of the object's `record`."""
    return property(lambda self: as_pendulum(getattr(self.record, field)))
