"""Reading the dates and names that callers give."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import TypeVar

from backbeat.errors import InvalidInputError
from backbeat.rules.dates import parse_date
from backbeat.rules.records import DagRecord

Moment = datetime | date | str
"""One without a zone is in the DAG's zone."""

Member = TypeVar("Member", bound=StrEnum)


def moment(value: Moment, dag: DagRecord) -> datetime:
    if isinstance(value, datetime) and value.tzinfo is not None:
        return datetime.fromisoformat(value.isoformat()).astimezone(UTC)
    if not isinstance(value, str | date):
        raise InvalidInputError(f"{value!r} is not a date.")
    return parse_date(value if isinstance(value, str) else value.isoformat(), dag.spec.timezone)


def member(kind: type[Member], text: str) -> Member:
    try:
        return kind(text)
    except ValueError:
        raise InvalidInputError(f"{text!r} is not one of {', '.join(kind)}.") from None
