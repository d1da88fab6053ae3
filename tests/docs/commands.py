"""Checks the `backbeat` commands in a piece of shell against the real parser, without running them."""

import itertools
import re
import shlex

import click

from backbeat.cli import backbeat

_START = re.compile(
    r"""(?:^|[;&|(])\s*
        (?:\w+=\S+\s+ | docker\ compose\ (?:exec|run)\ .*?\s)*
        (?:\S*bin/)?backbeat\ (?=(.*))""",
    re.VERBOSE | re.MULTILINE,
)


def commands_in(shell):
    """The words after each `backbeat`."""
    for rest in _START.findall(shell.replace("\\\n", " ")):
        words = shlex.shlex(rest, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(itertools.takewhile(lambda word: not re.fullmatch(r"[();<>|&]+", word), words))


def mistake(words, *, whole):
    """What the parser would refuse, if anything. Prose may name a command without making it `whole`."""
    command = backbeat
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        if name.isupper():
            return None
        if not (command := command.commands.get(name)):
            return f"No such command: {name}"
    if "[OPTIONS]" in words:  # A usage line, which click wrote itself.
        return None
    context = click.Context(command, **backbeat.context_settings)
    try:
        # Short of `make_context`, which would open the files that the words name and ask for passwords.
        values, extra, _ = command.make_parser(context).parse_args([*words])
    except click.UsageError as error:
        return error.format_message()
    given = {name for name, value in values.items() if isinstance(value, str | tuple | list) and value}
    missing = [each.name for each in command.params if each.required and each.name not in given]
    if whole and missing and "--help" not in words:
        return f"Missing: {', '.join(missing)}"
    return f"Too many arguments: {' '.join(extra)}" if extra else None
