"""How many instances a mapped task has."""

import math
from collections.abc import Callable, Iterable, Mapping

from backbeat.rules.graph import Combined, Fixed, Length, Pulled

MAX_INSTANCES = 100_000

_COMBINE: dict[str, Callable[[Iterable[int]], int]] = {"product": math.prod, "sum": sum, "min": min, "max": max}


def sources(length: Length | None) -> set[Pulled]:
    """The XComs whose lengths must be known first."""
    if isinstance(length, Combined):
        return {source for part in length.parts for source in sources(part)}
    return {length} if isinstance(length, Pulled) else set()


def count(length: Length, pulled: Mapping[Pulled, int]) -> int:
    if isinstance(length, Fixed):
        return length.length
    if isinstance(length, Pulled):
        return pulled[length]
    return _COMBINE[length.how](count(part, pulled) for part in length.parts)
