"""`backbeat tasks`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli import clear, logs
from backbeat.cli.common import (
    dag_argument,
    find_run,
    json_object,
    map_index_option,
    open_client,
    run_argument,
    task_argument,
)
from backbeat.cli.output import fields_of, output_option, remark, show_rows, write_bytes
from backbeat.errors import BackbeatError, InvalidInputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from backbeat.rules.graph import Graph


@click.group(commands=[clear.clear, logs.logs])
def tasks() -> None:
    """Look at, try out and clear a DAG's tasks."""


@tasks.command("list")
@dag_argument
@click.option("-t", "--tree", is_flag=True, help="Indent each task under those that it depends on.")
@click.option("-o", "--output", type=click.Choice(["table", "json", "yaml", "plain"]), help="List their settings too.")
def list_tasks(dag_id: str, tree: bool, output: str | None) -> None:
    """Print a DAG's task ids, each after those that it depends on.

    \b
    backbeat tasks list etl --tree
    """
    if tree and output:
        raise click.UsageError("Give --tree or --output, not both.")
    graph = open_client().graph(dag_id)
    if output:
        rows = [fields_of(task, "task_id operator upstream trigger_rule pool queue") for task in graph.tasks]
        show_rows(rows, output, if_empty="It has no tasks.")
    else:
        click.echo("\n".join(_tree(graph) if tree else graph.by_id))


@tasks.command()
@dag_argument
@task_argument
@run_argument
@map_index_option
def state(dag_id: str, task_id: str, when: str | None, map_index: int) -> None:
    """Print a task's state in a run.

    RUN is a run id or a logical date, by default the latest run.

    \b
    backbeat tasks state etl load 2024-01-15
    """
    client = open_client()
    run = find_run(client, dag_id, when)
    # A run has no task instances until it starts.
    is_to_come = run.record.start_date is None and task_id in client.graph(dag_id).by_id and not run.tasks()
    click.echo("none" if is_to_come else run.task(task_id, map_index).state)


@tasks.command("states-for-dag-run")
@dag_argument
@run_argument
@output_option
def states_for_dag_run(dag_id: str, when: str | None, output: str) -> None:
    """List the tasks of a run, with their states.

    RUN is a run id or a logical date, by default the latest run.
    """
    run = find_run(open_client(), dag_id, when)
    of_run = fields_of(run, "dag_id run_id logical_date") if output in ("json", "yaml") else {}
    rows = [of_run | fields_of(task, "task_id map_index state try_number start_date end_date") for task in run.tasks()]
    show_rows(rows, output, if_empty=f"Run {run.run_id} has not started.")


@tasks.command()
@dag_argument
@task_argument
@run_argument
@map_index_option
def why(dag_id: str, task_id: str, when: str | None, map_index: int) -> None:
    """Say what a task is waiting for.

    RUN is a run id or a logical date, by default the latest run.

    \b
    backbeat tasks why etl load
    """
    run = find_run(open_client(), dag_id, when)
    click.echo(run.why(task_id, None if map_index < 0 else run.task(task_id, map_index).map_index))


@tasks.command()
@dag_argument
@task_argument
@run_argument
@map_index_option
def render(dag_id: str, task_id: str, when: str | None, map_index: int) -> None:
    """Print a task's templated fields, and run nothing.

    RUN is a run id or any logical date, by default now. Secrets are masked.

    \b
    backbeat tasks render etl load 2024-01-15
    """
    _try_out(dag_id, task_id, when, None, map_index, render_only=True)


@tasks.command()
@dag_argument
@task_argument
@run_argument
@click.option("-t", "--task-params", callback=json_object, metavar="JSON", help="Values for the task's params.")
@click.option("--env-vars", callback=json_object, metavar="JSON", help="Variables for the task's environment.")
@click.option("-n", "--dry-run", is_flag=True, help="Only print its templated fields.")
@map_index_option
def test(
    dag_id: str,
    task_id: str,
    when: str | None,
    task_params: dict[str, Any] | None,
    env_vars: dict[str, Any] | None,
    dry_run: bool,
    map_index: int,
) -> None:
    """Run one task here and now, whatever it depends on, and record nothing.

    RUN is a run id or any logical date, by default now. If there is such a run, the task can read its XComs.

    \b
    backbeat tasks test etl load 2024-01-15 --task-params '{"region": "eu"}'
    """
    try:
        os.environ.update({"AIRFLOW_TEST_MODE": "True", **(env_vars or {})})
    except (TypeError, ValueError, OSError) as error:
        raise InvalidInputError(f"--env-vars must map names to texts: {error}.") from None
    ending = _try_out(dag_id, task_id, when, task_params, map_index, render_only=dry_run)
    if not dry_run:
        remark(f"Task {task_id!r} {'succeeded' if ending == 'success' else 'was skipped'}.")


def _try_out(
    dag_id: str, task_id: str, when: str | None, conf: dict[str, Any] | None, map_index: int, *, render_only: bool
) -> str:
    index = None if map_index < 0 else map_index
    outcome = open_client().test_task(
        dag_id, task_id, when, conf=conf, map_index=index, output=write_bytes, render_only=render_only
    )
    if outcome.ending not in ("success", "skipped"):
        raise BackbeatError(f"Task {task_id!r} {'cannot be rendered' if render_only else 'failed'}: {outcome.error}")
    return outcome.ending


def _tree(graph: Graph) -> Iterator[str]:
    """What follows a task is shown once, or a few diamonds in a row would take millions of lines."""
    pending, seen = [(task, 0) for task in reversed(graph.tasks) if not task.upstream], set()
    while pending:
        task, depth = pending.pop()
        children, is_repeat = graph.children[task.task_id], task.task_id in seen
        yield f"{'    ' * depth}{task.task_id} ({task.operator}){' ...' if children and is_repeat else ''}"
        if not is_repeat:
            seen.add(task.task_id)
            pending += [(child, depth + 1) for child in reversed(children)]
