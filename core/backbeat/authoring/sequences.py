"""Sequences whose items are made when they are asked for."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any


class LazySequence(Sequence[Any]):
    @abstractmethod
    def _item_at(self, index: int) -> Any:
        """The item at an index of 0 or more, or an IndexError."""

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self._item_at(position) for position in range(len(self))[index]]
        return self._item_at(index if index >= 0 else range(len(self))[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle for another interpreter, is a plain list."""
        return list, (list(self),)


class ComputedSequence(LazySequence):
    def __init__(self, length: int, compute: Callable[[int], Any]) -> None:
        self._indexes = range(length)
        self._compute = compute

    def __len__(self) -> int:
        return len(self._indexes)

    def __iter__(self) -> Iterator[Any]:
        return map(self._compute, self._indexes)

    def _item_at(self, index: int) -> Any:
        return self._compute(self._indexes[index])

    def __repr__(self) -> str:
        return f"<lazy sequence of {len(self)} items>"
