"""From tasks that have just been queued to the chains and chords that carry them and their successors.

A plan is only transport. Each step still has to be queued in Postgres before it can be claimed, and whatever a
plan cannot express (an N shape, an eager rule, a fan wider than its limits) is published when it becomes ready.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from backbeat.rules.graph import UNMAPPED, TaskSpec
from backbeat.rules.topology import Topology
from backbeat.rules.trigger_rules import EAGER_RULES

LONGEST_CHAIN = 8
"""Celery copies the rest of a chain, and a chord's body, into every message."""

Step = tuple[str, int]
"""A task id and a map index."""

Chain = tuple[Step, ...]


class Chord(Struct, frozen=True):
    header: tuple[Chain, ...]
    body: Chain


def route(queue: str, scope: str) -> str:
    """The Redis list for a task's queue. A private scope has one list for all of its tasks."""
    return f"private.{scope}" if scope else queue


def plan(topology: Topology, queued: Iterable[Step], lengths: Mapping[str, int]) -> list[Chain | Chord]:
    """`lengths` has the number of instances of each task that has just been expanded."""
    lengths = {**topology.fixed_lengths, **lengths}
    chains = [_chain_from(topology, step) for step in queued]
    joins: dict[str, list[Chain]] = defaultdict(list)
    for chain in chains:
        if join := _join_after(topology, chain[-1][0]):
            joins[join.task_id].append(chain)

    chords: dict[Chain, Chord] = {}
    for join_id, header in joins.items():
        parents = [topology.tasks[parent] for parent in topology.tasks[join_id].upstream]
        # An unknown length counts as too many for any header.
        width = sum(lengths.get(task.task_id, len(header) + 1) if task.expansion else 1 for task in parents)
        if len(header) == width > 1:
            chords.update(dict.fromkeys(header, Chord(tuple(header), _chain_from(topology, (join_id, UNMAPPED)))))

    # A chord takes the place of its first member, which keeps the order of priority.
    return [chords.get(chain, chain) for chain in chains if chain not in chords or chords[chain].header[0] is chain]


def _chain_from(topology: Topology, step: Step) -> Chain:
    task_id, map_index = step
    chain = [step]
    while len(chain) < LONGEST_CHAIN and (successor := _successor(topology, topology.tasks[task_id])):
        task_id = successor.task_id
        chain.append((task_id, map_index))
    return tuple(chain)


def _only_child(topology: Topology, task_id: str) -> TaskSpec | None:
    children = topology.children[task_id]
    return children[0] if len(children) == 1 else None


def _successor(topology: Topology, task: TaskSpec) -> TaskSpec | None:
    child = _only_child(topology, task.task_id)
    if child is None or len(child.upstream) > 1 or child.trigger_rule == "always":
        return None
    one_to_one = (task.expansion is None and child.expansion is None) or topology.index_to_index(task, child)
    return child if one_to_one else None


def _join_after(topology: Topology, task_id: str) -> TaskSpec | None:
    child = _only_child(topology, task_id)
    return child if child and child.expansion is None and child.trigger_rule not in EAGER_RULES else None
