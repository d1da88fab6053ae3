"""`backbeat dags show`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from backbeat.cli.common import dag_argument, open_client
from backbeat.cli.output import remark
from backbeat.errors import BackbeatError, InvalidInputError

if TYPE_CHECKING:
    from backbeat.rules.graph import Graph

_OWN_FORMATS = {".txt": "text", ".svg": "svg", ".dot": "dot", ".gv": "dot"}
_GRAPHVIZ_FORMATS = (".png", ".pdf", ".jpg")


@click.command()
@dag_argument
@click.option(
    "-s",
    "--save",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    help="Save it as .svg, .dot or .txt or, if Graphviz is installed, as .png, .pdf or .jpg.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "svg", "dot"]),
    default="text",
    show_default=True,
    help="What to print.",
)
def show(dag_id: str, save: Path | None, output: str) -> None:
    """Draw a DAG's graph.

    One that is too wide or too tangled for the terminal is listed instead, each task with those that it depends on.

    \b
    backbeat dags show etl
    backbeat dags show etl --save etl.svg
    """
    suffix = save.suffix.lower() if save else ""
    if save and suffix not in (known := (*_OWN_FORMATS, *_GRAPHVIZ_FORMATS)):
        raise InvalidInputError(f"The name {save} must end in one of {', '.join(known)}.")
    graph = open_client().graph(dag_id)
    if save is None:
        click.echo(_picture(dag_id, graph, output))
        return
    data = f"{_picture(dag_id, graph, _OWN_FORMATS.get(suffix, 'dot'))}\n".encode()
    try:
        save.write_bytes(data if suffix in _OWN_FORMATS else _through_graphviz(data, suffix))
    except OSError as error:
        raise InvalidInputError(f"{save} cannot be written: {error.strerror}.") from None
    remark(f"Saved {save}.")


def _picture(dag_id: str, graph: Graph, kind: str) -> str:
    import shutil

    from backbeat.cli.pictures import dot, svg, text

    if kind == "text":
        return text.picture(graph, shutil.get_terminal_size((120, 0)).columns)
    return svg.picture(dag_id, graph) if kind == "svg" else dot.picture(dag_id, graph)


def _through_graphviz(source: bytes, suffix: str) -> bytes:
    import shutil
    import subprocess

    if not (program := shutil.which("dot")):
        raise BackbeatError(f"A {suffix} file needs Graphviz's `dot`, which is not installed. An .svg needs nothing.")
    result = subprocess.run([program, f"-T{suffix[1:]}"], input=source, capture_output=True)
    if result.returncode:
        raise BackbeatError(f"Graphviz failed: {result.stderr.decode(errors='replace')}")
    return result.stdout
