"""Small functions from Airflow's `utils` that DAGs and providers import."""

import importlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from backbeat.authoring.exceptions import AirflowException

T = TypeVar("T")


def import_string(dotted_path: str) -> Any:
    module, _, name = dotted_path.rpartition(".")
    if not module:
        raise ImportError(f"{dotted_path!r} is not of the form module.name.")
    try:
        return getattr(importlib.import_module(module), name)
    except AttributeError:
        raise ImportError(f"The module {module} has no {name!r}.") from None


def qualname(thing: Any) -> str:
    """The dotted path of a class or function, or of an object's class."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return str(named.__qualname__ if named.__module__ == "builtins" else f"{named.__module__}.{named.__qualname__}")


def apply_defaults(function: T) -> T:
    """Airflow 1.10 needed this on an operator's `__init__`. Every operator gets `default_args` without it."""
    return function


def validate_key(k: str, max_length: int = 250) -> None:
    if not isinstance(k, str):
        raise TypeError(f"A key must be text, not {type(k).__name__}.")
    if len(k) > max_length or not re.fullmatch(r"[\w.-]+", k):
        raise AirflowException(f"{k!r} must be up to {max_length} letters, digits, dashes, dots and underscores.")


def is_container(obj: Any) -> bool:
    return isinstance(obj, Iterable) and not isinstance(obj, str)


def as_tuple(obj: Any) -> tuple[Any, ...]:
    return tuple(obj) if is_container(obj) else (obj,)


def as_flattened_list(iterable: Iterable[Iterable[T]]) -> list[T]:
    return [item for items in iterable for item in items]


def chunks(items: Sequence[T], chunk_size: int) -> Iterator[Sequence[T]]:
    if chunk_size < 1:
        raise ValueError(f"A chunk must hold at least one item, not {chunk_size}.")
    return (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))


def partition(pred: Callable[[T], bool], iterable: Iterable[T]) -> tuple[Iterable[T], Iterable[T]]:
    """The items that fail the test, then those that pass it."""
    items = list(iterable)
    return (item for item in items if not pred(item)), filter(pred, items)


def merge_dicts(dict1: Mapping[Any, Any], dict2: Mapping[Any, Any]) -> dict[Any, Any]:
    """Nested dicts are merged too; elsewhere the second wins."""
    merged = dict(dict1)
    for key, value in dict2.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge_dicts(merged[key], value) if both else value
    return merged


def prune_dict(val: Any, mode: str = "strict") -> Any:
    """A copy of nested dicts and lists without None or, if `mode` is "truthy", without anything false."""
    if mode not in ("strict", "truthy"):
        raise ValueError(f"The mode must be 'strict' or 'truthy', not {mode!r}.")

    def stays(item: Any) -> bool:
        return item is not None if mode == "strict" else bool(item)

    if isinstance(val, dict):
        return {key: pruned for key, item in val.items() if stays(pruned := prune_dict(item, mode))}
    if isinstance(val, list):
        return [pruned for item in val if stays(pruned := prune_dict(item, mode))]
    return val


def exactly_one(*args: Any) -> bool:
    return sum(map(bool, args)) == 1


def convert_camel_to_snake(camel_str: str) -> str:
    return re.sub(r"(?!^)([A-Z]+)", r"_\1", camel_str).lower()


def to_boolean(astring: str | None) -> bool:
    return (astring or "").strip().lower() in ("true", "t", "1", "yes", "y", "on")
