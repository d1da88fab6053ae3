"""Help, its examples, completion and the reference page."""

import inspect
import shlex
import subprocess
import sys

import click
import pytest
from click.shell_completion import BashComplete

from backbeat.cli import airflow_habits, backbeat
from backbeat.cli.about import commands_under
from docs import generate

COMMANDS = dict(commands_under(backbeat))
EXAMPLES = sorted(
    {line for each in COMMANDS.values() for line in inspect.cleandoc(each.help).partition("\b\n")[2].splitlines()}
)


def parse(line):
    """Raises if the command, or any of its options, is unknown or lacking."""
    command, words = backbeat, shlex.split(line.partition(" >")[0])[1:]
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    return command.make_context("backbeat", words).params


def test_help_imports_nothing_heavy():
    script = "import sys, backbeat.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"celery", "sqlalchemy", "rich", "msgspec", "pendulum", "yaml"} & set(loaded)


@pytest.mark.parametrize("name", generate.PAGES)
def test_the_reference_is_current(name):
    assert (generate.FOLDER / name).read_text(encoding="utf-8") == generate.page(name), "Run `make docs`."


def test_every_example_is_a_command_that_exists():
    assert len(list(map(parse, EXAMPLES))) > 20


@pytest.mark.parametrize(
    ("line", "understood"),
    [
        ("airflow initdb", {}),
        ("airflow db init", {}),
        ("airflow scheduler -D", {"daemon": True}),
        ("airflow webserver --port 8081 -D -w 4", {"port": 8081, "daemon": True}),
        ("airflow api-server -H ::1", {"host": "::1"}),
        ("airflow api-server --proxy-headers", {}),
        ("airflow celery worker -q a,b -c 2 --without-mingle", {"queues": "a,b", "concurrency": 2}),
        ("airflow dags trigger etl -e 2024-01-01 -v", {"logical_date": "2024-01-01"}),
        ("airflow dags trigger etl -l 2024-01-01", {"logical_date": "2024-01-01"}),
        ("airflow users create -u me -f A -l B -r Admin -e me@example.com", {"lastname": "B", "role": "Admin"}),
    ],
)
def test_airflows_spellings_are_understood(line, understood):
    assert parse(line).items() >= understood.items()


def test_no_flag_has_two_meanings_and_none_that_is_said_to_be_refused_is_taken():
    for path, command in COMMANDS.items():
        flags = [flag for each in command.params for flag in each.opts]
        refused = "/".join(airflow_habits.REFUSED[""] | airflow_habits.REFUSED.get(path, {})).split("/")
        assert len({*flags, *refused}) == len(flags) + len(refused), path
    assert not airflow_habits.ABSENT.keys() & COMMANDS.keys()


def test_a_shell_completes_commands_and_dag_ids(cluster, cli, monkeypatch):
    def offered(*words):
        return [each.value for each in BashComplete(backbeat, {}, "", "").get_completions(list(words[:-1]), words[-1])]

    cluster.add('from backbeat import DAG\nwith DAG("cli_completed"): pass')
    monkeypatch.setenv("BACKBEAT_HOME", str(cluster.home))
    assert offered("dags", "tr") == ["trigger"]
    assert offered("dags", "trigger", "cli_comp") == ["cli_completed"]
    assert "_BACKBEAT_COMPLETE=zsh_complete" in cli("completion zsh").stdout
