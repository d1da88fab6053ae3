"""Arguments whose value is known only once their task runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backbeat.authoring.context import Context
    from backbeat.authoring.node import AbstractOperator

SCALARS = frozenset({int, float, bool, type(None)})


class Reference:
    """Stands in a templated field until rendering replaces it with its value."""

    def resolve(self, context: Context) -> Any:
        raise NotImplementedError

    def sources(self) -> Iterator[AbstractOperator]:
        """The tasks whose XComs the value is made from."""
        return iter(())


def leaves_of(value: object) -> Iterator[object]:
    """Everything in nested lists, tuples, sets and dicts' values."""
    pending = [value]
    seen: set[int] = set()
    while pending:
        item = pending.pop()
        if not isinstance(item, (list, tuple, set, dict)):
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            pending.extend(item.values() if isinstance(item, dict) else item)


def sources_in(value: object) -> list[AbstractOperator]:
    """The tasks that the references in a value depend on."""
    return [source for leaf in leaves_of(value) if isinstance(leaf, Reference) for source in leaf.sources()]
