"""A graph in a terminal's characters: across, downwards or, if neither fits and reads truly, as a list."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from backbeat.cli.output import one_line
from backbeat.cli.pictures import caption, group_ids
from backbeat.rules.drawing import Box, Drawing, Line, Metrics, draw
from backbeat.rules.graph import Graph
from backbeat.rules.layout import Point, Size
from backbeat.rules.outline import Entry

MOST_DRAWN = 200
"""Tasks. More are easier to find in a list."""

_TRACKS = (1, 2, 3, 5)
"""How many lines may bend side by side between two columns. The fewest that will do are used."""

_SIDES = {(0, -1): "N", (1, 0): "E", (0, 1): "S", (-1, 0): "W"}
_JOINTS = dict(
    zip(["EW", "NS", "ES", "SW", "EN", "NW", "ENS", "NSW", "ESW", "ENW", "ENSW"], "─│╭╮╰╯├┤┬┴┼", strict=True)
)

Routes = list[tuple[Line, list[Point]]]


def picture(graph: Graph, width: int) -> str:
    labels = [f"{each.upstream} → {each.downstream}: {one_line(each.label)}" for each in graph.labels]
    attempts = itertools.product((False, True), _TRACKS) if len(graph.tasks) <= MOST_DRAWN else ()
    drawn = (_drawn(graph, width, tracks, downwards=downwards) for downwards, tracks in attempts)
    return "\n".join([*(next(filter(None, drawn), None) or _listed(graph)), *labels])


def _listed(graph: Graph) -> list[str]:
    width = max(map(cell_len, graph.by_id), default=0)
    return [
        f"{set_cell_size(task.task_id, width)} ← {', '.join(task.upstream)}" if task.upstream else task.task_id
        for task in graph.tasks
    ]


def _drawn(graph: Graph, width: int, tracks: int, *, downwards: bool) -> list[str] | None:
    """The layout always runs across, so a picture that runs downwards is laid out with its axes swapped."""

    def size_of(entry: Entry) -> Size:
        size = Size(cell_len(caption(graph, entry)) + (6 if entry.is_group else 4), 3)
        return Size(*reversed(size)) if downwards else size

    metrics = Metrics(size_of, Size(tracks + 2, 2), 2, 2) if downwards else Metrics(size_of, Size(tracks + 4, 1), 3, 2)
    drawing = draw(graph, group_ids(graph), metrics)
    if (drawing.size.height if downwards else drawing.size.width) > width:
        return None
    routes = _routes(drawing, tracks, clearance=2 if downwards else 3)
    if _passes_behind(drawing, routes) or not _reads_truly(routes):
        return None
    canvas = _Canvas(downwards=downwards)
    canvas.add_lines(routes, drawing.junctions)
    for box in drawing.boxes:
        canvas.add_box(box, caption(graph, box.entry))
    return canvas.rows()


def _routes(drawing: Drawing, tracks: int, clearance: int) -> Routes:
    """The cells of each line, from its upstream's border to its downstream's. Lines from one row bend together."""
    bends: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for line in drawing.lines:
        for a, b in itertools.pairwise(line.points):
            bends[b.x][a.y].add(b.y)
    places = {x: _places(rows) for x, rows in bends.items()}
    routes = []
    for line in drawing.lines:
        first = line.points[0]
        corners = [first if line.upstream in drawing.junctions else Point(first.x - 1, first.y)]
        for a, b in itertools.pairwise(line.points):
            x = b.x - clearance - places[b.x].get(a.y, 0) % tracks
            corners += [b] if a.y == b.y else [Point(x, a.y), Point(x, b.y), b]
        routes.append((line, [corners[0], *itertools.chain(*map(_between, corners, corners[1:]))]))
    return routes


def _places(bends: dict[int, set[int]]) -> dict[int, int]:
    """Each row's track, counted from the far side. A line bends only after the row that it bends into has left."""
    bending = [row for row, ends in bends.items() if ends != {row}]
    order = sorted(bending, key=lambda row: -row if min(bends[row]) < row else row)
    tracks = list(dict.fromkeys(frozenset(bends[row]) for row in order))
    return {row: tracks.index(frozenset(bends[row])) for row in bending}


def _between(a: Point, b: Point) -> Iterator[Point]:
    while a != b:
        yield (a := Point(a.x + (b.x > a.x) - (b.x < a.x), a.y + (b.y > a.y) - (b.y < a.y)))


def _passes_behind(drawing: Drawing, routes: Routes) -> bool:
    """A line to or from the middle of a group can, and would seem to end at the task that hides it."""
    covered = {
        Point(box.corner.x + x, box.corner.y + y)
        for box in drawing.boxes
        if not box.entry.is_group
        for x, y in itertools.product(*map(range, box.size))
    }
    return any(not covered.isdisjoint(cells[1:-1]) for _, cells in routes)


def _reads_truly(routes: Routes) -> bool:
    """Lines that run together seem to join each of their upstreams to each of their downstreams."""
    if any(line.points[-1].x < line.points[0].x for line, _ in routes):
        return False
    edges = {(line.upstream, line.downstream) for line, _ in routes}
    return all(
        edges.issuperset(itertools.product({line.upstream for line in lines}, {line.downstream for line in lines}))
        for lines in _bundles(routes)
    )


def _bundles(routes: Routes) -> Iterator[list[Line]]:
    """The lines that share a step along a row, and those that share an unbroken stretch of a track."""
    along_rows: dict[Point, list[Line]] = defaultdict(list)
    along_tracks: dict[Point, list[Line]] = defaultdict(list)
    for line, cells in routes:
        for a, b in itertools.pairwise(cells):
            (along_rows if a.y == b.y else along_tracks)[min(a, b)].append(line)
    yield from along_rows.values()
    for _, stretch in itertools.groupby(enumerate(sorted(along_tracks)), lambda nth: (nth[1].x, nth[1].y - nth[0])):
        yield [line for _, cell in stretch for line in along_tracks[cell]]


class _Canvas:
    def __init__(self, *, downwards: bool) -> None:
        self._downwards = downwards
        self._cells: dict[Point, str] = {}

    def add_lines(self, routes: Routes, junctions: dict[str, Point]) -> None:
        passes: dict[Point, set[str]] = defaultdict(set)
        arrows = []
        for line, route in routes:
            cells = list(map(self._place, route))
            for before, cell, after in zip(cells, cells[1:], cells[2:], strict=False):
                passes[cell].add("".join(sorted(_SIDES[to.x - cell.x, to.y - cell.y] for to in (before, after))))
            if line.downstream not in junctions:
                arrows.append(cells[-2])
        for cell, ways in passes.items():
            is_crossing = ways == {"EW", "NS"}
            self._cells[cell] = "│" if is_crossing else _JOINTS.get("".join(sorted(set("".join(ways)))), "·")
        self._cells |= dict.fromkeys(arrows, "▼" if self._downwards else "▶")
        self._cells |= dict.fromkeys(map(self._place, junctions.values()), "●")

    def add_box(self, box: Box, text: str) -> None:
        """A group's frame gives way to the lines that pass through it."""
        (left, top), (width, height) = self._place(box.corner), self._place(Point(*box.size))
        across, down = "╌╎" if box.entry.is_group else "─│"
        rule, side = across * (width - 2), f"{down}{' ' * (width - 2)}{down}"
        for y, row in enumerate([f"┌{rule}┐", *[side] * (height - 2), f"└{rule}┘"], top):
            for x, character in enumerate(row, left):
                if not box.entry.is_group or self._cells.get(Point(x, y), " ") == " ":
                    self._cells[Point(x, y)] = character
        title = Point(left + 1, top if box.entry.is_group else top + 1)
        self._write(title, set_cell_size(f" {text} ", min(cell_len(text) + 2, width - 2)))

    def rows(self) -> list[str]:
        if not self._cells:
            return []
        xs, ys = zip(*self._cells, strict=True)
        return [
            "".join(self._cells.get(Point(x, y), " ") for x in range(max(xs) + 1)).rstrip()
            for y in range(min(ys), max(ys) + 1)
        ]

    def _write(self, start: Point, text: str) -> None:
        """All of it goes in one cell, and the others that it covers hold nothing: a character may be two wide."""
        self._cells |= {Point(start.x + offset, start.y): "" for offset in range(cell_len(text))} | {start: text}

    def _place(self, point: Point) -> Point:
        return Point(point.y, point.x) if self._downwards else point
