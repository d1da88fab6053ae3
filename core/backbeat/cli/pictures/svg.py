"""A graph as an SVG file that needs nothing else."""

import itertools
from html import escape

from rich.cells import cell_len

from backbeat.cli.output import one_line
from backbeat.cli.pictures import caption, group_ids
from backbeat.rules.drawing import Box, Line, Metrics, draw
from backbeat.rules.graph import Graph
from backbeat.rules.layout import Size
from backbeat.rules.outline import Entry

MARGIN = 20
CHARACTER_WIDTH = 8
"""Of a 13 px monospaced font, rounded up."""

_ARROW = (
    '<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">'
    '<path d="M0 0 8 4 0 8z" fill="#667085"/></marker>'
)


def picture(dag_id: str, graph: Graph) -> str:
    def size_of(entry: Entry) -> Size:
        return Size(max(map(cell_len, (caption(graph, entry), _operator(graph, entry)))) * CHARACTER_WIDTH + 24, 48)

    longest_label = max((cell_len(one_line(each.label)) for each in graph.labels), default=0)
    gap = Size(max(56, longest_label * CHARACTER_WIDTH + 16), 18)
    drawing = draw(graph, group_ids(graph), Metrics(size_of, gap, padding=14, title=32))
    width, height = (side + 2 * MARGIN for side in drawing.size)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="13" fill="#101828">',
            f"<title>{escape(dag_id)}</title>{_ARROW}",
            f'<rect width="100%" height="100%" fill="#fff"/><g transform="translate({MARGIN} {MARGIN})">',
            *(_box(graph, box) for box in drawing.boxes),
            *(_line(line, has_arrow=line.downstream not in drawing.junctions) for line in drawing.lines),
            "</g></svg>",
        ]
    )


def _operator(graph: Graph, entry: Entry) -> str:
    return "" if entry.is_group else one_line(graph.by_id[entry.id].operator)


def _box(graph: Graph, box: Box) -> str:
    colours = 'fill="#eff4ff" stroke="#b2ccff"' if box.entry.is_group else 'fill="#fff" stroke="#667085"'
    return (
        f'<g transform="translate({box.corner.x} {box.corner.y})">'
        f'<rect width="{box.size.width}" height="{box.size.height}" rx="6" {colours}/>'
        f'<text x="12" y="21" font-weight="bold">{escape(caption(graph, box.entry))}</text>'
        f'<text x="12" y="38" font-size="11" fill="#667085">{escape(_operator(graph, box.entry))}</text></g>'
    )


def _line(line: Line, *, has_arrow: bool) -> str:
    steps = list(itertools.pairwise(line.points))
    curves = "".join(f"C{(a.x + b.x) / 2} {a.y} {(a.x + b.x) / 2} {b.y} {b.x} {b.y}" for a, b in steps)
    (start, *_), (before, end) = line.points, steps[-1]
    arrow = ' marker-end="url(#arrow)"' if has_arrow else ""
    path = f'<path d="M{start.x} {start.y}{curves}" fill="none" stroke="#667085" stroke-width="1.5"{arrow}/>'
    if not line.label:
        return path
    place = f'x="{(before.x + end.x) / 2}" y="{(before.y + end.y) / 2 - 5}" text-anchor="middle" font-size="11"'
    halo = 'stroke="#fff" stroke-width="4" paint-order="stroke"'
    return f"{path}<text {place} {halo}>{escape(one_line(line.label))}</text>"
