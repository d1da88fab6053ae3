"""A task's templated fields as they are kept for people to read."""

import msgspec

from backbeat.authoring.masking import redact
from backbeat.authoring.operator import BaseOperator

MAX_FIELD_LENGTH = 4096

_encoder = msgspec.json.Encoder(enc_hook=lambda value: str(value) if isinstance(value, str) else repr(value))


def rendered_fields(task: BaseOperator) -> dict[str, str]:
    """A JSON text for each field that is not empty. One that is too long becomes a string of its beginning."""
    return {
        name: _as_json(value)
        for name in task.template_fields
        if (value := getattr(task, name)) is not None and (type(value) not in (str, list, tuple, dict) or value)
    }


def _as_json(value: object) -> str:
    try:
        text = _encoder.encode(value).decode()
    except (TypeError, ValueError, RecursionError):
        text = _encoder.encode(ascii(value)).decode()
    if len(text) <= MAX_FIELD_LENGTH:
        return text
    shown = redact(value if isinstance(value, str) else text)[:MAX_FIELD_LENGTH]
    while (excess := len(text := _encoder.encode(f"{shown}…").decode()) - MAX_FIELD_LENGTH) > 0:
        shown = shown[: -min(excess, len(shown) // 2)]
    return text
