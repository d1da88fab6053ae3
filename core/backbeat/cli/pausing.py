"""`backbeat dags pause` and `backbeat dags unpause`."""

from __future__ import annotations

import itertools
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from backbeat.cli.common import (
    DIALECTS,
    MOST_COUNTED,
    confirm,
    dag_argument,
    is_running,
    matching_dags,
    open_client,
    yes_option,
)
from backbeat.cli.output import counted, listed, output_option, remark, show_rows

if TYPE_CHECKING:
    from backbeat.client import Client

_regex_option = click.option(
    "--treat-dag-id-as-regex", "is_regex", is_flag=True, help="Take every DAG in whose id DAG_ID is found."
)


@click.command()
@dag_argument
@_regex_option
@yes_option
@output_option
def pause(dag_id: str, is_regex: bool, yes: bool, output: str) -> None:
    """Stop a DAG from starting runs and tasks.

    \b
    backbeat dags pause '^sales_' --treat-dag-id-as-regex --yes
    """
    client = open_client()
    dag_ids = _chosen(client, "Pause", dag_id, yes) if is_regex else [dag_id]
    for each in dag_ids:
        client.pause(each)
    _report({each: f"DAG {each!r} is paused." for each in dag_ids}, output, is_paused=True)


@click.command()
@dag_argument
@_regex_option
@yes_option
@output_option
def unpause(dag_id: str, is_regex: bool, yes: bool, output: str) -> None:
    """Let a DAG run, and say how many runs are due."""
    client = open_client()
    due = {each: _due(client, each) for each in (_chosen(client, "Unpause", dag_id, yes) if is_regex else [dag_id])}
    for each in due:
        client.unpause(each)
    _report({each: _unpaused(client, each, runs) for each, runs in due.items()}, output, is_paused=False)
    if any(due.values()) and not is_running(client, "scheduler"):
        remark("No scheduler is running. Start `backbeat standalone` or `backbeat scheduler`.")


def _chosen(client: Client, verb: str, pattern: str, yes: bool) -> list[str]:
    dag_ids = matching_dags(client, pattern)
    confirm(f"{verb} {listed(dag_ids)}?", yes)
    return dag_ids


def _due(client: Client, dag_id: str) -> int:
    coming, now = itertools.islice(client.coming_runs(dag_id), MOST_COUNTED + 1), datetime.now(UTC)
    return sum(1 for _ in itertools.takewhile(lambda info: info.run_after <= now, coming))


def _unpaused(client: Client, dag_id: str, due: int) -> str:
    starting = f"More than {MOST_COUNTED:,} catch-up runs" if due > MOST_COUNTED else counted(due, "catch-up run")
    rules = DIALECTS[client.dag(dag_id).spec.dialect]
    return f"DAG {dag_id!r} is unpaused. It follows {rules}'s rules. {starting} will start."


def _report(sentences: dict[str, str], output: str, *, is_paused: bool) -> None:
    click.echo("\n".join(sentences.values()), err=output != "table")
    if output != "table":
        show_rows([{"dag_id": dag_id, "is_paused": is_paused} for dag_id in sentences], output, if_empty="")
