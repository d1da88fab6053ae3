from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from backbeat.rules.graph import Fixed, Graph, Pulled, TaskSpec
from backbeat.rules.planner import LONGEST_CHAIN, Chord, plan
from backbeat.rules.topology import Topology
from backbeat.rules.trigger_rules import EAGER_RULES


def graph(**tasks):
    """Each value is the task's parents, one letter each, or that and more of its fields."""
    entries = {name: (each, {}) if isinstance(each, str) else each for name, each in tasks.items()}
    specs = (TaskSpec(task_id=name, operator="", upstream=tuple(up), **more) for name, (up, more) in entries.items())
    return Topology(Graph(tuple(specs)))


def steps(names, index=-1):
    return tuple((name, index) for name in names)


def test_a_line_is_one_chain():
    assert plan(graph(a="", b="a", c="b"), steps("a"), {}) == [steps("abc")]


def test_branches_that_meet_are_a_chord_whose_body_is_the_chain_from_the_join():
    topology = graph(a="", b="a", c="a", d="c", e="bd", f="e")
    assert plan(topology, steps("bc"), {}) == [Chord((steps("b"), steps("cd")), steps("ef"))]


def test_a_join_is_no_chord_until_all_of_its_parents_are_in_the_header():
    assert plan(graph(a="", b="", c="", d="abc"), steps("ab"), {}) == [steps("a"), steps("b")]


def test_an_n_shape_and_an_eager_rule_are_left_out_of_the_canvas():
    assert plan(graph(a="", b="", c="a", d="ab"), steps("ab"), {}) == [steps("a"), steps("b")]
    eager = graph(a="", b="", c=("ab", {"trigger_rule": "one_success"}))
    assert plan(eager, steps("ab"), {}) == [steps("a"), steps("b")]


def test_mapped_instances_and_their_reducer_are_a_chord_once_the_length_is_known():
    topology = graph(a="", m=("a", {"expansion": Pulled("a")}), r="m")
    queued = [("m", 0), ("m", 1)]
    assert plan(topology, queued, {"m": 2}) == [Chord((steps("m", 0), steps("m", 1)), steps("r"))]
    assert plan(topology, queued, {"m": 3}) == plan(topology, queued, {}) == [steps("m", 0), steps("m", 1)]


def test_each_index_of_a_mapped_group_is_a_chain_of_its_own():
    member = {"expansion": Fixed(2), "mapped_group": "g"}
    topology = graph(a=("", member), b=("a", member), r="b")
    assert plan(topology, [("a", 0), ("a", 1)], {}) == [Chord((steps("ab", 0), steps("ab", 1)), steps("r"))]


@st.composite
def graphs(draw):
    specs = []
    for number in range(draw(st.integers(1, 14))):
        parents = draw(st.sets(st.sampled_from([spec.task_id for spec in specs]), max_size=3)) if specs else ()
        rule = draw(st.sampled_from(["all_success", "all_success", "all_done", "one_success"]))
        specs.append(TaskSpec(task_id=f"t{number}", operator="", upstream=tuple(sorted(parents)), trigger_rule=rule))
    return Topology(Graph(tuple(specs)))


@given(graphs())
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
def test_a_plan_starts_exactly_what_is_queued_and_adds_no_wait_of_its_own(topology):
    parts = plan(topology, steps(topology.roots), {})
    chords = [part for part in parts if isinstance(part, Chord)]
    headers = [chain for part in parts for chain in (part.header if isinstance(part, Chord) else [part])]
    chains = headers + [chord.body for chord in chords]

    assert sorted(chain[0][0] for chain in headers) == sorted(topology.roots)
    every_step = [step for chain in chains for step in chain]
    assert len(every_step) == len(set(every_step))
    for chain in chains:
        assert len(chain) <= LONGEST_CHAIN
        for (before, _), (after, _) in pairwise(chain):
            assert topology.tasks[after].upstream == (before,)
    for chord in chords:
        join = topology.tasks[chord.body[0][0]]
        assert join.trigger_rule not in EAGER_RULES
        assert sorted(join.upstream) == sorted(chain[-1][0] for chain in chord.header)
