"""A picture of a DAG as boxes and lines. An open group is laid out by itself, and then placed as one big box."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from backbeat.rules.graph import Graph
from backbeat.rules.layout import Edge, Layout, Point, Size, arrange
from backbeat.rules.outline import Entry, outline

_JUNCTION_FROM = 3
"""So many children with the same so many parents are joined through one point, and not each to each."""

_Path = tuple[str, ...]
"""The open groups around a box, outermost first, and then its own id."""


class Metrics(NamedTuple):
    size_of: Callable[[Entry], Size]
    """Of a task or a folded group. An open group is at least as wide as it would be folded."""
    gap: Size
    padding: int
    """Between an open group's frame and its members."""
    title: int
    """The height of an open group's heading."""


class Box(NamedTuple):
    entry: Entry
    corner: Point
    size: Size


class Line(NamedTuple):
    """An end that is a junction has an id that no box has."""

    upstream: str
    downstream: str
    points: list[Point]
    label: str | None


class Drawing(NamedTuple):
    size: Size
    boxes: list[Box]
    """Each open group comes before its members."""
    lines: list[Line]
    junctions: dict[str, Point]


def draw(graph: Graph, opened: Container[str], metrics: Metrics) -> Drawing:
    entries = outline(graph, opened)
    paths: dict[str, _Path] = {}
    for entry in entries:
        paths[entry.id] = (*paths.get(entry.parent_id or "", ()), entry.id)
    shown_as = {task_id: entry.id for entry in entries if not entry.is_open for task_id in entry.task_ids}
    labels = {(shown_as[each.upstream], shown_as[each.downstream]): each.label for each in graph.labels}
    edges, junctions = _edges(graph, shown_as, paths, labels)

    sizes = {entry.id: metrics.size_of(entry) for entry in entries} | dict.fromkeys(junctions, Size(0, 0))
    canvas = _Canvas(sizes, paths | junctions, edges, metrics)
    return Drawing(
        canvas.layouts[()].size,
        [Box(entry, canvas.corner(entry.id), canvas.sizes[entry.id]) for entry in entries],
        [Line(*edge, canvas.points(edge), labels.get(edge)) for edge in edges],
        {name: canvas.corner(name) for name in junctions},
    )


def _edges(
    graph: Graph, shown_as: dict[str, str], paths: dict[str, _Path], labelled: Iterable[Edge]
) -> tuple[list[Edge], dict[str, _Path]]:
    """The edges between the boxes that show, and the junctions that stand for many of them."""
    parents: dict[str, set[str]] = defaultdict(set)
    for task in graph.tasks:
        parents[shown_as[task.task_id]].update(map(shown_as.__getitem__, task.upstream))
    alone = {child for _, child in labelled}
    siblings: dict[tuple[frozenset[str], bool], list[str]] = defaultdict(list)
    for child, above in parents.items():
        siblings[frozenset(above - {child}), child in alone].append(child)

    edges: list[Edge] = []
    junctions: dict[str, _Path] = {}
    for (shared, has_labels), children in siblings.items():
        if has_labels or min(len(shared), len(children)) < _JUNCTION_FROM:
            edges += ((parent, child) for child in children for parent in sorted(shared))
            continue
        junction = f"junction {len(junctions)}"
        junctions[junction] = (*_around([paths[name] for name in (*shared, *children)]), junction)
        edges += [(parent, junction) for parent in sorted(shared)] + [(junction, child) for child in children]
    return edges, junctions


def _around(paths: list[_Path]) -> _Path:
    """The groups that hold all of these boxes. Ids are unique, so paths that part never meet again."""
    return tuple(names[0] for names in zip(*paths, strict=False) if len(set(names)) == 1)


class _Canvas:
    def __init__(self, sizes: dict[str, Size], paths: dict[str, _Path], edges: list[Edge], metrics: Metrics) -> None:
        self.sizes = sizes
        self.layouts: dict[_Path, Layout] = {}
        self._paths = paths
        self._inset = Point(metrics.padding, metrics.title)
        members: dict[_Path, list[str]] = defaultdict(list, {(): []})
        for name, path in paths.items():
            members[path[:-1]].append(name)
        inner_edges: dict[_Path, list[Edge]] = defaultdict(list)
        for group, edge in map(self._lifted, edges):
            inner_edges[group].append(edge)
        for group in sorted(members, key=len, reverse=True):
            layout = arrange({name: sizes[name] for name in members[group]}, inner_edges[group], metrics.gap)
            self.layouts[group] = layout
            if group:
                width = max(layout.size.width + 2 * metrics.padding, sizes[group[-1]].width)
                sizes[group[-1]] = Size(width, layout.size.height + metrics.title + metrics.padding)

    def corner(self, name: str) -> Point:
        group = self._paths[name][:-1]
        return self._absolute(group, self.layouts[group].corners[name])

    def points(self, edge: Edge) -> list[Point]:
        """It runs level while it is inside a group that holds only one of its ends."""
        group, (leaves, enters) = self._lifted(edge)
        start, end = self._side(edge[0], right=True), self._side(edge[1], right=False)
        layout = self.layouts[group]
        route = [self._absolute(group, point) for point in layout.routes.get((leaves, enters), ())]
        out, into = self._absolute(group, Point(layout.rights[leaves], 0)), self.corner(enters)
        return list(dict.fromkeys([start, Point(out.x, start.y), *route, Point(into.x, end.y), end]))

    def _lifted(self, edge: Edge) -> tuple[_Path, Edge]:
        """The innermost group that holds both ends, and the two members of it that the edge joins."""
        first, second = self._paths[edge[0]], self._paths[edge[1]]
        depth = len(_around([first, second]))
        return first[:depth], (first[depth], second[depth])

    def _side(self, name: str, *, right: bool) -> Point:
        corner, size = self.corner(name), self.sizes[name]
        return Point(corner.x + (size.width if right else 0), corner.y + size.height // 2)

    def _absolute(self, group: _Path, point: Point) -> Point:
        if not group:
            return point
        corner = self.corner(group[-1])
        return Point(corner.x + self._inset.x + point.x, corner.y + self._inset.y + point.y)
