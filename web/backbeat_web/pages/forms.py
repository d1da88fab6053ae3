"""What forms send."""

from typing import Annotated, Any

import msgspec
from fastapi import Form

from backbeat.errors import InvalidInputError

Text = Annotated[str, Form()]
OptionalNumber = Annotated[int | None, Form()]
Tick = Annotated[bool, Form()]


def as_typed(text: str) -> str:
    """Browsers send each line break of a text area as CR LF."""
    return text.replace("\r\n", "\n")


def json_value(text: str, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInputError(
            f"{what} is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}."
        ) from None


def json_object(text: str, what: str) -> dict[str, Any]:
    value = json_value(text.strip() or "{}", what)
    if not isinstance(value, dict):
        raise InvalidInputError(f'{what} must be a JSON object, such as {{"key": "value"}}.')
    return value
