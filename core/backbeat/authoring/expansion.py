"""What a task or a group is mapped over: how many instances that makes, and the arguments of each."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backbeat.authoring.references import Reference, sources_in
from backbeat.authoring.unset import NOTSET
from backbeat.authoring.xcom_arg import XComArg, as_items
from backbeat.rules.graph import Combined, Fixed, Length

if TYPE_CHECKING:
    from backbeat.authoring.context import Context
    from backbeat.authoring.node import AbstractOperator

Mappable = XComArg | Sequence[Any] | Mapping[Any, Any]


class Expansion:
    def __init__(self, inputs: Collection[XComArg | Sequence[Any]]) -> None:
        self.sources = sources_in(list(inputs))
        """Every task that the arguments come from."""
        for value in inputs:
            if isinstance(value, XComArg):
                for source in value.sources():
                    source.is_mapped_over = True
        self._values = inputs
        self.length()  # Refuses, on the user's line, an output that cannot be mapped over.

    def length(self) -> Length:
        """How the engine finds the number of instances."""
        parts = tuple(value.length() if isinstance(value, XComArg) else Fixed(len(value)) for value in self._values)
        return parts[0] if len(parts) == 1 else Combined("product", parts)

    def count(self, context: Context) -> int:
        return math.prod(len(_items_of(value, context)) for value in self._values)

    def arguments(self, context: Context) -> tuple[dict[str, Any], Collection[str]]:
        """The running instance's arguments, and the names of those that are data from XComs, not templates."""
        raise NotImplementedError


class Product(Expansion):
    """`expand(a=..., b=...)`: every combination, the last keyword varying fastest."""

    def __init__(self, inputs: Mapping[str, Mappable]) -> None:
        if not inputs:
            raise TypeError("expand() needs at least one keyword argument.")
        self._inputs = {name: _checked(value, f"expand({name}=...)") for name, value in inputs.items()}
        super().__init__(self._inputs.values())

    def arguments(self, context: Context) -> tuple[dict[str, Any], Collection[str]]:
        rest = context["task_instance"].map_index
        slowest = next(iter(self._inputs))
        picked: dict[str, Any] = dict.fromkeys(self._inputs)
        pulled = []
        for name, value in reversed(self._inputs.items()):
            items = _items_of(value, context)
            # The slowest input's length is not needed, and finding it may take a query.
            rest, index = (0, rest) if name == slowest else divmod(rest, len(items))
            picked[name] = items[index]
            if isinstance(picked[name], Reference):
                picked[name] = picked[name].resolve(context)
                pulled.append(name)
            elif isinstance(value, XComArg):
                pulled.append(name)
        return picked, pulled


class Listed(Expansion):
    """`expand_kwargs([...])`: a dict of arguments for each instance."""

    def __init__(self, dicts: XComArg | Sequence[XComArg | Mapping[str, Any]]) -> None:
        self._dicts = _checked(dicts, "expand_kwargs()")
        if isinstance(self._dicts, Sequence) and not all(isinstance(one, Mapping | XComArg) for one in self._dicts):
            raise TypeError("expand_kwargs() takes a list of dicts, or the output of a task that returns one.")
        super().__init__([self._dicts])

    def arguments(self, context: Context) -> tuple[dict[str, Any], Collection[str]]:
        written = _items_of(self._dicts, context)[context["task_instance"].map_index]
        picked = written.resolve(context) if isinstance(written, XComArg) else written
        if not isinstance(picked, Mapping):
            raise ValueError(f"expand_kwargs() needs a dict for each instance, not {type(picked).__name__}.")
        # Airflow renders the dicts that a task returned, just like those that the file spells out.
        pulled = {name: value.resolve(context) for name, value in picked.items() if isinstance(value, Reference)}
        return {**picked, **pulled}, pulled


class MappedArgument(Reference):
    """An argument of a mapped group's function: each instance of the group has a value of its own."""

    def __init__(self, expansion: Expansion, name: str, default: Any = NOTSET) -> None:
        self._expansion = expansion
        self._name = name
        self._default = default

    def sources(self) -> Iterator[AbstractOperator]:
        return iter(self._expansion.sources)

    def resolve(self, context: Context) -> Any:
        arguments, _ = self._expansion.arguments(context)
        return arguments[self._name] if self._default is NOTSET else arguments.get(self._name, self._default)


def refuse_repeats(fixed: Collection[str], added: Collection[str]) -> None:
    if repeated := sorted(set(fixed).intersection(added)):
        raise TypeError(f"partial() has already given {', '.join(map(repr, repeated))}.")


def _checked(value: object, call: str) -> XComArg | Sequence[Any]:
    if isinstance(value, XComArg):
        return value
    if isinstance(value, str | bytes) or not isinstance(value, Sequence | Mapping):
        raise ValueError(f"{call} takes a list, a dict or a task's output, not {type(value).__name__}.")
    return as_items(value)


def _items_of(value: XComArg | Sequence[Any], context: Context) -> Sequence[Any]:
    return as_items(value.resolve(context)) if isinstance(value, XComArg) else value
