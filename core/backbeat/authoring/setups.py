"""Setup and teardown tasks, and the `with` block that puts work between them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from backbeat.authoring import scopes
from backbeat.authoring.edges import DependencyMixin, connect
from backbeat.authoring.enums import TriggerRule
from backbeat.authoring.exceptions import AirflowException

if TYPE_CHECKING:
    from backbeat.authoring.node import AbstractOperator


class SetupScope:
    """`with create >> delete:` runs the tasks made in the block after `create` and before `delete`."""

    def __init__(self, task: AbstractOperator) -> None:
        if task.is_setup:
            self.setups = [task]
            self.teardowns = [child for child in task.downstream_list if child.is_teardown]
        elif task.is_teardown:
            self.setups = [parent for parent in task.upstream_list if parent.is_setup]
            self.teardowns = [task]
        else:
            raise AirflowException(f"{task.task_id!r} is neither a setup nor a teardown, so it cannot open a block.")
        self._members: list[AbstractOperator] = []

    def add_task(self, task: DependencyMixin) -> None:
        """Include a task that was made before the block."""
        self._members.extend(task.roots)

    def close(self, outer: SetupScope | None) -> None:
        if work := [task for task in self._members if not (task.is_setup or task.is_teardown)]:
            connect(self.setups, [task for task in work if not task.upstream_task_ids] or work[0])
            connect([task for task in work if not task.downstream_task_ids] or work[-1], self.teardowns)
        if outer:
            connect([task for task in outer.setups if task not in self.setups], self.setups)
            connect(self.teardowns, [task for task in outer.teardowns if task not in self.teardowns])


class SetupTeardownMixin(DependencyMixin):
    """What a task and its output have in common: either can be made a setup or a teardown."""

    def as_setup(self) -> Self:
        for task in self.roots:
            task.is_setup = True
        return self

    def as_teardown(
        self,
        *,
        setups: DependencyMixin | Iterable[DependencyMixin] = (),
        on_failure_fail_dagrun: bool | None = None,
    ) -> Self:
        """It runs once its parents have ended, if one of its `setups` succeeded."""
        for task in self.roots:
            task.is_teardown = True
            task.trigger_rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
            if on_failure_fail_dagrun is not None:
                task.on_failure_fail_dagrun = on_failure_fail_dagrun
        for setup in [setups] if isinstance(setups, DependencyMixin) else setups:
            for task in setup.leaves:
                task.is_setup = True
            connect(setup, self)
        return self

    def __enter__(self) -> SetupScope:
        scope = SetupScope(self.roots[0])
        scopes.current.open_setups.append(scope)
        return scope

    def __exit__(self, *_: object) -> None:
        still_open = scopes.current.open_setups
        still_open.pop().close(still_open[-1] if still_open else None)
