"""Writes the reference pages from the code that they describe. Run it with `make docs`."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click
import griffe
import msgspec

import backbeat as package
from backbeat.cli import airflow_habits, backbeat
from backbeat.cli.about import commands_under
from backbeat.settings import AIRFLOW_OPTIONS, PREFIX, Settings

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by `make docs`. Change the code or docs/generate.py, and not this file. -->"

CLI_INTRODUCTION = """\
# Command line

Commands have Airflow's names and flags, and take the spellings of both Airflow 2 and 3. `backbeat COMMAND --help`
shows what is on this page, and `backbeat completion` sets up a shell.

- **Output.** `-o` takes `table`, `json`, `yaml` or `plain`. Results go to standard output, and remarks to standard
  error. JSON is always a list, and its dates are ISO 8601.
- **Exit status.** 0 is success, 1 a failure, 2 a mistake in the command line and 130 Ctrl-C. An error is one line.
- **Dates.** One without an offset is in the DAG's time zone.
- **Questions.** Clearing, deleting a DAG, resetting the database and pausing by a pattern ask first. A script adds
  `--yes`.

## Import and export files

`variables`, `connections` and `pools` read and write Airflow's files. `-` is standard input or output. An import names
any entry that it cannot use, and then stores nothing. An exported file is open to its owner alone.

| Format | How it is read |
|---|---|
| JSON | An object, by name. A name that appears twice is refused. |
| YAML | The same. Variables and the fields of Connections are kept as typed: `0123`, `1.10` and `no` stay so. |
| .env | `NAME=value` lines, with `export`, quotes and comments, and no `$` expansion. If any name begins with \
`AIRFLOW_VAR_` (for Connections, `AIRFLOW_CONN_`), only those are imported, in lower case and without it. |

A Variable written as `{"value": ..., "description": ...}` is Airflow 3's form for one with a description. Airflow 2
does not know it, and reads only JSON: for that, export with `--no-descriptions`.
"""


SETTINGS_INTRODUCTION = """\
# Settings

Settings are environment variables, which every command, service and `Client` reads when it starts. One that is unset
takes the value of Airflow's option for it: `AIRFLOW__SECTION__KEY`, or else that key in the airflow.cfg of
`AIRFLOW_CONFIG` or `AIRFLOW_HOME`. `backbeat config list` shows each value and where it came from, with secrets hidden.

[E-mail and secrets backends](variables-and-connections.md) are set up with Airflow's own options.
"""

API_INTRODUCTION = """\
# Python API

[Submitting runs from Python](client.md) and [Writing DAGs](writing-dags.md) show these names in use. The package is
typed, so an editor has the type of each argument.
"""

LANGUAGE_INTRODUCTION = """\
## The DAG language

Each of these is imported from `backbeat`, and most also by their `airflow` paths. A few arguments are taken only to be
[ignored or refused](airflow-differences.md).
"""

CLIENT_CLASSES = {
    "Client": "client.client.Client",
    "client.vault": "client.vault.Vault",
    "client.accounts": "client.accounts.Accounts",
    "Run": "client.run.Run",
}
CLIENT_RECORDS = ("DagRecord", "TaskRecord", "ConnectionRecord", "RunQuery")
NOT_CONSTRUCTED = ("DagRun", "TaskInstance", "TriggerRule", "Variable", "WeightRule")

# What Backbeat's own parts build on, and programs have no use for.
PLUMBING = {"over", "telling", "perform", "actor", "installation", "assignment", "by_own_clock"}


def cli_reference() -> Iterator[str]:
    yield CLI_INTRODUCTION
    commands = [(path, command) for path, command in commands_under(backbeat) if path not in airflow_habits.ALIASES]
    top = [(f"[{path}](#{path})", each.get_short_help_str(200)) for path, each in commands if " " not in path]
    yield "## Commands\n"
    yield table(("Command", "Purpose"), top)
    for path, command in commands:
        yield from _command(path, command)
    yield from _habits()


def _command(path: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command, info_name=f"backbeat {path}")
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\n")
    yield f"{'###' if ' ' in path else '##'} {path}\n"
    if not isinstance(command, click.Group):
        yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`\n"
    yield f"{text.strip()}\n"
    if aliases := [f"`{alias}`" for alias, target in airflow_habits.ALIASES.items() if target == path]:
        yield f"Also {', '.join(aliases)}.\n"
    options = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    if rows := [(f"`{flags}`", meaning) for flags, meaning in filter(None, options)]:
        yield table(("Option", "Meaning"), rows)
    if examples:
        yield f"<!-- not run: it names a DAG or a file of your own -->\n```sh\n{examples}\n```\n"


def _habits() -> Iterator[str]:
    def spelt(flags: str) -> str:
        return ", ".join(f"`{flag}`" for flag in flags.removesuffix("=").split("/"))

    yield "## Coming from Airflow\n"
    yield "These flags are accepted and change nothing, like `--verbose`.\n"
    yield table(("Flag", "Of"), ((spelt(flags), ", ".join(paths)) for flags, paths in airflow_habits.IGNORED.items()))
    yield "These are refused by name, like any other that this page does not list.\n"
    refused = airflow_habits.REFUSED.items()
    rows = [(spelt(flags), path or "all", remedy) for path, remedies in refused for flags, remedy in remedies.items()]
    yield table(("Flag", "Of", "Instead"), rows)
    yield "These commands do not exist.\n"
    yield table(("Command", "Instead"), ((f"`{path}`", remedy) for path, remedy in airflow_habits.ABSENT.items()))


def settings_reference() -> Iterator[str]:
    # Of two options for one setting, the later is today's name.
    options = {setting: f"`[{section}] {key}`" for (section, key), setting in AIRFLOW_OPTIONS.items()}
    rows = [
        (
            f"`{PREFIX}{field.name.upper()}`",
            "" if field.required or field.default is None else f"`{field.default}`",
            _doc(_source()["settings.Settings"][field.name]),
            options.get(field.name, ""),
        )
        for field in msgspec.structs.fields(Settings)
    ]
    yield SETTINGS_INTRODUCTION
    yield table(("Variable", "Default", "Meaning", "Airflow's option"), rows)


def api_reference() -> Iterator[str]:
    source = _source()
    yield API_INTRODUCTION
    for title, path in CLIENT_CLASSES.items():
        yield from _members(title, source[path])
    yield "## Records\n\nThey are in `backbeat.rules.records`.\n"
    records = (source["rules.records"][name] for name in CLIENT_RECORDS)
    yield table(("Record", "Fields"), ((f"`{each.name}`", _names(each.attributes)) for each in records))
    yield "## Errors\n\nThey are in `backbeat.errors`.\n"
    errors = (each for each in source["errors"].classes.values() if not each.is_alias)
    yield table(("Error", "Is a", "Meaning"), ((f"`{each.name}`", _names(each.bases), _doc(each)) for each in errors))
    yield LANGUAGE_INTRODUCTION
    made = sorted((name for name in package.__all__ if name not in ("Client", *NOT_CONSTRUCTED)), key=str.lower)
    yield table(("Name", "Takes", "Notes"), (_described(name, source[name].final_target) for name in made))
    yield table(("Name", "Has"), ((f"`{name}`", _names(_public(source[name]))) for name in NOT_CONSTRUCTED))


def _described(name: str, thing: griffe.Object) -> tuple[str, str, str]:
    # `dag`, `task` and their like are instances, which their classes describe.
    notes = inspect.getdoc(getattr(package, name)) or "" if thing.is_attribute else _doc(thing)
    return f"`{name}`", _takes(thing), notes


def _public(kind: griffe.Class) -> list[str]:
    return sorted(name for name in kind.all_members if name[0] != "_" and name not in PLUMBING)


def _members(title: str, kind: griffe.Class) -> Iterator[str]:
    members = [kind[name] for name in _public(kind)]
    yield f"## {title}\n"
    if "__init__" in kind.members and kind.name in package.__all__:
        yield f"`{kind.name}({_parameters(kind)})`\n"
    if kind.docstring:
        yield f"{_doc(kind)}\n"
    yield table(("Member", "Gives", "Notes"), ((_usage(each), _gives(each), _doc(each)) for each in members))


def _usage(member: griffe.Function | griffe.Attribute) -> str:
    return f"`{member.name}({_parameters(member)})`" if member.is_function else f"`{member.name}`"


def _parameters(function: griffe.Function | griffe.Class) -> str:
    spelt = []
    for each in list(function.parameters)[1:]:
        if each.kind is griffe.ParameterKind.keyword_only and "*" not in spelt:
            spelt.append("*")
        spelt.append(each.name if each.required else f"{each.name}={each.default}")
    return ", ".join(spelt)


def _gives(member: griffe.Function | griffe.Attribute) -> str:
    return "" if str(member.annotation) == "None" else f"`{member.annotation}`"


def _takes(thing: griffe.Object) -> str:
    """Its arguments, with those of a public base class named only by that class."""
    ancestors = thing.mro() if thing.is_class else []
    bases = [each for each in ancestors if each.name in package.__all__ and each.name.startswith("Base")]
    inherited = {name for base in bases for name in _arguments(base)}
    own = _names(name for name in _arguments(thing) if name not in inherited)
    return ", and ".join(filter(None, [own, inherited and f"what `{bases[0].name}` takes"]))


def _arguments(thing: griffe.Object) -> list[str]:
    named = (each for each in getattr(thing, "parameters", ()) if each.kind is not griffe.ParameterKind.var_keyword)
    return [each.name for each in named if each.name not in ("self", "cls") and each.name[0] != "_"]


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _doc(thing: griffe.Object) -> str:
    return thing.docstring.value if thing.docstring else ""


@functools.cache
def _source() -> griffe.Module:
    """Read from the text, as the docstrings of attributes are not kept at run time."""
    extensions = griffe.load_extensions("unpack_typeddict")
    return griffe.load("backbeat", search_paths=[FOLDER.parent / "core"], extensions=extensions, allow_inspection=False)


def table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in (heading, *rows))
    first, *rest = (f"| {line} |\n" for line in lines)
    return "".join([first, f"{'|---' * len(heading)}|\n", *rest])


PAGES: dict[str, Callable[[], Iterable[str]]] = {
    "cli.md": cli_reference,
    "settings.md": settings_reference,
    "python-api.md": api_reference,
}
"""Each page's blocks of Markdown."""


def page(name: str) -> str:
    return "\n".join([f"{NOTICE}\n", *PAGES[name]()])


if __name__ == "__main__":
    for name in PAGES:
        (FOLDER / name).write_text(page(name), encoding="utf-8")
