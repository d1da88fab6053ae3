"""The kinds of value that requests hold. Whatever Postgres could not store is refused here, by its field's name."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from backbeat.engine.triggering import MAX_CONF_DEPTH

ANY = "~"
"""In place of an id in a list's path."""

BUNDLE = "dags-folder"
"""Airflow's name for the one place that DAGs come from."""


def _storable(text: str) -> str:
    if b"\0" in text.encode():
        raise ValueError("text cannot hold a NUL character")
    return text


def _in_utc(moment: datetime) -> datetime:
    if not 1000 <= moment.year < 9000:
        raise ValueError("the year must be from 1000 to 8999")
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_CONF_DEPTH):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        if not (level := [item for container in containers for item in container]):
            return value
    raise ValueError(f"it is nested more than {MAX_CONF_DEPTH} levels deep")


Shallow = AfterValidator(_shallow)
"""For JSON of any shape, which must also be able to come back in an answer."""
Text = Annotated[str, AfterValidator(_storable)]
Name = Annotated[Text, AfterValidator(unquote)]
"""A segment of a path."""
When = Annotated[datetime, AfterValidator(_in_utc)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
MapIndex = Annotated[int, Field(ge=-1, lt=2**31)]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Note = Annotated[Text, Field(max_length=1000)]


class Body(BaseModel):
    """A field that is not known is refused, since ignoring it would do something other than what was asked."""

    model_config = ConfigDict(extra="forbid")


def id_of(name: str) -> int:
    """Airflow numbers things that have only a name here. The number fits a JavaScript one."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6])


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None


def fields_of(record: object, *names: str) -> dict[str, Any]:
    """Those that are called the same here and in Airflow."""
    return {name: getattr(record, name) for name in names}
