"""`backbeat variables`."""

from __future__ import annotations

import contextlib
import json
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import TakesNegatives, file_format_option, open_client
from backbeat.cli.output import HIDDEN, counted, listed, output_option, remark, show_rows
from backbeat.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.engine.vault import VariableRecord

ENV_PREFIX = "AIRFLOW_VAR_"

# How Airflow 3 writes a Variable that has a description.
_DESCRIBED = {"value", "description"}


@click.group()
def variables() -> None:
    """Keep values that DAGs read with `Variable.get`."""


@variables.command("list")
@click.option("--show-values", is_flag=True, help="List the values and descriptions too.")
@click.option("--hide-sensitive", is_flag=True, help="Show *** for every value.")
@output_option
def list_variables(show_values: bool, hide_sensitive: bool, output: str) -> None:
    """List the keys of the stored Variables."""
    rows = [
        {"key": each.key}
        | ({"val": HIDDEN if hide_sensitive else each.value, "description": each.description} if show_values else {})
        for each in open_client().vault.variables()
    ]
    show_rows(rows, output, if_empty="There are no Variables.")


@variables.command()
@click.argument("key")
@click.option("-d", "--default", help="What to print if there is no such Variable.")
@click.option("-j", "--json", "is_json", is_flag=True, help="Read the value as JSON.")
def get(key: str, default: str | None, is_json: bool) -> None:
    """Print a Variable, from AIRFLOW_VAR_KEY or else from the database."""
    if (value := _from_environment(key)) is None:
        client = open_client()
        if not (stored := client.vault.variable(key)):
            if default is None:
                raise _not_found(client, key)
            click.echo(default)
            return
        value = stored.value
    if is_json:
        try:
            value = _as_text(json.loads(value))
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"The Variable {key!r} is not JSON: {error}.") from None
    click.echo(value, color=True)  # Or click would strip escape sequences from the value.


@variables.command("set", cls=TakesNegatives)
@click.argument("key")
@click.argument("value")
@click.option("--description", help="What it is for.  [default: the one that it has]")
@click.option("-j", "--json", "is_json", is_flag=True, help="Store VALUE as a JSON string, in quotes, as Airflow does.")
def set_variable(key: str, value: str, description: str | None, is_json: bool) -> None:
    """Create or change a Variable.

    \b
    backbeat variables set region eu
    backbeat variables set -- java_options -server
    backbeat variables set limits '{"rows": 100}' --description "Read with deserialize_json=True"
    """
    client = open_client()
    if description is None and (stored := client.vault.variable(key)):
        description = stored.description
    client.set_variable(key, json.dumps(value) if is_json else value, description)
    click.echo(f"Variable {key!r} is set.")
    if _from_environment(key) is not None:
        remark(f"{ENV_PREFIX}{key.upper()} is set too, and is read first.")


@variables.command()
@click.argument("key")
def delete(key: str) -> None:
    """Delete a Variable. As in Airflow, it is no error if there is none."""
    client = open_client()
    if client.vault.delete_variable(key):
        click.echo(f"Variable {key!r} is deleted.")
    else:
        remark(str(_not_found(client, key)))


@variables.command("import")
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "-a",
    "--action-on-existing-key",
    "action",
    type=click.Choice(["overwrite", "fail", "skip"]),
    default="overwrite",
    show_default=True,
    help="What to do where a key is stored already.",
)
@file_format_option
def import_variables(file: str, action: str, file_format: str | None) -> None:
    """Set the Variables in a JSON, YAML or .env file: all of them or none.

    A value that is not text is stored as JSON. In a .env file, AIRFLOW_VAR_REGION sets `region`.

    \b
    backbeat variables import variables.json -a skip
    """
    from backbeat.cli import entries

    with entries.importing(file):
        given = entries.read(file, file_format, text_depth=1, env_prefix=ENV_PREFIX)
        described = any(isinstance(value, dict) and value.keys() == _DESCRIBED for value in given.values())
        records = entries.convert(given, lambda key, value: _record(key, value, described=described))
        vault = open_client().vault
        kept = set() if action == "overwrite" else given.keys() & {each.key for each in vault.variables()}
        if kept and action == "fail":
            raise InvalidInputError(f"These are stored already: {listed(sorted(kept))}.")
        vault.set_variables(each for each in records if each.key not in kept)
    click.echo(f"Imported {counted(len(records) - len(kept), 'Variable')}.")
    if described:
        unwrapped = listed([key for key, value in given.items() if _is_wrapper(value)])
        remark(f'Of {unwrapped} only the "value" is the value, as in Airflow 3. Airflow 2 would keep the whole object.')
    if kept:
        remark(f"Stored already, and left alone: {listed(sorted(kept))}.")


@variables.command("export")
@click.argument("file", type=click.Path(readable=False))
@click.option("--no-descriptions", is_flag=True, help="For Airflow 2, which would take them for part of the value.")
@file_format_option
def export_variables(file: str, no_descriptions: bool, file_format: str | None) -> None:
    """Write all Variables to a file that only you can read, or to standard output for -.

    \b
    backbeat variables export variables.json
    """
    from backbeat.cli import entries

    is_env, stored = entries.format_of(file, file_format) == "env", open_client().vault.variables()
    values = {each.key: each.value if is_env else _as_data(each.value) for each in stored}
    described = [each for each in stored if each.description and not (is_env or no_descriptions)]
    values |= {each.key: {"value": values[each.key], "description": each.description} for each in described}
    entries.write(file, file_format, values, "Variable")
    if described:
        remark("Descriptions are written as Airflow 3 reads them. For Airflow 2, add --no-descriptions.")


def _record(key: str, value: Any, *, described: bool) -> VariableRecord:
    """Only in a file of Airflow 3's form is {"value": ...} a wrapper, and not the value itself."""
    from backbeat.engine.vault import VariableRecord

    description = None
    if described and _is_wrapper(value):
        value, description = value["value"], value.get("description")
    elif isinstance(value, dict) and "value" in value:
        remark(f'{key!r} is taken whole, as in Airflow 2. Airflow 3 would keep only its "value".')
    try:
        record = VariableRecord(key, _as_text(value), description and str(description))
        record.value.encode()
    except (TypeError, ValueError):
        raise InvalidInputError(f"The value of {key!r} is neither text nor JSON.") from None
    return record


def _is_wrapper(value: Any) -> bool:
    return isinstance(value, dict) and "value" in value and value.keys() <= _DESCRIBED


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2)


def _as_data(text: str) -> Any:
    """Decoded, if importing that gives the same text again. Airflow 3 would unwrap an object that has a "value"."""
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(text)
        if json.dumps(value, indent=2, allow_nan=False) == text and not isinstance(value, str):
            return text if isinstance(value, dict) and "value" in value else value
    return text


def _from_environment(key: str) -> str | None:
    from backbeat.authoring.secrets import EnvironmentVariablesBackend

    return EnvironmentVariablesBackend().get_variable(key)


def _not_found(client: Client, key: str) -> NotFoundError:
    return NotFoundError.among("Variable", key, (each.key for each in client.vault.variables()))
