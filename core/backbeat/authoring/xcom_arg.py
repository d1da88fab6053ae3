"""A task's output, used as another task's argument, and its `map`, `zip` and `concat`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from backbeat.authoring.exceptions import XComNotFound
from backbeat.authoring.references import Reference
from backbeat.authoring.sequences import ComputedSequence
from backbeat.authoring.setups import SetupTeardownMixin
from backbeat.authoring.unset import NOTSET
from backbeat.rules.graph import RETURN_VALUE, UNMAPPED, Combined, Length, Pulled

if TYPE_CHECKING:
    from backbeat.authoring.context import Context
    from backbeat.authoring.node import AbstractOperator


class XComArg(Reference, SetupTeardownMixin):
    """Passing it to a task draws the edge, and hands over the value when that task runs.

    `XComArg(task)` is `task.output`.
    """

    def __new__(cls, *_: Any, **__: Any) -> XComArg:
        return super().__new__(PlainXComArg if cls is XComArg else cls)

    def length(self) -> Length:
        """How the engine finds the number of items."""
        raise NotImplementedError

    @property
    def roots(self) -> list[AbstractOperator]:
        return list(self.sources())

    @property
    def leaves(self) -> list[AbstractOperator]:
        return self.roots

    def __getitem__(self, key: str) -> XComArg:
        raise TypeError("The result of map(), zip() or concat() has no keys.")

    def __iter__(self) -> NoReturn:
        raise TypeError("A task's output has no value until the task runs. Use .expand() to make a task for each item.")

    def map(self, f: Callable[[Any], Any]) -> XComArg:
        """Apply a plain function to each item, in the task that receives it."""
        if hasattr(f, "operator_class"):
            raise ValueError("map() takes a plain function, not a @task. Use .expand() to run a task on each item.")
        return _Mapped(self, f)

    def zip(self, *others: XComArg, fillvalue: Any = NOTSET) -> XComArg:
        """Tuples of items, as far as the shortest goes or, given `fillvalue`, the longest."""
        return _Zipped((self, *others), fillvalue)

    def concat(self, *others: XComArg) -> XComArg:
        return _Concatenated((self, *others))


if TYPE_CHECKING:

    class Output(XComArg, Any):  # type: ignore[misc]
        """What a type checker sees of a task's output: it may be passed wherever the value itself could be."""


class PlainXComArg(XComArg):
    def __init__(self, operator: AbstractOperator, key: str = RETURN_VALUE) -> None:
        self.operator = operator
        self.key = key
        self.task_group = operator.task_group

    def __getitem__(self, key: str) -> XComArg:
        """The same task's XCom with this key. It does not look inside the returned value."""
        if not isinstance(key, str):
            raise ValueError(f"An XCom key is a string, not {key!r}.")
        return PlainXComArg(self.operator, key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainXComArg) and (self.operator, self.key) == (other.operator, other.key)

    def __hash__(self) -> int:
        return hash((self.operator, self.key))

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}{'' if self.key == RETURN_VALUE else f', {self.key!r}'})"

    def __str__(self) -> str:
        """A template, so that an output works inside an f-string."""
        return f"{{{{ task_instance.xcom_pull(task_ids={self.operator.task_id!r}, key={self.key!r}) }}}}"

    def sources(self) -> Iterator[AbstractOperator]:
        yield self.operator

    def length(self) -> Length:
        if self.key != RETURN_VALUE:
            raise ValueError(
                f"Only a return value can be mapped over, not the XCom {self.key!r} of {self.operator.task_id!r}."
            )
        return Pulled(self.operator.task_id)

    def resolve(self, context: Context) -> Any:
        ti, source = context["task_instance"], self.operator
        if source.expansion is None:
            map_index = UNMAPPED
        elif source.mapped_group is not None and source.mapped_group is ti.task.mapped_group:
            map_index = ti.map_index
        else:
            return ti.xcoms.of_instances(source.task_id, self.key)
        value = ti.xcoms.of_task(source.task_id, self.key, map_index)
        if value is not NOTSET:
            return value
        if self.key == RETURN_VALUE or source.multiple_outputs:
            return None
        raise XComNotFound(ti.dag_id, source.task_id, self.key)


class _Derived(XComArg):
    def __init__(self, parts: Sequence[XComArg]) -> None:
        self._parts = parts

    def sources(self) -> Iterator[AbstractOperator]:
        for part in self._parts:
            yield from part.sources()

    def _lengths(self) -> tuple[Length, ...]:
        return tuple(part.length() for part in self._parts)

    def _values(self, context: Context) -> list[Sequence[Any]]:
        return [as_items(part.resolve(context)) for part in self._parts]


class _Mapped(_Derived):
    def __init__(self, source: XComArg, function: Callable[[Any], Any]) -> None:
        super().__init__((source,))
        self._function = function

    def length(self) -> Length:
        return self._parts[0].length()

    def resolve(self, context: Context) -> Sequence[Any]:
        (items,) = self._values(context)
        return ComputedSequence(len(items), lambda index: self._function(items[index]))


class _Zipped(_Derived):
    def __init__(self, parts: Sequence[XComArg], fillvalue: Any) -> None:
        super().__init__(parts)
        self._fillvalue = fillvalue

    def length(self) -> Length:
        return Combined("min" if self._fillvalue is NOTSET else "max", self._lengths())

    def resolve(self, context: Context) -> Sequence[Any]:
        values = self._values(context)
        return ComputedSequence(
            (min if self._fillvalue is NOTSET else max)(map(len, values)),
            lambda index: tuple(items[index] if index < len(items) else self._fillvalue for items in values),
        )


class _Concatenated(_Derived):
    def length(self) -> Length:
        return Combined("sum", self._lengths())

    def resolve(self, context: Context) -> Sequence[Any]:
        values = self._values(context)

        def item_at(index: int) -> Any:
            for items in values:
                if index < len(items):
                    break
                index -= len(items)
            return items[index]

        return ComputedSequence(sum(map(len, values)), item_at)


def as_items(value: Any) -> Sequence[Any]:
    """What mapping over a value goes through: a list's items, or a dict's key-value pairs."""
    if isinstance(value, list):
        return value
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise ValueError(f"Only a list or a dict can be mapped over, not {type(value).__name__}.")
    return value
