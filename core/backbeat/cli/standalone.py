"""`backbeat standalone`."""

from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING, NoReturn

import click

from backbeat.cli.output import remark
from backbeat.cli.services import PORT, as_arguments, concurrency_option
from backbeat.errors import BackbeatError
from backbeat.ports import FLOWER_PORT, WEB_PORT

if TYPE_CHECKING:
    from backbeat.embedded.services import Services
    from backbeat.settings import Settings

WATCH_SECONDS = 2

# A service that ends sooner than this after its start would only end again.
SETTLED_SECONDS = 10


@click.command()
@click.option("-p", "--port", type=PORT, default=WEB_PORT, show_default=True, help="The web server's port.")
@click.option("--flower-port", type=PORT, default=FLOWER_PORT, show_default=True, help="Flower's port.")
@concurrency_option
def standalone(port: int, flower_port: int, concurrency: int | None) -> None:
    """Run everything on this machine until Ctrl-C.

    That is a scheduler, a worker, the web server and Flower. One that dies is started again.
    """
    from msgspec.structs import replace

    from backbeat.embedded import open_servers
    from backbeat.embedded.servers import usable
    from backbeat.embedded.services import Services
    from backbeat.ports import LOOPBACK, is_listening, listen
    from backbeat.settings import Settings

    settings = Settings.load()
    settings = replace(settings, flower_url=settings.flower_url or f"http://{LOOPBACK}:{flower_port}")
    with listen(LOOPBACK, port), listen(LOOPBACK, flower_port, "--flower-port"):
        # Before the servers: were their first start cut short, the home would no longer be new.
        if not settings.home.exists():
            with usable(settings.home):
                _add_examples(settings)
    with contextlib.suppress(KeyboardInterrupt), open_servers(settings), Services(settings) as services:
        services.start("scheduler", "backbeat_scheduler")
        services.start("worker", "backbeat_workers", *as_arguments(concurrency=concurrency))
        services.start("webserver", "backbeat_web", *as_arguments(host=LOOPBACK, port=port))
        services.start("flower", "backbeat_web.flower", *as_arguments(host=LOOPBACK, port=flower_port))
        while not (is_listening(port) and is_listening(flower_port)):
            services.check()
            time.sleep(0.05)
        click.echo(
            "Backbeat is running. Ctrl-C stops it.\n"
            f"  Web     http://{LOOPBACK}:{port}\n"
            f"  Login   {_login(settings)}\n"
            f"  DAGs    {settings.dags_folder}\n"
            f"  Flower  http://{LOOPBACK}:{flower_port}\n"
            f"  Logs    {settings.home / 'logs'}"
        )
        _keep_running(settings, services)


def _login(settings: Settings) -> str:
    from backbeat.client import Client
    from backbeat.client.accounts import FIRST_ADMIN

    with Client(settings=settings) as client:
        if password := client.accounts.create_first_admin():
            return f"{FIRST_ADMIN}, with the password {password} (shown only this once)"
    return "as before; `backbeat users reset-password` sets a new password"


def _add_examples(settings: Settings) -> None:
    """Only in the home: a DAG folder elsewhere is the user's own."""
    from importlib.resources import files

    if not settings.dags_folder.is_relative_to(settings.home):
        return
    settings.dags_folder.mkdir(parents=True, exist_ok=True)
    for example in files("backbeat_examples").iterdir():
        if example.name.endswith(".py"):
            (settings.dags_folder / example.name).write_bytes(example.read_bytes())
    click.echo("This home is new, so it has example DAGs, paused. `backbeat dags list` shows them.")


def _keep_running(settings: Settings, services: Services) -> NoReturn:
    from backbeat.embedded import open_servers

    while True:
        time.sleep(WATCH_SECONDS)
        # Opening them again restarts an embedded server that has died.
        with open_servers(settings):
            for service in services.started:
                if ending := service.ending():
                    if time.monotonic() - service.started_at < SETTLED_SECONDS:
                        raise BackbeatError(ending)
                    remark(f"{ending}. Starting it again.")
                    service.start()
