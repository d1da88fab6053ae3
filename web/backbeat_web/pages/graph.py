"""A DAG's graph, coloured by the states of one run."""

import itertools
from functools import lru_cache, partial
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Response

from backbeat.rules.drawing import Box, Drawing, Line, Metrics, draw
from backbeat.rules.graph import UNMAPPED, Graph
from backbeat.rules.layout import Point, Size
from backbeat.rules.outline import Entry
from backbeat.rules.states import TaskState
from backbeat.store.summaries import InstanceSummary
from backbeat_web.pages import formats, states
from backbeat_web.pages.addresses import DAG, RUN
from backbeat_web.pages.subject import Subject

MAX_LABEL = 36
MAX_INSTANCES = 12

# Labels are set in a font of fixed width, so the server knows how much room one takes.
_LETTER_WIDTH = 7.9
_MARGINS = 52
_DETAIL_LETTER_WIDTH = 5.9
_DETAIL_MARGINS = 38
_NARROWEST = 140
_HEIGHT = 48
_UNFOLDED_WIDTH = 260
_ROW_HEIGHT = 28
_MAX_INSTANCE_LABEL = 15

router = APIRouter()


class Picture(NamedTuple):
    drawing: Drawing
    arrows: str
    """All of the edges as the data of one SVG path, which browsers draw much faster than a path for each."""
    labels: list[tuple[Point, str]]


class Row(NamedTuple):
    instance: InstanceSummary
    name: str
    y: int


class Node(NamedTuple):
    box: Box
    name: str
    state: str
    tally: str
    detail: str
    is_stack: bool
    """It stands for many: a mapped task, or a folded group."""
    can_unfold: bool
    """It is a mapped task that has instances."""
    rows: list[Row]
    """Those of an unfolded one."""
    total: int


@router.get(DAG + "/graph")
@router.get(RUN)
def graph(
    subject: Subject, open: Annotated[frozenset[str], Query()] = frozenset(), state: str = "", q: str = ""
) -> Response:
    """`open` names groups and mapped tasks. `state` and `q` pick tasks out, and the others fade."""
    mapped = [task.task_id for task in subject.graph.tasks if task.expansion is not None]
    rows = {task_id: _rows(subject, task_id, state) for task_id in mapped if task_id in open}
    picture = _picture(subject.graph, open, frozenset((task_id, len(each)) for task_id, each in rows.items() if each))
    entries = [box.entry for box in picture.drawing.boxes]
    run_pks = [subject.run.record.id] if subject.run else []
    tallies = subject.visit.client.summaries.tallies(run_pks, subject.graph.by_id)
    counts = {entry_id: each for (entry_id, _), each in states.by_entry(entries, tallies).items()}
    picked = {entry.id for entry in entries if entry.matches(q) and (not state or state in counts.get(entry.id, ()))}
    return subject.run_page(
        "dag/graph.html",
        picture=picture,
        graph=subject.graph,
        nodes=[_node(box, subject.graph, counts.get(box.entry.id, {}), rows) for box in picture.drawing.boxes],
        totals=states.totals(tallies),
        picked=picked if state or q else None,
        foldable=[*(group.group_id for group in subject.graph.groups), *(mapped if subject.run else ())],
        open=open,
        state=state,
        q=q,
    )


def _rows(subject: Subject, task_id: str, state: str) -> list[Row]:
    """The instances that tell most. Those in the state that is picked out are the last to be left out."""
    if subject.run is None:
        return []
    found = subject.visit.client.summaries.instances(
        subject.run.record.id, task_id=task_id, first=(state, *states.MOST_TELLING_FIRST), limit=MAX_INSTANCES
    )
    expanded = sorted((each for each in found if each.map_index != UNMAPPED), key=lambda each: each.map_index)
    return [
        Row(each, _cut(each.rendered_map_index or str(each.map_index), _MAX_INSTANCE_LABEL), _below(number))
        for number, each in enumerate(expanded)
    ]


def _below(rows: int) -> int:
    return _HEIGHT + rows * _ROW_HEIGHT


def _node(box: Box, graph: Graph, counts: states.Counts, rows: dict[str, list[Row]]) -> Node:
    entry, state, total = box.entry, states.overall(counts), sum(counts.values())
    spec = None if entry.is_group else graph.by_id[entry.id]
    is_stack = not entry.is_open and (spec is None or spec.expansion is not None)
    if state == TaskState.NONE and total <= len(entry.task_ids):
        detail = spec.operator if spec else formats.counted(len(entry.task_ids), "task")
    else:
        detail = formats.state_name(state) if total == 1 else f"{counts[state]:,}/{total:,} {formats.state_name(state)}"
    room = int((box.size.width - _DETAIL_MARGINS) / _DETAIL_LETTER_WIDTH)
    return Node(
        box,
        name=_cut(entry.label, MAX_LABEL),
        state=state,
        tally=formats.tally(counts) or detail,
        detail=_cut(detail, room),
        is_stack=is_stack and not rows.get(entry.id),
        can_unfold=is_stack and not entry.is_group and (total > 1 or bool(rows.get(entry.id))),
        rows=rows.get(entry.id, []),
        total=total,
    )


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


@lru_cache(maxsize=32)
def _picture(graph: Graph, opened: frozenset[str], row_counts: frozenset[tuple[str, int]]) -> Picture:
    gap = Size(96 if graph.labels else 48, 14)
    drawing = draw(graph, opened, Metrics(partial(_size_of, dict(row_counts)), gap, padding=16, title=44))
    arrows = "".join(_arrow(line, has_head=line.downstream not in drawing.junctions) for line in drawing.lines)
    return Picture(drawing, arrows, [(_middle(line), line.label) for line in drawing.lines if line.label])


def _size_of(row_counts: dict[str, int], entry: Entry) -> Size:
    """Below an unfolded task's instances is a link to the list of them."""
    width = round(min(len(entry.label), MAX_LABEL) * _LETTER_WIDTH) + _MARGINS
    if rows := row_counts.get(entry.id):
        return Size(max(width, _UNFOLDED_WIDTH), _below(rows + 1))
    return Size(max(width, _NARROWEST), _HEIGHT)


def _arrow(line: Line, *, has_head: bool) -> str:
    curves = (
        f"H{b.x}" if a.y == b.y else f"C{(a.x + b.x) // 2} {a.y} {(a.x + b.x) // 2} {b.y} {b.x - 5} {b.y}h5"
        for a, b in itertools.pairwise(line.points)
    )
    return f"M{line.points[0].x} {line.points[0].y}{''.join(curves)}{'m-5-4l5 4l-5 4' if has_head else ''}"


def _middle(line: Line) -> Point:
    before, last = line.points[-2:]
    return Point((before.x + last.x) // 2, (before.y + last.y) // 2)
