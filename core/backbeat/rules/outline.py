"""A graph's tasks as a tree of groups, some of them folded."""

from collections import defaultdict
from collections.abc import Container, Iterator

from msgspec import Struct

from backbeat.rules.graph import Graph, GroupSpec


class Entry(Struct, frozen=True):
    """A task or a group. The two share one space of ids."""

    id: str
    label: str
    parent_id: str | None
    depth: int
    task_ids: tuple[str, ...]
    """The task itself, or all that lie in the group at any depth."""
    is_group: bool = False
    is_open: bool = False

    def matches(self, text: str) -> bool:
        """Whether its name, or the id of a task in it, has this text in any case."""
        wanted = text.strip().lower()
        return any(wanted in name.lower() for name in (self.label, *self.task_ids))


def outline(graph: Graph, opened: Container[str]) -> list[Entry]:
    """What can be seen when only these groups are open, each group just before its members."""
    groups = {group.group_id: group for group in graph.groups}
    members: dict[str | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task in graph.tasks:
        inner = task.task_id
        for outer in _enclosing(groups, task.group_id):
            members[outer][inner].append(task.task_id)
            inner = outer or ""

    def within(parent_id: str | None, depth: int) -> Iterator[Entry]:
        for name, task_ids in members[parent_id].items():
            if group := groups.get(name):
                yield Entry(name, group.label, parent_id, depth, tuple(task_ids), True, name in opened)
                if name in opened:
                    yield from within(name, depth + 1)
            else:
                short = name.removeprefix(f"{parent_id}.") if parent_id else name
                yield Entry(name, graph.by_id[name].display_name or short, parent_id, depth, (name,))

    return list(within(None, 0))


def _enclosing(groups: dict[str, GroupSpec], group_id: str | None) -> Iterator[str | None]:
    while group_id is not None:
        yield group_id
        group_id = groups[group_id].parent_id
    yield None
