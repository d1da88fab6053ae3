"""Each task's priority: its weight and, by its weight rule, those of all its descendants or all its ancestors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from backbeat.authoring.enums import WeightRule
from backbeat.authoring.node import AbstractOperator


def priorities(tasks: Sequence[AbstractOperator]) -> dict[str, int]:
    """`tasks` are in topological order."""
    totals = {task.task_id: task.priority_weight for task in tasks}
    for rule, order in ((WeightRule.DOWNSTREAM, tasks[::-1]), (WeightRule.UPSTREAM, tasks)):
        if any(task.weight_rule == rule for task in tasks):
            totals.update(_totals(order, rule))
    return totals


def _totals(order: Sequence[AbstractOperator], rule: WeightRule) -> Iterator[tuple[str, int]]:
    """A set of tasks is the bits of one integer, so a long chain costs little more than a short one."""
    of_weight: dict[int, int] = defaultdict(int)
    reached: dict[str, int] = {}
    for position, task in enumerate(order):
        bits = 1 << position
        of_weight[task.priority_weight] |= bits
        relatives = task.get_direct_relative_ids(upstream=rule is WeightRule.UPSTREAM)
        for relative in relatives:
            bits |= reached[relative]
        reached[task.task_id] = bits
        if relatives and task.weight_rule == rule:
            yield task.task_id, sum(weight * (bits & having).bit_count() for weight, having in of_weight.items())
