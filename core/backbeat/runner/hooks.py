"""What runs just before and after `execute`: an operator's methods, and the functions given under their names."""

from typing import Any

from backbeat.authoring.context import Context
from backbeat.authoring.operator import BaseOperator


def run_pre_execute(task: BaseOperator, context: Context) -> None:
    if not task.dag.dialect.runs_hooks_beside_methods:
        task.pre_execute(context=context)
        return
    BaseOperator.pre_execute(task, context)
    task._pre_execute_hook = None  # Or a method that calls `super()` would run it again.
    task.pre_execute(context)


def run_post_execute(task: BaseOperator, context: Context, result: Any) -> None:
    if not task.dag.dialect.runs_hooks_beside_methods:
        task.post_execute(context=context, result=result)
        return
    BaseOperator.post_execute(task, context, result)
    task._post_execute_hook = None
    task.post_execute(context)
