"""Dates as people type them."""

import re
from datetime import UTC, datetime

from backbeat.errors import InvalidInputError
from backbeat.rules import zones

_YEAR_FIRST = re.compile(r"(\d{4})([-/])(\d{1,2})\2(\d{1,2})(?:[T ]+(\d{1,2}(?!\d)|\d{4,6})(.*))?", re.IGNORECASE)
_COMPACT = re.compile(r"\d{8}(?:[T ].+)?")
_YEAR_LAST = re.compile(r"\d{1,2}([-/.])\d{1,2}\1\d{2,4}\b.*")


def parse_date(text: str, zone: str = "UTC") -> datetime:
    """The moment that `text` names, in UTC. Text without an offset is read in `zone`."""
    try:
        moment = datetime.fromisoformat(_as_iso(text.strip()))
        return moment.replace(tzinfo=moment.tzinfo or zones.zone(zone)).astimezone(UTC)
    except InvalidInputError:
        raise
    except (ValueError, OverflowError):
        raise InvalidInputError(f"{text!r} is not a date. Write it as 2024-01-05 or 2024-01-05T06:30:00.") from None


def _as_iso(text: str) -> str:
    if match := _YEAR_FIRST.fullmatch(text):
        year, _, month, day, hour, rest = match.groups()
        time = f"T{hour:0>2}{rest.upper()}" if hour else ""
        return f"{year}-{month:0>2}-{day:0>2}{time}"
    if _COMPACT.fullmatch(text):
        return text
    if _YEAR_LAST.fullmatch(text):
        raise InvalidInputError(
            f"{text!r} is ambiguous: the day and the month could be either way round. "
            "Put the year first, as in 2024-01-05."
        )
    raise ValueError(text)
