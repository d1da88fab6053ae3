"""`backbeat init`."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from backbeat.errors import InvalidInputError

NEXT_STEPS = """
In {folder}:
  pytest                                         tests the DAG
  BACKBEAT_DAGS_FOLDER=dags backbeat standalone  runs it, with the web pages
  deploy/make-secrets && docker compose up       does so in containers{condition}"""


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False), default=".")
def init(folder: Path) -> None:
    """Start a project: a DAG, its test and a compose file.

    FOLDER is by default the present one. A file that is there already is kept as it is.

    \b
    backbeat init pipelines
    """
    source = _source()
    for name, content in [*_starter_files(), (".env", _compose_settings(source).encode())]:
        click.echo(f"{'Wrote' if _create(folder / name, content) else 'Kept '} {folder / name}")
    condition = "" if source else ", once SOURCE is set in .env"
    click.echo(NEXT_STEPS.format(folder=shlex.quote(str(folder.absolute())), condition=condition))


def _starter_files() -> Iterator[tuple[str, bytes]]:
    from importlib.resources import as_file, files

    with as_file(files("backbeat_examples") / "starter") as starter:
        for path in sorted(starter.rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                yield str(path.relative_to(starter)), path.read_bytes()


def _source() -> str:
    """The folder or the git commit that Backbeat was installed from, as Docker names a build's context, or nothing."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("backbeat").read_text("direct_url.json") or "{}")
    if not origin.keys() & {"dir_info", "vcs_info"}:
        return ""
    url = urlsplit(origin["url"])
    return unquote(url.path) if url.scheme == "file" else f"{origin['url']}#{origin['vcs_info']['commit_id']}"


def _compose_settings(source: str) -> str:
    return (
        "# The settings of compose.yml on this machine. deploy/make-secrets adds its passwords.\n"
        "DAGS_FOLDER=./dags\n"
        "# What the image is built from: the path or the URL of Backbeat's git repository.\n"
        f"SOURCE='{source}'\n"
    )


def _create(path: Path, content: bytes) -> bool:
    """False if something has that name already."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() or path.is_symlink():
            return False
        path.touch(mode=0o777 if content.startswith(b"#!") else 0o666, exist_ok=False)
        path.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"{error.filename or path} cannot be made: {error.strerror}.") from None
    return True
