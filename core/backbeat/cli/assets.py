"""`backbeat assets`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import at_least, json_object, open_synced_client, remark_unless_served
from backbeat.cli.output import Row, columns_option, fields_of, listed, output_option, show_row, show_rows
from backbeat.cli.runs import run_row
from backbeat.errors import ConflictError, NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.client.overview import AssetSummary
    from backbeat.rules.records import AssetEventRecord

_name_option = click.option("--name", help="The asset's name.")
_uri_option = click.option("--uri", help="The asset's URI.")


@click.group()
def assets() -> None:
    """Look at and update assets (datasets)."""


@assets.command("list")
@columns_option("name uri producers consumers")
@output_option
def list_assets(columns: list[str], output: str) -> None:
    """List the assets, with the DAGs that update each and those that are scheduled on it."""
    rows = map(_row, open_synced_client().overview.assets())
    show_rows([{name: row[name] for name in columns} for row in rows], output, if_empty="No DAG names an asset.")


@assets.command()
@_name_option
@_uri_option
@output_option
def details(name: str | None, uri: str | None, output: str) -> None:
    """Show an asset, and when it was last updated."""
    client = open_synced_client()
    asset = _find(client, name, uri)
    updated_at = next((event.timestamp for event in client.listing.last_asset_events([asset.key])), None)
    show_row({**_row(asset), "updated_at": updated_at}, output)


@assets.command()
@_name_option
@_uri_option
@output_option
def materialize(name: str | None, uri: str | None, output: str) -> None:
    """Trigger the DAG that updates an asset.

    \b
    backbeat assets materialize --uri s3://lake/orders
    """
    client = open_synced_client()
    asset = _find(client, name, uri)
    dag_ids = _producers(asset)
    if len(dag_ids) != 1:
        who = f"{listed(dag_ids)} all update it. Trigger one of them" if dag_ids else "no DAG updates it"
        raise ConflictError(f"Asset {asset.name!r} cannot be materialized: {who}.")
    show_rows([run_row(client.trigger(dag_ids[0]), output)], output, if_empty="")
    remark_unless_served(client)


@assets.command()
@_name_option
@_uri_option
@click.option("--extra", callback=json_object, metavar="JSON", help="Values for the event's extra.")
@output_option
def emit(name: str | None, uri: str | None, extra: dict[str, Any] | None, output: str) -> None:
    """Say that an asset has been updated, which starts the DAGs that are scheduled on it.

    \b
    backbeat assets emit --name orders --extra '{"rows": 120}'
    """
    from backbeat.rules.graph import AssetSpec

    client = open_synced_client()
    asset = _find(client, name, uri)
    event = client.emit_asset_event(AssetSpec(asset.uri or asset.name, asset.name), extra)
    show_rows([_event_row(event)], output, if_empty="")


@assets.command()
@_name_option
@_uri_option
@click.option("--limit", type=at_least(1), default=50, show_default=True, metavar="N", help="How many.")
@output_option
def events(name: str | None, uri: str | None, limit: int, output: str) -> None:
    """List the updates of one asset or of all, newest first."""
    from backbeat.store.paging import Condition, Paging

    client = open_synced_client()
    where = (Condition("keys", "any", [_find(client, name, uri).key]),) if name or uri else ()
    found = client.listing.asset_events(Paging(where=where, order_by=("-id",), limit=limit)).items
    show_rows(list(map(_event_row, found)), output, if_empty="There are no events.")


def _find(client: Client, name: str | None, uri: str | None) -> AssetSummary:
    if not (name or uri):
        raise click.UsageError("Give --name or --uri.")
    known = client.overview.assets()
    for asset in known:
        if name in (None, asset.name) and uri in (None, asset.uri):
            return asset
    raise NotFoundError.among("asset", name or uri or "", (each.name if name else each.uri or "" for each in known))


def _row(asset: AssetSummary) -> Row:
    return {"name": asset.name, "uri": asset.uri, "producers": _producers(asset), "consumers": asset.consumers}


def _producers(asset: AssetSummary) -> list[str]:
    return sorted(set(asset.producers))


def _event_row(event: AssetEventRecord) -> Row:
    return {"id": event.id, "uri": event.asset.uri} | fields_of(event, "timestamp source_dag_id source_run_id extra")
