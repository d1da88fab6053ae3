"""The pictures of `dags show`."""

from xml.etree import ElementTree

from backbeat.cli.pictures import dot, svg, text
from backbeat.rules.graph import EdgeLabel, Graph, GroupSpec, TaskSpec


def graph_of(**parents):
    return Graph(tuple(TaskSpec(task_id=name, operator="Op", upstream=tuple(above)) for name, above in parents.items()))


def test_lines_that_would_suggest_an_edge_that_is_not_there_are_kept_apart():
    assert text.picture(graph_of(a="", b="", c="a", d="ab"), 80).splitlines() == [
        "           ┌───┐",
        "┌───┐  ╭──▶│ c │",
        "│ a │──┤   └───┘",
        "└───┘  │",
        "       │   ┌───┐",
        "┌───┐  ╰┬─▶│ d │",
        "│ b │───╯  └───┘",
        "└───┘",
    ]


def test_a_graph_that_is_too_wide_runs_downwards_or_is_listed():
    chain = graph_of(a="", b="a", c="b")
    assert text.picture(chain, 80).count("▶") == 2
    assert text.picture(chain, 10).count("▼") == 2
    assert text.picture(chain, 4).splitlines() == ["a", "b ← a", "c ← b"]


def test_no_line_is_hidden_behind_a_task():
    tasks = (
        TaskSpec(task_id="a", operator="Op", group_id="g"),
        TaskSpec(task_id="b", operator="Op", group_id="g", upstream=("a",)),
        TaskSpec(task_id="c", operator="Op", upstream=("a",)),
    )
    assert text.picture(Graph(tasks, (GroupSpec("g", "g"),)), 80).splitlines() == ["a", "b ← a", "c ← a"]


def test_a_wide_character_does_not_push_the_box_out_of_shape():
    assert text.picture(graph_of(読込=""), 80).splitlines() == ["┌──────┐", "│ 読込 │", "└──────┘"]


def test_labels_stay_text():
    label = '<b a="\\">&\x1b'
    tasks = (TaskSpec(task_id="a", operator="Op", group_id="g"), TaskSpec(task_id="b", operator="Op", upstream=("a",)))
    graph = Graph(tasks, (GroupSpec("g", label),), (EdgeLabel("a", "b", label),))

    assert list(ElementTree.fromstring(svg.picture("d", graph)).itertext()).count('<b a="\\">&\\x1b') == 2
    assert dot.picture("d", graph).count(r'label="<b a=\"\\\">&\\x1b"') == 2
    assert "\x1b" not in text.picture(graph, 80)
