"""`backbeat connections`."""

from __future__ import annotations

import contextlib
import json
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import file_format_option, open_client
from backbeat.cli.output import HIDDEN, Row, counted, fields_of, listed, output_option, remark, show_row, show_rows
from backbeat.errors import BackbeatError, ConflictError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.rules.records import ConnectionRecord

ENV_PREFIX = "AIRFLOW_CONN_"

_PLAIN_FIELDS = "conn_id conn_type host port schema login description"
_EXPORTED_FIELDS = "conn_type description login password host port schema extra"


@click.group()
def connections() -> None:
    """Keep the addresses and logins of other systems."""


@connections.command("list")
@click.option("--conn-id", help="Only this one.")
@click.option("--show-values", is_flag=True, help="List passwords, extras and URIs too.")
@click.option("--hide-sensitive", is_flag=True, help="Show *** for the secrets among them.")
@output_option
def list_connections(conn_id: str | None, show_values: bool, hide_sensitive: bool, output: str) -> None:
    """List the stored Connections, without their secrets."""
    found = [each for each in open_client().vault.connections() if conn_id in (None, each.conn_id)]
    shown = map(_without_secrets, found) if hide_sensitive else found
    rows = [_whole_row(each) if show_values else fields_of(each, _PLAIN_FIELDS) for each in shown]
    show_rows(rows, output, if_empty="There are no Connections.")


@connections.command()
@click.argument("conn_id")
@output_option
def get(conn_id: str, output: str) -> None:
    """Show a Connection with its secrets, from AIRFLOW_CONN_ID or else from the database."""
    show_row(_whole_row(_find(open_client(), conn_id)), output)


@connections.command()
@click.argument("conn_id")
@click.option(
    "--conn-uri", "uri", metavar="URI", help="All of it, as type://login:password@host:port/schema?key=value."
)
@click.option("--conn-json", "as_json", metavar="JSON", help="All of it, as an object.")
@click.option("--conn-type", help="Such as postgres, aws or http.")
@click.option("--conn-host", "host", help="The host.")
@click.option("--conn-port", "port", type=click.IntRange(0, 65535), metavar="PORT", help="The port.")
@click.option("--conn-login", "login", help="The user name.")
@click.option("--conn-password", "password", help="The password.")
@click.option("--conn-schema", "schema", help="The database or schema.")
@click.option("--conn-extra", "extra", metavar="JSON", help="Further settings, as an object.")
@click.option("--conn-description", "description", help="What it is for.")
@click.option("--overwrite", is_flag=True, help="Replace it if it exists.")
def add(conn_id: str, uri: str | None, as_json: str | None, overwrite: bool, **fields: Any) -> None:
    """Store a Connection, given as a URI, as JSON or field by field.

    \b
    backbeat connections add warehouse --conn-uri postgres://etl:secret@db:5432/sales
    backbeat connections add api --conn-type http --conn-host example.com --conn-extra '{"timeout": 5}'
    """
    record = _from_options(conn_id, uri, as_json, {name: value for name, value in fields.items() if value is not None})
    client = open_client()
    if not overwrite and client.vault.connection(conn_id):
        raise ConflictError(f"There is a Connection {conn_id!r} already. To replace it, add --overwrite.")
    client.set_connection(record)
    click.echo(f"Connection {conn_id!r} is stored.")


@connections.command()
@click.argument("conn_id")
def delete(conn_id: str) -> None:
    """Delete a Connection."""
    client = open_client()
    if not client.vault.delete_connection(conn_id):
        raise _not_found(client, conn_id)
    click.echo(f"Connection {conn_id!r} is deleted.")


@connections.command()
@click.argument("conn_id")
def test(conn_id: str) -> None:
    """Have a worker try a Connection with its provider's hook."""
    client = open_client()
    result = client.vault.test_connection(_find(client, conn_id))
    if not result.ok:
        raise BackbeatError(f"Connection {conn_id!r} failed: {result.message}")
    click.echo(result.message)


@connections.command("import")
@click.argument("file", type=click.Path(readable=False))
@click.option("--overwrite", is_flag=True, help="Replace those that are stored already.")
@file_format_option
def import_connections(file: str, overwrite: bool, file_format: str | None) -> None:
    """Store the Connections in a JSON, YAML or .env file: all of them or none.

    Each is a URI or an object. In a .env file, AIRFLOW_CONN_WAREHOUSE is `warehouse`.

    \b
    backbeat connections import connections.yaml --overwrite
    """
    from backbeat.cli import entries

    with entries.importing(file):
        given = entries.read(file, file_format, text_depth=2, env_prefix=ENV_PREFIX)
        records, vault = entries.convert(given, _record), open_client().vault
        kept = set() if overwrite else given.keys() & {each.conn_id for each in vault.connections()}
        vault.set_connections(each for each in records if each.conn_id not in kept)
    click.echo(f"Imported {counted(len(records) - len(kept), 'Connection')}.")
    if kept:
        remark(f"Stored already, and left alone: {listed(sorted(kept))}. To replace them, add --overwrite.")


@connections.command("export")
@click.argument("file", type=click.Path(readable=False))
@file_format_option
@click.option(
    "--serialization-format",
    type=click.Choice(["uri", "json"]),
    help="How a line of a .env file is written. A URI has no description.  [default: uri]",
)
def export_connections(file: str, file_format: str | None, serialization_format: str | None) -> None:
    """Write all Connections, with their secrets, to a file that only you can read, or to standard output for -.

    \b
    backbeat connections export connections.env --serialization-format json
    """
    from backbeat.cli import entries

    is_env = entries.format_of(file, file_format) == "env"
    if serialization_format and not is_env:
        raise click.UsageError("--serialization-format applies only to a .env file.")

    def entry(record: ConnectionRecord) -> object:
        fields = fields_of(record, _EXPORTED_FIELDS)
        return fields if not is_env else json.dumps(fields) if serialization_format == "json" else _as_uri(record)

    stored = open_client().vault.connections()
    entries.write(file, file_format, {each.conn_id: entry(each) for each in stored}, "Connection")


def _as_uri(record: ConnectionRecord) -> str:
    """A host such as jdbc:mysql://db would be read back as another, or not at all."""
    from backbeat.rules.connections import from_uri, to_uri

    uri = to_uri(record)
    with contextlib.suppress(InvalidInputError):
        if (from_uri(record.conn_id, uri).host or "").lower() == (record.host or "").lower():
            return uri
    raise InvalidInputError(
        f"The host of {record.conn_id!r} cannot be written as a URI. Add --serialization-format json."
    )


def _from_options(conn_id: str, uri: str | None, as_json: str | None, fields: dict[str, Any]) -> ConnectionRecord:
    from msgspec.structs import replace

    from backbeat.rules.connections import decode_extra, from_json, from_uri

    if [uri is not None, as_json is not None, bool(fields.keys() - {"extra", "description"})].count(True) != 1:
        raise click.UsageError("Give one of --conn-uri, --conn-json, or --conn-type with the other fields.")
    if decode_extra(fields.get("extra")) is None:
        raise InvalidInputError("""--conn-extra must be a JSON object such as '{"key": 1}'.""")
    base = from_json(conn_id, as_json or "{}") if uri is None else from_uri(conn_id, uri)
    if not (record := replace(base, **fields)).conn_type:
        raise InvalidInputError(f"The Connection {conn_id!r} needs a type, such as postgres or http.")
    return record


def _record(conn_id: str, value: Any) -> ConnectionRecord:
    """`value` is a URI, JSON text or an object. Airflow also takes a list of one."""
    from backbeat.rules.connections import from_json, from_uri

    match value:
        case [str() | dict() as only]:
            return _record(conn_id, only)
        case str():
            return (from_json if value.lstrip().startswith("{") else from_uri)(conn_id, value.strip())
        case dict():
            return _from_fields(conn_id, dict(value))
    raise InvalidInputError(f"The connection {conn_id!r} is neither a URI nor an object.")


def _from_fields(conn_id: str, fields: dict[str, Any]) -> ConnectionRecord:
    from msgspec.structs import replace

    from backbeat.rules.connections import from_json, from_uri

    if fields.pop("conn_id", conn_id) != conn_id:
        raise InvalidInputError(f"The connection {conn_id!r} has another conn_id inside it.")
    if "extra_dejson" in fields:
        if fields.get("extra"):
            raise InvalidInputError(f"The connection {conn_id!r} has both extra and extra_dejson.")
        fields["extra"] = fields.pop("extra_dejson")
    uri = fields.pop("uri", None)
    given = {name: str(value) if type(value) is int else value for name, value in fields.items() if value is not None}
    record = from_json(conn_id, json.dumps(given, default=str))
    return replace(from_uri(conn_id, str(uri)), **fields_of(record, " ".join(given))) if uri else record


def _find(client: Client, conn_id: str) -> ConnectionRecord:
    from backbeat.authoring.secrets import EnvironmentVariablesBackend

    if text := EnvironmentVariablesBackend().get_conn_value(conn_id):
        return _record(conn_id, text)
    if stored := client.vault.connection(conn_id):
        return stored
    raise _not_found(client, conn_id)


def _not_found(client: Client, conn_id: str) -> NotFoundError:
    return NotFoundError.among("Connection", conn_id, (each.conn_id for each in client.vault.connections()))


def _without_secrets(record: ConnectionRecord) -> ConnectionRecord:
    from msgspec.structs import replace

    from backbeat.client.redaction import hide_extra

    return replace(record, password=record.password and HIDDEN, extra=record.extra and hide_extra(record.extra))


def _whole_row(record: ConnectionRecord) -> Row:
    from backbeat.rules.connections import decode_extra, to_uri

    secret = {"password": record.password, "extra_dejson": decode_extra(record.extra), "get_uri": to_uri(record)}
    return fields_of(record, _PLAIN_FIELDS) | secret
