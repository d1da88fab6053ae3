"""What commands share."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.output import remark
from backbeat.errors import BackbeatError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Client, Run

DIALECTS = {"airflow2": "Airflow 2", "airflow3": "Airflow 3", "backbeat": "Backbeat"}

# Counting further would keep the person waiting.
MOST_COUNTED = 10_000

ID = click.IntRange(1, 2**63 - 1)

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
file_format_option = click.option(
    "--file-format",
    "--format",
    type=click.Choice(["json", "yaml", "env"], case_sensitive=False),
    help="The format of FILE.  [default: by its name, or json for -]",
)


class TakesNegatives(click.Command):
    """Click takes -5 for an option. Told to pass over every unknown one, it would make "-serer" of "-server"."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(re.fullmatch(r"-[\d.]+", word) for word in args)
        return super().parse_args(ctx, args)


def at_least(least: int) -> Callable[[str], int]:
    """The type of a number that Postgres can hold. `click.IntRange` would print that limit in every help."""
    return click.IntRange(least, 2**31 - 1).__call__


def open_client() -> Client:
    """A client that is closed when the command ends."""
    from backbeat.client import Client

    return click.get_current_context().with_resource(Client()).telling(remark)


def open_synced_client() -> Client:
    """One that sees the DAG folder as it is now."""
    client = open_client()
    client.sync()
    return client


def confirm(question: str, yes: bool) -> None:
    """Return only if the person agrees, or has said so with --yes."""
    with contextlib.suppress(click.Abort):
        if yes or click.confirm(question, err=True):
            return
    raise BackbeatError("Nothing was changed. To go ahead without being asked, add --yes.")


def find_run(client: Client, dag_id: str, when: str | None) -> Run:
    """The run that has `when` as its id or its logical date. Without it, the latest."""
    from backbeat.rules.dates import parse_date
    from backbeat.rules.records import RunQuery

    zone = client.dag(dag_id).spec.timezone
    found = client.find_runs(RunQuery(dag_ids=(dag_id,), run_ids=(when,) if when else None, newest_first=True, limit=1))
    if when and not found and when[0].isdigit():
        # Tables show dates to the second, and people paste those.
        date = parse_date(when, zone)
        end = date.replace(microsecond=date.microsecond or 999_999)
        found = client.find_runs(RunQuery(dag_ids=(dag_id,), earliest=date, latest=end, limit=1))
    if not found:
        which = f"no run with the id or logical date {when!r}" if when else "no runs yet"
        raise NotFoundError(f"DAG {dag_id!r} has {which}. See `backbeat dags list-runs {dag_id}`.")
    return found[0]


def matching_dags(client: Client, pattern: str) -> list[str]:
    """The ids in which a regular expression is found."""
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InvalidInputError(f"{pattern!r} is not a regular expression: {error}.") from None
    if not (dag_ids := [dag.dag_id for dag in client.dags() if search(dag.dag_id)]):
        raise NotFoundError(f"No DAG's id matches {pattern!r}.")
    return dag_ids


def remark_unless_served(client: Client) -> None:
    if not is_running(client, "worker"):
        remark("No worker is running, so the run will wait. Start `backbeat standalone` or `backbeat worker`.")


def is_running(client: Client, kind: str) -> bool:
    """Whether a scheduler or worker is there for everyone's runs, and not just for one command's."""
    return any(service.kind == kind and not service.scope for service in client.services())


def json_object(_context: click.Context, option: click.Parameter, text: str | None) -> dict[str, Any] | None:
    """The callback of an option whose value is a JSON object."""
    if text is None:
        return None
    wanted = f"""{max(option.opts, key=len)} must be a JSON object such as '{{"key": 1}}'"""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{wanted}: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidInputError(f"{wanted}, not {text[:40]}.")
    return value


conf_option = click.option("-c", "--conf", callback=json_object, metavar="JSON", help="Values for the run's conf.")


def _complete_dag_id(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from backbeat.client import Client

    with contextlib.suppress(BackbeatError), Client() as client:
        return [dag.dag_id for dag in client.dags() if dag.dag_id.startswith(typed)]
    return []


dag_argument = click.argument("dag_id", shell_complete=_complete_dag_id)
run_argument = click.argument("when", metavar="[RUN]", required=False)
task_argument = click.argument("task_id")
map_index_option = click.option(
    "--map-index", type=at_least(-1), default=-1, metavar="N", help="Which instance of a mapped task."
)
