"""The commands that describe Backbeat itself: `version`, `info`, `cheat-sheet` and `completion`."""

from collections.abc import Iterator
from pathlib import Path

import click

from backbeat.cli.common import open_client
from backbeat.cli.output import Row, output_option, show_row, show_rows
from backbeat.errors import BackbeatError


@click.command()
def version() -> None:
    """Print Backbeat's version."""
    from importlib import metadata

    click.echo(metadata.version("backbeat"))


@click.command()
@click.option("--anonymize", is_flag=True, help="Leave out host names and your home directory.")
@output_option
def info(anonymize: bool, output: str) -> None:
    """Show versions, folders, servers and running services.

    No secret is shown, so it can go into a bug report.
    """
    import platform
    from importlib import metadata

    from backbeat.providers.environment import installed_providers
    from backbeat.settings import Settings

    settings = Settings.load()
    folders = {name: str(getattr(settings, name)) for name in ("home", "dags_folder", "plugins_folder")}
    row = {
        **{name: metadata.version(name) for name in ("backbeat", "celery", "sqlalchemy")},
        "python": platform.python_version(),
        "system": platform.platform(),
        **{name: path.replace(str(Path.home()), "~") if anonymize else path for name, path in folders.items()},
        "database": _server(settings.database_url, anonymize),
        "broker": _server(settings.broker_url, anonymize),
        **_services(anonymize),
        "providers": [f"{name} {release}" for name, release in sorted(installed_providers().items())],
    }
    show_row(row, output)


@click.command("cheat-sheet")
@output_option
def cheat_sheet(output: str) -> None:
    """List every command, with what it does."""
    found = commands_under(click.get_current_context().find_root().command)
    rows = [
        {"command": f"backbeat {path}", "purpose": command.get_short_help_str(200)}
        for path, command in found
        if not isinstance(command, click.Group)
    ]
    show_rows(rows, output, if_empty="")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    It completes commands, options and DAG ids.

    \b
    backbeat completion bash >> ~/.bashrc
    backbeat completion zsh >> ~/.zshrc
    backbeat completion fish > ~/.config/fish/completions/backbeat.fish
    """
    from click import shell_completion

    completer = shell_completion.get_completion_class(shell)
    assert completer is not None
    click.echo(
        completer(click.get_current_context().find_root().command, {}, "backbeat", "_BACKBEAT_COMPLETE").source()
    )


def commands_under(group: click.Command, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    """Each command and group with the words that name it, in alphabetical order."""
    for name, command in sorted(getattr(group, "commands", {}).items()):
        yield prefix + name, command
        yield from commands_under(command, f"{prefix}{name} ")


def _server(url: str | None, anonymize: bool) -> str:
    import re

    if url is None:
        return "embedded"
    # Only the host and port: a password may come before them or in the query.
    return "external" if anonymize else re.split("[/?]", url.partition("://")[2].rpartition("@")[2])[0]


def _services(anonymize: bool) -> Row:
    """A database that is out of order is what a report is often about."""
    try:
        health = open_client().overview.health()
    except BackbeatError as error:
        return {"problem": type(error).__name__ if anonymize else str(error)}
    return {
        "problem": health.broker_error and ("The broker does not answer." if anonymize else health.broker_error),
        "schedulers": len(health.schedulers),
        "workers": len(health.workers),
        "worker_slots": sum(worker.slots for worker in health.workers),
    }
