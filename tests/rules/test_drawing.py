import itertools
import random
from datetime import UTC, datetime

import pytest

from backbeat.rules.critical_path import critical_path
from backbeat.rules.drawing import Metrics, draw
from backbeat.rules.graph import Graph, GroupSpec, TaskSpec
from backbeat.rules.layout import Size

METRICS = Metrics(lambda entry: Size(len(entry.label) + 4, 4), gap=Size(6, 2), padding=2, title=4)
GROUPS = (GroupSpec("g", "g"), GroupSpec("h", "h"), GroupSpec("inner", "inner", parent_id="g"))


def graph_of(parents, groups=None):
    tasks = (
        TaskSpec(task_id=name, operator="", upstream=tuple(above), group_id=(groups or {}).get(name))
        for name, above in parents.items()
    )
    return Graph(tuple(tasks), GROUPS)


def random_parents(chance):
    return {f"t{n}": [f"t{m}" for m in range(n) if chance.random() < 0.15] for n in range(chance.randint(0, 25))}


def extent(box, axis):
    return set(range(box.corner[axis], box.corner[axis] + box.size[axis]))


@pytest.mark.parametrize("seed", range(40))
def test_boxes_lie_in_their_group_and_never_overlap(seed):
    chance = random.Random(seed)
    parents = random_parents(chance)
    groups = {name: chance.choice([None, "g", "h", "inner"]) for name in parents}
    drawing = draw(graph_of(parents, groups), chance.sample(["g", "h", "inner"], chance.randint(0, 3)), METRICS)
    boxes = {box.entry.id: box for box in drawing.boxes}
    for box, axis in itertools.product(drawing.boxes, (0, 1)):
        group = boxes.get(box.entry.parent_id)
        assert extent(box, axis) <= (extent(group, axis) if group else set(range(drawing.size[axis])))
    for a, b in itertools.combinations(drawing.boxes, 2):
        assert a.entry.parent_id != b.entry.parent_id or not all(extent(a, axis) & extent(b, axis) for axis in (0, 1))


@pytest.mark.parametrize("seed", range(20))
def test_every_edge_is_drawn_from_left_to_right(seed):
    parents = random_parents(random.Random(seed))
    lines = draw(graph_of(parents), (), METRICS).lines
    assert {line[:2] for line in lines} == {(parent, name) for name, above in parents.items() for parent in above}
    assert all(a.x < b.x for line in lines for a, b in itertools.pairwise(line.points))


def test_many_to_many_goes_through_one_junction():
    drawing = draw(graph_of(dict.fromkeys("abcd", "") | dict.fromkeys("wxyz", "abcd")), (), METRICS)
    assert (len(drawing.junctions), len(drawing.lines)) == (1, 8)


def test_the_critical_path_passes_over_a_parent_that_was_not_waited_for():
    graph = graph_of({"a": "", "quick": "a", "slow": "a", "ignored": "a", "end": ["quick", "slow", "ignored"]})
    seconds = {"a": (0, 1), "quick": (1, 2), "slow": (1, 5), "ignored": (1, 7), "end": (5, 9)}
    times = {name: tuple(datetime.fromtimestamp(at, UTC) for at in span) for name, span in seconds.items()}
    assert critical_path(graph, times) == ["a", "slow", "end"]
