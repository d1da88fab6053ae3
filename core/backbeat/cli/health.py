"""`backbeat health` and `backbeat jobs check`."""

import contextlib
import os

import click

from backbeat.cli.services import PORT
from backbeat.errors import InvalidInputError, UnavailableError
from backbeat.ports import FLOWER_PORT, WEB_PORT

ANSWER_SECONDS = 8
PAGES = {"webserver": (WEB_PORT, "/api/v2/monitor/health"), "flower": (FLOWER_PORT, "/healthcheck")}
JOB_TYPES = {"SchedulerJob": "scheduler", "DagProcessorJob": "scheduler", "TriggererJob": "worker"}


@click.command()
@click.argument("service", type=click.Choice(["scheduler", "worker", *PAGES]))
@click.option("--live", is_flag=True, help="Fail only if it needs a restart, not if Postgres or Redis is away.")
@click.option("-p", "--port", type=PORT, help="The port of the web server or of Flower, if it is not the usual one.")
def health(service: str, live: bool, port: int | None) -> None:
    """Succeed if a service on this host is ready for work.

    It asks the service at BACKBEAT_HEALTH_PORT. Without that setting it looks for a heartbeat in the database, or for
    a page of the web server or of Flower.

    \b
    backbeat health worker --live
    """
    from backbeat.ports import LOOPBACK
    from backbeat.settings import Settings

    settings = Settings.load()
    if settings.health_port:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(settings.health_host, settings.health_host)
        _require_page(service, host, settings.health_port, "/live" if live else "/ready")
    elif live:
        raise InvalidInputError("--live needs BACKBEAT_HEALTH_PORT, set both for the service and for this command.")
    elif service in PAGES:
        usual_port, path = PAGES[service]
        _require_page(service, LOOPBACK, port or usual_port, path)
    else:
        _require_heartbeat(service, os.uname().nodename)
    click.echo(f"The {service} is {'alive' if live else 'ready'}.")


def _require_page(service: str, host: str, port: int, path: str) -> None:
    from http.client import HTTPConnection, HTTPException

    try:
        with contextlib.closing(HTTPConnection(host, port, timeout=ANSWER_SECONDS)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            text = answer.read(200).decode(errors="replace")
    except (OSError, HTTPException) as error:
        raise UnavailableError(f"No {service} answers on port {port}: {error}") from None
    if answer.status != 200:
        raise UnavailableError(f"Port {port} answers {path} with status {answer.status}: {text}")


def _require_heartbeat(kind: str, hostname: str | None) -> None:
    from backbeat.embedded import open_servers
    from backbeat.settings import Settings
    from backbeat.store import services
    from backbeat.store.database import Database
    from backbeat.store.migrate import require_current

    with open_servers(Settings.load()) as servers:
        database = Database(servers.database_url)
        require_current(database)
        with database.session() as session:
            live = session.all(services.LIVE)
    if not any(each.kind == kind and not each.scope and hostname in (None, each.hostname) for each in live):
        raise UnavailableError(f"No {kind} on {hostname or 'any host'} has a recent heartbeat.")


@click.group()
def jobs() -> None:
    """Airflow's health check for schedulers."""


@jobs.command()
@click.option(
    "--job-type",
    type=click.Choice(list(JOB_TYPES)),
    default="SchedulerJob",
    help="A scheduler is the DAG processor too, and a worker is the triggerer.  [default: SchedulerJob]",
)
@click.option("--hostname", help="Only on this host.")
@click.option("--local", is_flag=True, help="Only on the host that this runs on.")
def check(job_type: str, hostname: str | None, local: bool) -> None:
    """Succeed if at least one such service is alive.

    \b
    backbeat jobs check --job-type SchedulerJob --local
    """
    _require_heartbeat(JOB_TYPES[job_type], os.uname().nodename if local else hostname)
    click.echo(f"A {JOB_TYPES[job_type]} is alive.")
