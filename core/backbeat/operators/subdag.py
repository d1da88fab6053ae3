"""SubDagOperator, run as a task group."""

from typing import Any

from backbeat.authoring.arguments import unsupported
from backbeat.authoring.dag import DAG
from backbeat.authoring.enums import TriggerRule
from backbeat.authoring.groups import TaskGroup
from backbeat.operators.empty import EmptyOperator

# How Airflow's operator waits for the sub-DAG's run. Here there is no such run.
_WAITING = frozenset({"executor", "session", "mode", "poke_interval", "timeout"})

# These take effect when the operator's work is done, so they belong to the last task.
_AT_THE_END = ("on_success_callback", "post_execute", "outlets")

_ON_ITS_TASKS = "give it to the sub-DAG's tasks, through their `default_args`"
_UNSUPPORTED = {
    "conf": "its tasks see the conf of the parent's run",
    "propagate_skipped_state": "use a TaskGroup, whose skips reach what follows it",
    **dict.fromkeys(("retries", "execution_timeout", "on_failure_callback", "on_retry_callback"), _ON_ITS_TASKS),
}


class SubDagOperator(TaskGroup):
    """Moves the tasks of `subdag` into the parent DAG, between two empty tasks that stand for the operator.

    The first has the operator's trigger rule. The last succeeds, fails or is skipped as the operator would.
    """

    def __init__(
        self,
        *,
        task_id: str,
        subdag: DAG,
        dag: DAG | None = None,
        task_group: TaskGroup | None = None,
        **kwargs: Any,
    ) -> None:
        for name, remedy in _UNSUPPORTED.items():
            if kwargs.pop(name, None):
                raise unsupported(f"SubDagOperator({name}=...)", remedy)
        super().__init__(task_id, dag=dag, parent_group=task_group)
        self.task_id = self.group_id
        self.subdag = subdag
        subdag.parent_dag = self.dag
        options = {name: value for name, value in kwargs.items() if name not in _WAITING}
        ending = {name: options.pop(name) for name in _AT_THE_END if name in options}
        start = EmptyOperator(task_id="subdag_start", task_group=self, **options)
        roots, leaves = subdag.roots, subdag.leaves
        self._adopt(subdag)
        end = EmptyOperator(task_id="subdag_end", task_group=self, **ending)
        end.trigger_rule = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
        start.set_downstream([*roots, end])
        end.set_upstream(leaves)

    def _adopt(self, subdag: DAG) -> None:
        if any(group.mapped_group for group in subdag.task_group_dict.values()):
            raise unsupported("a mapped group in a SubDagOperator", "make the sub-DAG a TaskGroup")
        prefix = self.child_id("")
        for task in subdag.tasks:
            task.own_params = task.params
            task.subdag_prefix = prefix + task.subdag_prefix
            task.upstream_task_ids = {prefix + task_id for task_id in task.upstream_task_ids}
            task.downstream_task_ids = {prefix + task_id for task_id in task.downstream_task_ids}
            task.task_group = None
            self.add(task)
        for name in ("user_defined_macros", "user_defined_filters"):
            setattr(self.dag, name, {**(getattr(subdag, name) or {}), **(getattr(self.dag, name) or {})})
        self.dag.template_searchpath = self.dag.template_folders + subdag.template_folders
