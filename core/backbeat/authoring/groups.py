"""Task groups: a prefix for ids, shared `default_args`, and one end of an edge."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from backbeat.authoring import scopes
from backbeat.authoring.edges import DependencyMixin
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.helpers import validate_key
from backbeat.rules.graph import MAX_TASKS

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.expansion import Expansion
    from backbeat.authoring.node import AbstractOperator


class TaskGroup(DependencyMixin):
    """Tasks made inside `with TaskGroup("load"):` get ids like `load.orders`."""

    dag: DAG
    group_id = ""
    mapped_group: MappedTaskGroup | None = None
    """The group itself, or the one around it, that is mapped."""
    prefix_group_id = False
    default_args: Mapping[str, Any] = {}

    def __init__(
        self,
        group_id: str = "",
        prefix_group_id: bool = True,
        parent_group: TaskGroup | None = None,
        dag: DAG | None = None,
        default_args: Mapping[str, Any] | None = None,
        tooltip: str = "",
        ui_color: str = "CornflowerBlue",
        ui_fgcolor: str = "#000",
        add_suffix_on_collision: bool = False,
        group_display_name: str = "",
        doc_md: str | None = None,
    ) -> None:
        if prefix_group_id or not group_id:
            validate_key(group_id)
        dag, parent = scopes.place(dag, parent_group)
        if dag is None or parent is None:
            raise AirflowException(f"Task group {group_id!r} must be made inside a DAG, or be given one.")
        if add_suffix_on_collision:
            # Airflow also counts a group of that name at the top of the DAG as a collision.
            group_id = parent.unused_label(dag.task_group.unused_label(group_id))
        self.dag = dag
        self.task_group = parent
        self.label = group_id
        self.group_id = parent.child_id(group_id)
        self.prefix_group_id = prefix_group_id
        self.default_args = {**parent.default_args, **(default_args or {})}
        self.mapped_group = parent.mapped_group
        self.tooltip, self.group_display_name, self.doc_md = tooltip, group_display_name, doc_md
        self.ui_color, self.ui_fgcolor = ui_color, ui_fgcolor
        self.children: dict[str, AbstractOperator | TaskGroup] = {}
        dag.ids.claim(self.group_id)
        dag.task_group_dict[self.group_id] = parent.children[self.group_id] = self

    def __enter__(self) -> Self:
        scopes.current.open_groups.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        scopes.current.open_groups.pop()

    def __repr__(self) -> str:
        return f"<TaskGroup: {self.group_id}>"

    def __iter__(self) -> Iterator[AbstractOperator]:
        """Its tasks, and those of the groups in it."""
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                yield from child
            else:
                yield child

    iter_tasks = __iter__

    @property
    def node_id(self) -> str:
        return self.group_id

    @property
    def dag_id(self) -> str:
        return self.dag.dag_id

    @property
    def is_root(self) -> bool:
        return self.task_group is None

    @property
    def parent_group(self) -> TaskGroup | None:
        return self.task_group

    def child_id(self, label: str) -> str:
        return f"{self.group_id}.{label}" if self.prefix_group_id else label

    def unused_label(self, label: str) -> str:
        """`label`, or if a child has it, the same with the next suffix: `load__1`, `load__2`."""
        return self.dag.ids.unused(self.child_id(label)).removeprefix(self.child_id(""))

    def get_child_by_label(self, label: str) -> AbstractOperator | TaskGroup:
        return self.children[self.child_id(label)]

    def has_task(self, task: AbstractOperator) -> bool:
        return task in iter(self)

    def add(self, task: AbstractOperator) -> AbstractOperator:
        """A task that is in the DAG already moves here, and keeps its id."""
        if task.task_group is None:
            if len(self.dag.task_dict) >= MAX_TASKS:
                raise AirflowException(f"DAG {self.dag.dag_id!r} is over the limit of {MAX_TASKS:,} tasks.")
            task.task_id = self.child_id(task.task_id)
            self.dag.ids.claim(task.task_id)
            self.dag.task_dict[task.task_id] = task
        elif task.dag is self.dag:
            del task.task_group.children[task.task_id]
        else:
            raise AirflowException(f"Task {task.task_id!r} is in DAG {task.dag_id!r}, so it cannot join {self.dag!r}.")
        task._dag, task.task_group = self.dag, self
        self.children[task.task_id] = task
        return task

    @property
    def roots(self) -> list[AbstractOperator]:
        tasks = {task.task_id: task for task in self}
        return [task for task in tasks.values() if tasks.keys().isdisjoint(task.upstream_task_ids)]

    @property
    def leaves(self) -> list[AbstractOperator]:
        """Teardowns are passed by: what follows the group waits for the work that they clean up after."""
        tasks = {task.task_id: task for task in self}

        def is_last(task: AbstractOperator) -> bool:
            below = [tasks[task_id] for task_id in task.downstream_task_ids if task_id in tasks]
            return all(child.is_teardown for child in below) and not (task.is_setup and below)

        return [task for task in tasks.values() if not task.is_teardown and is_last(task)]

    def get_roots(self) -> Iterator[AbstractOperator]:
        return iter(self.roots)

    def get_leaves(self) -> Iterator[AbstractOperator]:
        return iter(self.leaves)


class RootGroup(TaskGroup):
    """`dag.task_group`: holds whatever is in no other group."""

    def __init__(self, dag: DAG) -> None:
        self.dag = dag
        self.children = {}


class MappedTaskGroup(TaskGroup):
    """Each of its tasks has an instance for every input, which depends only on the same instance of the others."""

    def __init__(self, expansion: Expansion, **options: Any) -> None:
        super().__init__(**options)
        if self.mapped_group is not None:
            raise AirflowException(f"Group {self.group_id!r} is in a mapped group, so it cannot be mapped itself.")
        self.mapped_group = self
        self.expansion = expansion

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.set_upstream(self.expansion.sources)
