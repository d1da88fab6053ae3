"""What people type from habit: Airflow's other names, its flags that change nothing here, and what is not offered.

Any other flag is refused by its name, so none that would change a result is ever passed over.
"""

import copy
from typing import cast

import click

from backbeat.cli.about import commands_under

ALIASES = {
    "api-server": "webserver",
    "celery flower": "flower",
    "celery worker": "worker",
    "dags clear": "tasks clear",
    "db init": "db migrate",
    "db upgrade": "db migrate",
    "initdb": "db migrate",
    "resetdb": "db reset",
    "tasks failed-deps": "tasks why",
    "upgradedb": "db migrate",
}

# A flag that takes a value ends in "=".
IGNORED: dict[str, tuple[str, ...]] = {
    "--skip-serve-logs": ("scheduler", "worker"),
    "--without-gossip": ("worker",),
    "--without-mingle": ("worker",),
    "--proxy-headers": ("webserver",),
    "-w/--workers=": ("webserver",),
    "-k/--workerclass=": ("webserver",),
    "-t/--worker-timeout=": ("webserver",),
    "-l/--local": ("dags list", "dags list-import-errors", "dags backfill"),
    "-y/--yes": ("dags backfill", "backfill create"),
    "-x/--donot-pickle": ("dags backfill",),
    "--continue-on-failures": ("dags backfill",),
    "--use-executor": ("dags test",),
    "--no-replace-microseconds": ("dags trigger",),
    "-x/--exclude-subdags": ("tasks clear",),
    "-X/--exclude-parentdag": ("tasks clear",),
    "-o/--output=": ("pools set", "pools delete"),
    "--color=": ("connections get", "connections delete"),
    "-m/--use-migration-files": ("db migrate", "db reset"),
    "--no-reserialize-dags": ("db migrate",),
    "--allow-multiple": ("jobs check",),
    "--limit=": ("jobs check",),
}

_VERBOSE = "-v/--verbose"

_ONE_FOLDER = "There is one DAG folder. Set BACKBEAT_DAGS_FOLDER to use another."
_WHOLE_RUNS = "A backfill runs whole DAGs as they are written. To run some tasks again, use `backbeat tasks clear`."

# By command, with "" for all of them, and then by flags.
REFUSED: dict[str, dict[str, str]] = {
    "": {"-S/--subdir/--bundle-name": _ONE_FOLDER},
    "dags backfill": {
        "-t/--task-regex/-m/--mark-success/-i/--ignore-dependencies/--disable-retry/--pool": _WHOLE_RUNS,
    },
    "dags test": {
        "-f/--dagfile-path": _ONE_FOLDER,
        "--mark-success-pattern": "Every task runs. To try one alone, use `backbeat tasks test`.",
        "--show-dagrun/--save-dagrun/--imgcat-dagrun": "Use `backbeat tasks states-for-dag-run` or `dags show`.",
    },
    "dags show": {"--imgcat": "Use --save, or the drawing that it prints."},
    "tasks test": {"-m/--post-mortem": "The task runs in a process that has no terminal."},
    "scheduler": {"-n/--num-runs": "It runs until it is stopped."},
    "webserver": {"--ssl-cert/--ssl-key": "Put a proxy that serves HTTPS in front of it."},
    "worker": {"-a/--autoscale": "Use --concurrency, and start more workers."},
    "flower": {
        "-A/--basic-auth": "Set FLOWER_BASIC_AUTH, which other users cannot see.",
        "-u/--url-prefix": "Set FLOWER_URL_PREFIX.",
    },
}

ABSENT: dict[str, str] = {
    "triggerer": "Workers run the triggers of deferred tasks.",
    "dag-processor": "The scheduler reads the DAG folder.",
    "dags show-dependencies": "`backbeat assets list` shows which DAGs feed which.",
    "dags list-jobs": "`backbeat info` counts the running services.",
    "tasks run": "Use `backbeat tasks test`, or `backbeat tasks clear` to run it in its run.",
    "users remove-role": "A user has one role. Change it with `backbeat users set-role`.",
    "roles": "The roles are Admin, Op, User and Viewer, and cannot be changed.",
    "connections create-default-connections": "Add those that you need with `backbeat connections add`.",
    "db downgrade": "Restore a backup that the earlier release made.",
}


def accommodate(root: click.Group) -> None:
    """Add the ignored flags and the aliases."""
    commands = {"": root, **dict(commands_under(root))}
    for flags, paths in IGNORED.items():
        for path in paths:
            commands[path].params.append(_ignored(flags))
    for command in commands.values():
        if not isinstance(command, click.Group) and all(each.name != "verbose" for each in command.params):
            command.params.append(_ignored(_VERBOSE))
    for alias, path in ALIASES.items():
        group, _, name = alias.rpartition(" ")
        twin = copy.copy(commands[path])
        twin.short_help = f"The same as `{path}`."
        twin.hidden = not group
        cast(click.Group, commands[group]).add_command(twin, name)


def explain(error: click.ClickException) -> str:
    path = " ".join(error.ctx.command_path.split()[1:]) if isinstance(error, click.UsageError) and error.ctx else ""
    if isinstance(error, click.NoSuchCommand) and (typed := f"{path} {error.command_name}".strip()) in ABSENT:
        return f"Backbeat has no `{typed}`. {ABSENT[typed]}"
    if isinstance(error, click.NoSuchOption):
        for flags, remedy in (REFUSED[""] | REFUSED.get(ALIASES.get(path, path), {})).items():
            if error.option_name in flags.split("/"):
                return f"Backbeat does not honour {error.option_name}. {remedy}"
        ignored = {name for flags in (*IGNORED, _VERBOSE) for name in flags.removesuffix("=").split("/")}
        near = [name for name in error.possibilities or () if name not in ignored]
        return click.NoSuchOption(error.option_name, possibilities=near).format_message()
    return " ".join(error.format_message().split())


def _ignored(flags: str) -> click.Option:
    names = flags.removesuffix("=").split("/")
    return click.Option(names, is_flag=not flags.endswith("="), hidden=True, expose_value=False)
