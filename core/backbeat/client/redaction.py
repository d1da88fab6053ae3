"""Showing a value without its secrets, and putting them back when it returns edited."""

import json
from typing import Any

from backbeat.rules.masking import MASK

HIDDEN = MASK.decode()


def hide_variable(key: str, value: str) -> str:
    return HIDDEN if _is_sensitive(key) else _hide_in_json(value) or value


def hide_extra(extra: str) -> str:
    """Text that is not JSON has no names to judge by, so all of it is hidden."""
    return _hide_in_json(extra) or HIDDEN


def restore(edited: str, stored: str) -> str:
    if edited == HIDDEN:
        return stored
    given = _container(edited)
    whole = _restored(given, _container(stored))
    return edited if whole == given else json.dumps(whole)


def _hide_in_json(text: str) -> str | None:
    if (value := _container(text)) is None:
        return None
    try:
        hidden = _hidden(value)
    except RecursionError:
        return HIDDEN
    return text if hidden == value else json.dumps(hidden)


def _container(text: str) -> dict[str, Any] | list[Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: HIDDEN if item and _is_sensitive(key) else _hidden(item) for key, item in value.items()}
    return list(map(_hidden, value)) if isinstance(value, list) else value


def _restored(edited: Any, stored: Any) -> Any:
    if isinstance(edited, dict) and isinstance(stored, dict):
        return {key: _restored(item, stored.get(key, item)) for key, item in edited.items()}
    if isinstance(edited, list) and isinstance(stored, list):
        return [*map(_restored, edited, stored), *edited[len(stored) :]]
    return stored if edited == HIDDEN else edited


def _is_sensitive(name: str) -> bool:
    from backbeat.authoring.masking import should_hide_value_for_key

    return should_hide_value_for_key(name)
