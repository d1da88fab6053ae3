"""Placing the boxes of a graph in columns from left to right, in any unit: pixels, or a terminal's cells.

The usual layered method: give each box a column, reserve a lane wherever an edge passes a column, order each column
by its neighbours so that few edges cross, and then level each box with its neighbours.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import NamedTuple

Edge = tuple[str, str]

MAX_LANES = 20_000
"""Past this, long edges go straight to their ends, so that a huge graph is still placed at once."""

_SWEEPS = 2


class Size(NamedTuple):
    width: int
    height: int


class Point(NamedTuple):
    x: int
    y: int


class Layout(NamedTuple):
    size: Size
    corners: dict[str, Point]
    """The top left of each box."""
    rights: dict[str, int]
    """Where each box's column ends. An edge that runs level so far misses the wider boxes there."""
    routes: dict[Edge, list[Point]]
    """Where an edge enters and leaves each column that lies between its ends."""


@dataclass(eq=False, slots=True)
class _Slot:
    """A box or a lane, in its column."""

    size: Size
    column: int
    middle: float = 0
    left: list["_Slot"] = field(default_factory=list)
    right: list["_Slot"] = field(default_factory=list)


def arrange(sizes: Mapping[str, Size], edges: Iterable[Edge], gap: Size) -> Layout:
    """An edge that closes a cycle, as one between two groups can, has no say in the result."""
    edges = list(dict.fromkeys(edges))
    boxes = {name: _Slot(sizes[name], column) for name, column in columns_of(sizes, edges).items()}
    lanes = _connect(boxes, [(a, b) for a, b in edges if boxes[a].column < boxes[b].column])

    columns: list[list[_Slot]] = [[] for _ in {box.column for box in boxes.values()}]
    for slot in dict.fromkeys(itertools.chain(map(boxes.__getitem__, sizes), *lanes.values())):
        columns[slot.column].append(slot)
    _untangle(columns, gap.height)

    widths = [max(slot.size.width for slot in column) for column in columns]
    lefts = [0, *itertools.accumulate(width + gap.width for width in widths)]
    top = min((column[0].middle - column[0].size.height / 2 for column in columns), default=0)
    bottom = max((column[-1].middle + column[-1].size.height / 2 for column in columns), default=0)

    def corner(slot: _Slot, shift: int = 0) -> Point:
        return Point(lefts[slot.column] + shift, round(slot.middle - slot.size.height / 2 - top))

    return Layout(
        Size(max(lefts[-1] - gap.width, 0), round(bottom - top)),
        {name: corner(box) for name, box in boxes.items()},
        {name: lefts[box.column] + widths[box.column] for name, box in boxes.items()},
        {
            edge: [corner(lane, shift) for lane in route for shift in (0, widths[lane.column])]
            for edge, route in lanes.items()
        },
    )


def columns_of(names: Iterable[str], edges: Iterable[Edge]) -> dict[str, int]:
    """Each box goes right of all of its parents. One without parents goes just before its first child."""
    children: dict[str, list[str]] = {name: [] for name in names}
    for parent, child in edges:
        children[parent].append(child)
    columns: dict[str, int] = {}
    earliest: dict[str, int] = defaultdict(int)
    for name in _parents_first(children):
        columns[name] = earliest[name]
        for child in children[name]:
            earliest[child] = max(earliest[child], columns[name] + 1)
    for name in [name for name in columns if not earliest[name] and children[name]]:
        columns[name] = min(columns[child] for child in children[name]) - 1
    return columns


def _parents_first(children: Mapping[str, list[str]]) -> Iterator[str]:
    """A topological order. Where a cycle leaves none, the box with the fewest parents to wait for goes next."""
    waiting = Counter(itertools.chain.from_iterable(children.values()))
    places = {name: place for place, name in enumerate(children)}
    heap = sorted((waiting[name], place, name) for name, place in places.items())
    while heap:
        _, _, name = heapq.heappop(heap)
        if places.pop(name, None) is None:
            continue
        yield name
        for child in filter(places.__contains__, children[name]):
            waiting[child] -= 1
            heapq.heappush(heap, (waiting[child], places[child], child))


def _connect(boxes: Mapping[str, _Slot], edges: list[Edge]) -> dict[Edge, list[_Slot]]:
    """Link neighbours, and return each edge's lanes. Long edges share the lanes of their busier end."""
    long = [(a, b) for a, b in edges if boxes[b].column - boxes[a].column > 1]
    leaving, arriving = Counter(a for a, _ in long), Counter(b for _, b in long)
    shared: dict[tuple[str, bool, int], _Slot] = {}
    routes: dict[Edge, list[_Slot]] = {}
    room = MAX_LANES
    for a, b in sorted(long, key=lambda edge: boxes[edge[1]].column - boxes[edge[0]].column):
        passed = range(boxes[a].column + 1, boxes[b].column)
        if (room := room - len(passed)) < 0:
            break
        owner = (a, True) if leaving[a] >= arriving[b] else (b, False)
        routes[a, b] = [shared.setdefault((*owner, column), _Slot(Size(0, 0), column)) for column in passed]
    steps = (itertools.pairwise([boxes[a], *routes.get((a, b), ()), boxes[b]]) for a, b in edges)
    for before, after in dict.fromkeys(itertools.chain.from_iterable(steps)):
        before.right.append(after)
        after.left.append(before)
    return routes


def _untangle(columns: list[list[_Slot]], gap: int) -> None:
    for column in columns:
        _stack(column, [0] * len(column), gap)
    for _ in range(_SWEEPS):
        for column in reversed(columns):
            _follow(column, {slot: slot.right for slot in column}, gap)
        for column in columns:
            _follow(column, {slot: slot.left or slot.right for slot in column}, gap)
    for column in columns[:1]:
        _follow(column, {slot: slot.right for slot in column}, gap)


def _follow(column: list[_Slot], neighbours: Mapping[_Slot, list[_Slot]], gap: int) -> None:
    levels = {slot: [other.middle for other in others] or [slot.middle] for slot, others in neighbours.items()}
    column.sort(key=lambda slot: fmean(levels[slot]))
    _stack(column, [median(levels[slot]) for slot in column], gap)


def _stack(column: list[_Slot], wanted: list[float], gap: int) -> None:
    """Put the slots as near to where they are wanted as their order allows: those that would overlap move as one."""
    steps = ((above.size.height + below.size.height) / 2 + gap for above, below in itertools.pairwise(column))
    offsets = [0, *itertools.accumulate(steps)]
    blocks: list[tuple[float, int]] = []
    for level, offset in zip(wanted, offsets, strict=True):
        start, count = level - offset, 1
        while blocks and blocks[-1][0] > start:
            other, others = blocks.pop()
            start, count = (start * count + other * others) / (count + others), count + others
        blocks.append((start, count))
    starts = (start for start, count in blocks for _ in range(count))
    for slot, start, offset in zip(column, starts, offsets, strict=True):
        slot.middle = start + offset
