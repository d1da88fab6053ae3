"""Edges between tasks: `>>`, `<<`, labels and the chain functions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

from backbeat.authoring.exceptions import AirflowException

if TYPE_CHECKING:
    from backbeat.authoring.groups import TaskGroup
    from backbeat.authoring.node import AbstractOperator

Nodes: TypeAlias = "DependencyMixin | Sequence[DependencyMixin]"
_Other = TypeVar("_Other", bound=Nodes)


class DependencyMixin:
    """Whatever can stand beside `>>`: a task, its output, a group or a label."""

    task_group: TaskGroup | None = None
    """The group that holds it."""

    @property
    def roots(self) -> Sequence[AbstractOperator]:
        """The tasks that an incoming edge reaches."""
        raise NotImplementedError

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        """The tasks that an outgoing edge starts from."""
        raise NotImplementedError

    def set_downstream(self, task_or_task_list: Nodes, edge_modifier: EdgeModifier | None = None) -> None:
        connect(self, task_or_task_list, edge_modifier.label if edge_modifier else None)

    def set_upstream(self, task_or_task_list: Nodes, edge_modifier: EdgeModifier | None = None) -> None:
        connect(task_or_task_list, self, edge_modifier.label if edge_modifier else None)

    def __rshift__(self, other: _Other) -> _Other:
        self.set_downstream(other)
        return other

    def __lshift__(self, other: _Other) -> _Other:
        self.set_upstream(other)
        return other

    def __rrshift__(self, other: Nodes) -> Self:
        self.set_upstream(other)
        return self

    def __rlshift__(self, other: Nodes) -> Self:
        self.set_downstream(other)
        return self


class EdgeModifier(DependencyMixin):
    """Names the edges that pass through it: `check >> Label("no errors") >> load`."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self._above: list[DependencyMixin] = []
        self._below: list[DependencyMixin] = []

    def set_upstream(self, task_or_task_list: Nodes, edge_modifier: EdgeModifier | None = None) -> None:
        self._above += _as_list(task_or_task_list)
        connect(task_or_task_list, self._widened(self._below), self.label)

    def set_downstream(self, task_or_task_list: Nodes, edge_modifier: EdgeModifier | None = None) -> None:
        self._below += _as_list(task_or_task_list)
        connect(self._widened(self._above), task_or_task_list, self.label)

    def _widened(self, nodes: list[DependencyMixin]) -> list[DependencyMixin]:
        """In Airflow, a labelled edge that crosses a group's border starts from the whole group."""
        if len({node.task_group for node in (*self._above, *self._below)}) == 1:
            return nodes
        return [node.task_group if node.task_group and not node.task_group.is_root else node for node in nodes]


Label = EdgeModifier


def connect(upstream: Nodes, downstream: Nodes, label: str | None = None) -> None:
    """Put all of `downstream` after all of `upstream`. A group stands for the tasks that it holds at this moment."""
    parents: list[AbstractOperator] = []
    children: list[AbstractOperator] = []
    for node in _as_list(upstream):
        if isinstance(node, EdgeModifier):
            node.set_downstream(downstream)
        else:
            parents += node.leaves
    for node in _as_list(downstream):
        if isinstance(node, EdgeModifier):
            node.set_upstream(upstream)
        else:
            children += node.roots
    for parent in parents:
        for child in children:
            _link(parent, child, label)


def _as_list(nodes: Nodes) -> Sequence[DependencyMixin]:
    if isinstance(nodes, DependencyMixin):
        return (nodes,)
    for node in nodes if isinstance(nodes, list | tuple) else (nodes,):
        if not isinstance(node, DependencyMixin):
            hint = " Call it first." if callable(node) else ""
            raise TypeError(f"An edge joins tasks, task groups or lists of them, not {node!r}.{hint}")
    return nodes


def _link(parent: AbstractOperator, child: AbstractOperator, label: str | None) -> None:
    dag = parent.get_dag() or child.get_dag()
    if dag is None:
        raise AirflowException(
            f"Neither {parent.task_id!r} nor {child.task_id!r} is in a DAG, so no edge can join them."
        )
    for task in (parent, child):
        if task.get_dag() is not dag:
            dag.add_task(task)
    parent.downstream_task_ids.add(child.task_id)
    child.upstream_task_ids.add(parent.task_id)
    if label:
        dag.edge_labels[parent.task_id, child.task_id] = label


def chain(*tasks: Nodes) -> None:
    """Join each argument to the next. Two neighbouring lists are joined item by item."""
    for above, below in pairwise(tasks):
        if isinstance(above, DependencyMixin) or isinstance(below, DependencyMixin):
            connect(above, below)
        elif len(above) == len(below):
            for pair in zip(above, below, strict=True):
                connect(*pair)
        else:
            raise AirflowException(
                f"chain() pairs neighbouring lists, but their lengths are {len(above)} and {len(below)}. "
                "chain_linear() joins every item to every item."
            )


def chain_linear(*elements: Nodes) -> None:
    """Join everything in each argument to everything in the next."""
    for above, below in pairwise(elements):
        connect(above, below)


def cross_downstream(from_tasks: Sequence[DependencyMixin], to_tasks: Nodes) -> None:
    connect(from_tasks, to_tasks)
