"""The commands that become a service: `scheduler`, `worker`, `webserver` and `flower`."""

import contextlib
import functools
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict, Unpack

import click

from backbeat.cli.common import open_client
from backbeat.cli.output import remark
from backbeat.ports import FLOWER_PORT, WEB_PORT

PORT = click.IntRange(1, 65535)

MODULES = {
    "scheduler": "backbeat_scheduler",
    "worker": "backbeat_workers",
    "webserver": "backbeat_web",
    "flower": "backbeat_web.flower",
}

concurrency_option = click.option(
    "-c", "--concurrency", type=click.IntRange(min=1), metavar="N", help="How many tasks the worker runs at a time."
)
host_option = click.option(
    "-H", "--host", "--hostname", default="127.0.0.1", show_default=True, help="The address to listen on."
)

_FILE = click.Path(path_type=Path, dir_okay=False, readable=False)
_pid_option = click.option("--pid", type=_FILE, help="The file for its process id.  [default: NAME.pid in the home]")
_DAEMON_OPTIONS = (
    click.option("--stdout", type=_FILE, help="With -D, a separate file for standard output."),
    click.option("-l", "--log-file", "--stderr", type=_FILE, help="With -D, its log.  [default: logs/NAME.log]"),
    _pid_option,
    click.option("-D", "--daemon", is_flag=True, help="Run in the background, until `backbeat stop`."),
)


class Daemon(TypedDict):
    daemon: bool
    pid: Path | None
    log_file: Path | None
    stdout: Path | None


def _daemon_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return functools.reduce(lambda made, option: option(made), _DAEMON_OPTIONS, command)


@click.command()
@_daemon_options
def scheduler(**daemon: Unpack[Daemon]) -> None:
    """Read the DAG folder and start runs when they are due.

    It runs no tasks: that takes a worker.

    \b
    backbeat scheduler -D
    """
    from backbeat.settings import Settings

    # Airflow's scheduler runs tasks itself until it is set up otherwise.
    if not Settings.load().broker_url:
        remark("Tasks run in a worker: start `backbeat worker` too, or use `backbeat standalone` for everything.")
    _serve("scheduler", daemon)


@click.command()
@concurrency_option
@click.option("-q", "--queues", metavar="A,B", help="The queues to serve.  [default: default]")
@_daemon_options
def worker(concurrency: int | None, queues: str | None, **daemon: Unpack[Daemon]) -> None:
    """Run tasks. Start as many workers as you need.

    \b
    backbeat worker --concurrency 8 --queues default,gpu
    """
    _serve("worker", daemon, concurrency=concurrency, queues=queues)


@click.command()
@host_option
@click.option("-p", "--port", type=PORT, default=WEB_PORT, show_default=True, help="The port to listen on.")
@_daemon_options
def webserver(host: str, port: int, **daemon: Unpack[Daemon]) -> None:
    """Serve the web pages and the REST API.

    \b
    backbeat webserver --port 8080 -D
    """
    _serve("webserver", daemon, host=host, port=port)


@click.command()
@host_option
@click.option("-p", "--port", type=PORT, default=FLOWER_PORT, show_default=True, help="The port to listen on.")
@_daemon_options
def flower(host: str, port: int, **daemon: Unpack[Daemon]) -> None:
    """Watch workers, queues and tasks in Flower.

    Its controls and its API are off until FLOWER_BASIC_AUTH=user:password sets a login.
    """
    _serve("flower", daemon, host=host, port=port)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MODULES)), metavar="[SERVICE]...")
@_pid_option
def stop(names: tuple[str, ...], pid: Path | None) -> None:
    """Stop services that were started with -D.

    SERVICE is scheduler, worker, webserver or flower, by default all. The command returns once they have ended. A
    worker finishes its tasks first; asked a second time, it stops them.
    """
    from backbeat.cli import background

    if pid and len(names) != 1:
        raise click.UsageError("--pid needs the name of one service.")
    stopped = [name for name in names or MODULES if background.stop(pid or _home() / f"{name}.pid")]
    click.echo(f"Stopped: {', '.join(stopped)}." if stopped else "No such service runs in the background.")


@click.group()
def celery() -> None:
    """Airflow's names for `worker`, `flower` and `stop worker`."""


@celery.command("stop")
@_pid_option
def stop_worker(pid: Path | None) -> None:
    """Stop the worker that was started with -D."""
    click.get_current_context().invoke(stop, names=("worker",), pid=pid)


def as_arguments(**options: object) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def _serve(name: str, daemon: Daemon, **options: Any) -> None:
    from backbeat.cli import background
    from backbeat.embedded.services import service_command

    command = service_command(MODULES[name], *as_arguments(**options))
    if daemon["daemon"]:
        _start_in_background(name, command, daemon, options)
        return
    if daemon["log_file"] or daemon["stdout"]:
        raise click.UsageError("--log-file, --stdout and --stderr need -D. Without it, the log goes to standard error.")
    if daemon["pid"]:
        lock = background.claim(name, daemon["pid"])
        background.record(lock, os.getpid())
        os.set_inheritable(lock.file.fileno(), True)
    # Replace this process, so that signals reach the service and no idle interpreter stays in memory.
    os.execv(command[0], command)


def _start_in_background(name: str, command: list[str], daemon: Daemon, options: dict[str, Any]) -> None:
    from backbeat.cli import background
    from backbeat.ports import listen

    client, log = open_client(), daemon["log_file"] or _home() / "logs" / f"{name}.log"
    address = (options["host"], options["port"]) if "port" in options else None

    def is_ready(pid: int) -> bool:
        return _answers(address) if address else any(each.pid == pid for each in client.services())

    with background.claim(name, daemon["pid"] or _home() / f"{name}.pid") as lock:
        if address:
            listen(*address).close()
        pid = background.start(name, command, lock, log, daemon["stdout"] or log, is_ready)
    stopping = shlex.join(["backbeat", "stop", name, *as_arguments(pid=daemon["pid"])])
    where = f" at http://{address[0]}:{address[1]}" if address else ""
    click.echo(f"The {name} runs in the background{where}, as process {pid}.\n  Log   {log}\n  Stop  {stopping}")


def _answers(address: tuple[str, int]) -> bool:
    """Flower takes its port before it is ready, so a connection alone proves nothing."""
    from http.client import HTTPConnection, HTTPException

    try:
        with contextlib.closing(HTTPConnection(*address, timeout=1)) as connection:
            connection.request("HEAD", "/")
            connection.getresponse()
    except (OSError, HTTPException):
        return False
    return True


def _home() -> Path:
    from backbeat.settings import Settings

    return Settings.load().home
