"""The `backbeat` command.

Its modules import only click at the top, and the rest inside each command, so that `--help` answers at once.
"""

import atexit
import gc
import signal
import sys
from typing import NoReturn

import click

from backbeat.cli import (
    about,
    airflow_habits,
    assets,
    backfill,
    check,
    config,
    connections,
    dags,
    db,
    doctor,
    health,
    import_airflow,
    init,
    pools,
    providers,
    rotate_key,
    services,
    standalone,
    tasks,
    users,
    variables,
)
from backbeat.cli.output import one_line, remark
from backbeat.errors import BackbeatError

INTERRUPTED = 128 + signal.SIGINT


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="backbeat")
def backbeat() -> None:
    """Run Airflow DAG files on Celery, Redis and Postgres.

    DAG files are read from BACKBEAT_DAGS_FOLDER (default: ~/backbeat/dags). Unless BACKBEAT_DATABASE_URL and
    BACKBEAT_BROKER_URL are set, commands share a private Postgres and Redis in BACKBEAT_HOME (default: ~/backbeat).
    """


for command in (
    about.cheat_sheet,
    about.completion,
    about.info,
    about.version,
    assets.assets,
    backfill.backfill,
    check.check,
    config.config,
    connections.connections,
    dags.dags,
    db.db,
    doctor.doctor,
    health.health,
    health.jobs,
    import_airflow.import_airflow,
    init.init,
    pools.pools,
    providers.providers,
    rotate_key.rotate_key,
    services.celery,
    services.flower,
    services.scheduler,
    services.stop,
    services.webserver,
    services.worker,
    standalone.standalone,
    tasks.tasks,
    users.users,
    variables.variables,
):
    backbeat.add_command(command)
airflow_habits.accommodate(backbeat)


def main() -> NoReturn:
    # A quarter of a short command's time would go on looking for garbage among the modules that it imports.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Leave through the `with` blocks, which stop what the command started. `nohup` is respected.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    run(sys.argv[1:])


def run(arguments: list[str]) -> NoReturn:
    """Carry out a command line, and exit with its status. An error that a person can act on is one line."""
    try:
        sys.exit(backbeat.main(arguments, prog_name="backbeat", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(airflow_habits.explain(error), error.exit_code)
    except BackbeatError as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(INTERRUPTED)


def _fail(message: str, status: int) -> NoReturn:
    remark(f"Error: {one_line(message)}")
    sys.exit(status)
