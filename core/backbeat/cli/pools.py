"""`backbeat pools`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import TakesNegatives, file_format_option, open_client
from backbeat.cli.output import Row, counted, fields_of, output_option, show_rows
from backbeat.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from backbeat.engine.pools import PoolSize


@click.group()
def pools() -> None:
    """Limit how many tasks use something at a time."""


@pools.command("list")
@output_option
def list_pools(output: str) -> None:
    """List the pools, with their sizes and use."""
    show_rows(list(_rows().values()), output, if_empty="There are no pools.")


@pools.command()
@click.argument("name")
@output_option
def get(name: str, output: str) -> None:
    """Show one pool."""
    if name not in (rows := _rows()):
        raise NotFoundError.among("pool", name, rows)
    show_rows([rows[name]], output, if_empty="")


@pools.command("set", cls=TakesNegatives)
@click.argument("name")
@click.argument("slots", type=int)
@click.argument("description", required=False)
@click.option("--include-deferred", is_flag=True, help="Deferred tasks keep their slots.")
def set_pool(name: str, slots: int, description: str | None, include_deferred: bool) -> None:
    """Create or resize a pool. -1 slots is no limit.

    \b
    backbeat pools set warehouse 4 "Queries at a time"
    """
    open_client().set_pool(name, slots, description, include_deferred=include_deferred)
    click.echo(f"Pool {name!r} has {'no limit' if slots < 0 else counted(slots, 'slot')}.")


@pools.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a pool."""
    open_client().delete_pool(name)
    click.echo(f"Pool {name!r} is deleted.")


@pools.command("import")
@click.argument("file", type=click.Path(readable=False))
@file_format_option
def import_pools(file: str, file_format: str | None) -> None:
    """Create or resize the pools in a JSON or YAML file: all of them or none.

    \b
    backbeat pools import pools.json
    """
    from backbeat.cli import entries

    with entries.importing(file):
        sizes = entries.convert(entries.read(file, _without_env(file, file_format), text_depth=1), _size)
        open_client().set_pools(sizes)
    click.echo(f"Imported {counted(len(sizes), 'pool')}.")


@pools.command("export")
@click.argument("file", type=click.Path(readable=False))
@file_format_option
def export_pools(file: str, file_format: str | None) -> None:
    """Write all pools to a JSON or YAML file, or to standard output for -."""
    from backbeat.cli import entries

    file_format = _without_env(file, file_format)
    sizes = {pool.name: fields_of(pool, "slots description include_deferred") for pool in open_client().pools()}
    entries.write(file, file_format, sizes, "pool")


def _without_env(file: str, given: str | None) -> str:
    from backbeat.cli import entries

    if (file_format := entries.format_of(file, given)) == "env":
        raise InvalidInputError("A .env file cannot hold pools. Use JSON or YAML.")
    return file_format


def _size(name: str, fields: Any) -> PoolSize:
    import msgspec

    from backbeat.engine.pools import PoolSize

    try:
        given = msgspec.convert(fields, dict[str, Any])
        if unknown := [key for key in given if key not in PoolSize.__struct_fields__ and given[key] is not None]:
            raise msgspec.ValidationError(f"it has no field {unknown[0]!r}")
        return msgspec.convert(given | {"name": name}, PoolSize, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"Pool {name!r} cannot be used: {error}.") from None


def _rows() -> dict[str, Row]:
    import msgspec

    fields = map(msgspec.structs.asdict, open_client().pools())
    return {(name := pool.pop("name")): {"pool": name, **pool} for pool in fields}
