"""Printing a task's templated fields as a try would see them, without running it."""

import sys

from backbeat.authoring.context import use_context
from backbeat.authoring.dag import DAG
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.mapping import MappedOperator
from backbeat.authoring.task_instance import TaskInstance
from backbeat.rules.work import Assignment, Ending, Outcome
from backbeat.runner.endings import outcome_of
from backbeat.runner.tries import Reporter


def render_try(dag: DAG, assignment: Assignment, reporter: Reporter) -> None:
    outcome = Outcome(Ending.SUCCESS)
    try:
        _print_fields(TaskInstance(assignment.task, DagRun(assignment.run, dag), assignment))
    except Exception as error:
        outcome = outcome_of(error)
    sys.stdout.flush()
    reporter.outcome(outcome)


def _print_fields(ti: TaskInstance) -> None:
    context = ti.get_template_context()
    use_context(context)
    if isinstance(ti.task, MappedOperator):
        ti.task = context["task"] = ti.task.unmap(context)
    ti.task.resolve_template_files()
    ti.task.render_template_fields(context)
    for name in ti.task.template_fields:
        print(f"# {name}\n{_readable(getattr(ti.task, name))}\n")


def _readable(value: object) -> str:
    """Not `repr`, whose escapes would keep a secret from being recognised and masked."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and value:
        return "\n".join(f"{key}: {_readable(item)}" for key, item in value.items())
    if isinstance(value, list | tuple) and value:
        return "\n".join(f"- {_readable(item)}" for item in value)
    return str(value)
