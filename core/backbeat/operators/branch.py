"""Choosing which of a task's children run."""

from collections.abc import Iterable
from typing import Any

from backbeat.authoring.context import Context, get_current_context
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.logs import LoggingMixin, say
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.task_instance import TaskInstance
from backbeat.errors import NotFoundError

Choice = str | Iterable[str] | None


class SkipMixin(LoggingMixin):
    """Lets an operator skip other tasks, whatever their trigger rules."""

    def skip(self, *args: Any, tasks: Iterable[AbstractOperator] | None = None, **_: Any) -> None:
        """Airflow 2 calls it as `skip(dag_run, date, tasks)`, and Airflow 3 as `skip(ti, tasks)`."""
        skipped = args[:3][-1] if tasks is None else tasks
        get_current_context()["task_instance"].skip(task.task_id for task in skipped)

    def skip_all_except(self, ti: TaskInstance, branch_task_ids: Choice) -> None:
        """Skip the children that are neither chosen nor below a chosen task. A group's id chooses its roots."""
        chosen = [task_id for name in _names(branch_task_ids) for task_id in _tasks_named(name, ti.task)]
        say(f"Following {', '.join(chosen) or 'no branch'}.")
        if others := ti.task.downstream_task_ids.difference(chosen):
            ti.skip(sorted(others - ti.task.dag.reachable(chosen)))


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Context, branches_to_execute: Choice) -> Choice:
        choice = branches_to_execute if isinstance(branches_to_execute, str | None) else _names(branches_to_execute)
        self.skip_all_except(context["task_instance"], choice)
        return choice


class BaseBranchOperator(BaseOperator, BranchMixIn):
    """Subclass it and define `choose_branch`."""

    def choose_branch(self, context: Context) -> Choice:
        """The id, or ids, of the tasks or groups to follow. None skips them all."""
        raise NotImplementedError(f"{self.task_type} has no choose_branch() method.")

    def execute(self, context: Context) -> Choice:
        return self.do_branch(context, self.choose_branch(context))


def _names(choice: object) -> list[str]:
    if choice is None:
        return []
    names: list[Any] = list(choice) if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    if not all(isinstance(name, str) for name in names):
        raise AirflowException(f"A branch returns a task id, a list of them, or None, not {choice!r}.")
    return names


def _tasks_named(name: str, branch: AbstractOperator) -> list[str]:
    dag = branch.dag
    for node_id in (branch.subdag_prefix + name, name):
        if dag.has_task(node_id):
            return [node_id]
        if dag.has_task_group(node_id):
            return [root.task_id for root in dag.task_group_dict[node_id].roots]
    raise NotFoundError.among("task or group", name, dag.task_ids, f"DAG {dag.dag_id!r} to branch to")
