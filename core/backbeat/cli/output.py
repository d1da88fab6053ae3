"""What commands print: rows in the format that `-o` names, and remarks that stay out of a pipe."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import click

Row = Mapping[str, object]
Command = TypeVar("Command", bound=Callable[..., Any])

HIDDEN = "***"
MOST_LISTED = 10

output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "yaml", "plain"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)


def columns_option(usual: str, others: str = "") -> Callable[[Command], Command]:
    """`--columns`, which gives the command a list of names."""
    known = f"{usual} {others}".split()

    def chosen(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
        names = (text or usual).replace(",", " ").split()
        if unknown := [name for name in names if name not in known]:
            raise click.BadParameter(f"There is no column {unknown[0]!r}. The columns are {', '.join(known)}.")
        return names

    return click.option("--columns", callback=chosen, metavar="A,B", help=f"Any of {', '.join(known)}.")


def remark(text: str) -> None:
    click.echo(text, err=True)


def write_bytes(data: bytes) -> None:
    click.echo(data, nl=False)


def show_rows(rows: Sequence[Row], output: str, *, if_empty: str) -> None:
    if output == "json":
        click.echo(_as_json(rows))
    elif output == "yaml":
        import yaml

        click.echo(yaml.safe_dump(json.loads(_as_json(rows)), sort_keys=False, allow_unicode=True), nl=False)
    elif rows:
        click.echo(_as_columns(rows, ruled=output == "table"))
    else:
        remark(if_empty)


def show_row(row: Row, output: str) -> None:
    """One object with many fields. As in Airflow, a table lists them downwards and JSON holds a list of one."""
    downwards = output in ("table", "plain")
    rows = [{"property": name, "value": value} for name, value in row.items()] if downwards else [row]
    show_rows(rows, output, if_empty="")


def one_line(text: str) -> str:
    """The first line of a user's text, with nothing left in it that a terminal would obey."""
    line = text.strip().partition("\n")[0]
    return line if line.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(map(repr, names[:MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def fields_of(record: object, names: str) -> dict[str, object]:
    return {name: getattr(record, name) for name in names.split()}


def _as_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=datetime.isoformat)


def _as_columns(rows: Sequence[Row], *, ruled: bool) -> str:
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if ruled:
        lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return value.isoformat(timespec="seconds")
        case list() | tuple():
            return ", ".join(map(_cell, value))
        case dict():
            return one_line(_as_json(value, indent=None))
        case _:
            return one_line(str(value))
