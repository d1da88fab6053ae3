"""Days of the week, numbered as `datetime.isoweekday` does."""

from collections.abc import Iterable
from enum import IntEnum

from backbeat.errors import InvalidInputError


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7

    @classmethod
    def get_weekday_number(cls, week_day_str: str) -> "WeekDay":
        try:
            return cls[week_day_str.upper()]
        except KeyError:
            raise InvalidInputError(f"{week_day_str!r} is not a day of the week, such as 'Monday'.") from None

    @classmethod
    def convert(cls, day: "str | WeekDay") -> "WeekDay":
        return cls.get_weekday_number(day) if isinstance(day, str) else cls(day)

    @classmethod
    def validate_week_day(cls, week_day: "WeekDays") -> set["WeekDay"]:
        return {cls.convert(day) for day in ([week_day] if isinstance(week_day, str | int) else week_day)}


WeekDays = str | WeekDay | Iterable[str | WeekDay]
