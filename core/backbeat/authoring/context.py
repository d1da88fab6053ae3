"""The context that templates, callables and callbacks receive."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from backbeat.authoring.exceptions import AirflowException


class Context(MutableMapping[str, Any]):
    """A dict whose values are computed when first read, as most tasks read few of them or none."""

    def __init__(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        self._values = {**values, **more} if values else more
        self._recipes: Mapping[str, Callable[[Any], Any]] = {}
        self._subject: object = None

    @classmethod
    def lazy(cls, recipes: Mapping[str, Callable[[Any], Any]], subject: object) -> Context:
        """The value of each key is its recipe applied to `subject`."""
        context = cls()
        context._recipes, context._subject = recipes, subject
        return context

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            self._values[key] = self._recipes[key](self._subject)
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._values.pop(key, None)
        self._recipes = {name: recipe for name, recipe in self._recipes.items() if name != key}

    def __contains__(self, key: object) -> bool:
        return key in self._values or key in self._recipes

    def __iter__(self) -> Iterator[str]:
        return iter({**self._recipes, **self._values})

    def __len__(self) -> int:
        return len(self._recipes.keys() | self._values.keys())

    def __repr__(self) -> str:
        return repr(dict(self))

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def copy(self) -> Context:
        twin = Context.lazy(self._recipes, self._subject)
        twin._values = self._values.copy()
        return twin

    __copy__ = copy


_current: Context | None = None


def use_context(context: Context | None) -> None:
    global _current
    _current = context


def get_current_context() -> Context:
    """The context of the running task, from anywhere in its code."""
    if _current is None:
        raise AirflowException("get_current_context() works only while a task is running.")
    return _current


def context_merge(context: Context, *args: Any, **kwargs: Any) -> None:
    context.update(*args, **kwargs)
