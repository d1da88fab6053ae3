"""Files of named entries, as Airflow imports and exports them. No message repeats a value: it may be secret."""

import contextlib
import io
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click
import yaml
from dotenv.parser import Binding, parse_stream

from backbeat.cli.output import counted, listed, remark
from backbeat.engine.vault import MAX_NAME_LENGTH
from backbeat.errors import InvalidInputError

MAX_BYTES = 64 * 1024 * 1024
STANDARD_STREAM = "-"

_FORMATS = {"json": "json", "yaml": "yaml", "yml": "yaml", "env": "env"}
_QUOTED_WORD = re.compile(r" '[^']{3,}'")
_YAML_TEXT = "tag:yaml.org,2002:str"
_YAML_WORDS = ("~", "null", "true", "false")

Entries = dict[str, Any]
Record = TypeVar("Record")


def format_of(file: str, given: str | None) -> str:
    """The format that was asked for, or else the one in the file's name, as in `pools.json` or `.env.local`."""
    if given or file == STANDARD_STREAM:
        return given or "json"
    for part in reversed(Path(file).name.lower().split(".")[1:]):
        if part in _FORMATS:
            return _FORMATS[part]
    raise InvalidInputError(
        f"The name {file} does not end in .json, .yaml or .env. Say which it is with --file-format."
    )


@contextlib.contextmanager
def importing(file: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"Nothing was imported from {file}. {error}") from None


def read(file: str, file_format: str | None, *, text_depth: int, env_prefix: str = "") -> Entries:
    entries = parse(file, file_format, text_depth=text_depth, env_prefix=env_prefix)
    if not isinstance(entries, dict):
        raise InvalidInputError("It must hold a mapping from names to values.")
    return entries


def parse(file: str, file_format: str | None, *, text_depth: int = 0, env_prefix: str = "") -> Any:
    """In YAML, a value up to `text_depth` levels down stays as it was typed: 0123 is not octal, and `no` is not false.

    In a .env file, names that begin with `env_prefix` are how Airflow finds these entries in its environment.
    """
    kind, data = format_of(file, file_format), _contents(file)
    try:
        if kind == "env":
            return _unprefixed(_from_env(data.decode("utf-8-sig")), env_prefix)
        return json.loads(data, object_pairs_hook=_unique) if kind == "json" else _from_yaml(data, text_depth)
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InvalidInputError("It is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        problem = f"Line {error.lineno}, column {error.colno} is not JSON: {error.msg}."
        raise InvalidInputError(f"{problem} JSON has no comments, single quotes or trailing commas.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInputError(f"Line {line} is not YAML: {_QUOTED_WORD.sub('', error.problem or '')}.") from None
    except InvalidInputError:
        raise
    except (ValueError, KeyError, AttributeError):
        raise InvalidInputError("It has a number that is too long, or a value that its YAML tag forbids.") from None
    except RecursionError:
        raise InvalidInputError("It is nested too deeply.") from None


def convert(entries: Entries, to_record: Callable[[str, Any], Record]) -> list[Record]:
    """`to_record` raises InvalidInputError, naming the entry."""
    records, problems = [], []
    for name, value in entries.items():
        try:
            if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
                raise InvalidInputError(f"The name {name[:40]!r} is not 1 to {MAX_NAME_LENGTH} printable characters.")
            if isinstance(value, dict) and "\0" in str(value.get("description")):
                raise InvalidInputError(f"The description of {name!r} holds a NUL character.")
            records.append(to_record(name, value))
        except InvalidInputError as error:
            problems.append((name, error))
    if problems:
        others = f" Also unusable: {listed([name for name, _ in problems[1:]])}." if problems[1:] else ""
        raise InvalidInputError(f"{problems[0][1]}{others}")
    return records


def write(file: str, file_format: str | None, entries: Entries, noun: str) -> None:
    match format_of(file, file_format):
        case "json":
            text = json.dumps(entries, indent=4) + "\n"
        case "yaml":
            text = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True)
        case _:
            text = "".join(_env_line(name, value) for name, value in entries.items())
    save(file, text, counted(len(entries), noun))


def save(file: str, text: str, what: str) -> None:
    """The file is replaced in one step, and only its owner can read it."""
    if file == STANDARD_STREAM:
        click.echo(text, nl=False)
        return
    try:
        _replace(Path(file), text.encode())
    except OSError as error:
        raise InvalidInputError(f"{file} cannot be written: {error.strerror}.") from None
    remark(f"Exported {what} to {file}.")


def _contents(file: str) -> bytes:
    try:
        with click.open_file(file, "rb") as stream:
            data: bytes = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"It cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InvalidInputError(f"It is over the limit of {MAX_BYTES >> 20} MB.")
    if not data.strip():
        raise InvalidInputError("It is empty.")
    return data


def _replace(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # Such as /dev/stdout, or a named pipe.
        path.write_bytes(data)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as private:
        draft = Path(private, path.name)
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)


def _unique(pairs: list[tuple[str, Any]]) -> Entries:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidInputError(f"It has {name!r} more than once.")
    return entries


class _Loader(yaml.SafeLoader):
    """It leaves dates as text, since JSON has none."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


def _from_yaml(data: bytes, text_depth: int) -> Any:
    loader = _Loader(data)
    if (root := loader.get_single_node()) is None:
        return {}
    _keep_as_typed(root, text_depth, _YAML_WORDS)
    return loader.construct_document(root)


def _keep_as_typed(node: yaml.Node, depth: int, words: tuple[str, ...]) -> None:
    """`words` keep their meaning. An entry with nothing after it is empty text, and such a field of one is unset."""
    if not (depth and isinstance(node, yaml.MappingNode)):
        return
    _unique([(str(name.value), None) for name, _ in node.value])
    for name, value in node.value:
        if name.value != "<<":
            name.tag = _YAML_TEXT
        if isinstance(value, yaml.ScalarNode) and value.value.lower() not in words:
            value.tag = _YAML_TEXT
        _keep_as_typed(value, depth - 1, (*_YAML_WORDS, ""))


def _from_env(text: str) -> Entries:
    pairs = []
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.error or (binding.key is not None and binding.value is None):
            raise InvalidInputError(f"Line {line} is not of the form NAME=value.")
        if binding.key is not None:
            value = _env_value(binding)
            if (typed := _typed(binding)) != value and not typed.startswith(("'", '"')):
                remark(f"Line {line}: what follows the # is taken as a comment. To keep it, put the value in quotes.")
            pairs.append((binding.key, value))
    return _unique(pairs)


def _typed(binding: Binding) -> str:
    return binding.original.string.partition("=")[2].strip()


def _env_value(binding: Binding) -> str | None:
    """Airflow writes JSON without quotes, and a # inside it begins no comment."""
    typed = _typed(binding)
    return typed if typed[:1] + typed[-1:] in ("{}", "[]") else binding.value


def _unprefixed(entries: Entries, prefix: str) -> Entries:
    if not (prefix and any(name.startswith(prefix) for name in entries)):
        return entries
    if others := [name for name in entries if not name.startswith(prefix)]:
        remark(f"Only the names that begin with {prefix} are imported, and not {listed(others)}.")
    return _unique([(name.removeprefix(prefix).lower(), entries[name]) for name in entries if name.startswith(prefix)])


def _env_line(name: str, value: str) -> str:
    """Airflow knows no quotes, so a value that needs them cannot be written."""
    line = f"{name}={value}\n"
    read_back = [(binding.key, _env_value(binding)) for binding in parse_stream(io.StringIO(line))]
    if not value or len(line.splitlines()) > 1 or read_back != [(name, value)]:
        raise InvalidInputError(f"{name!r} cannot be written as a line of a .env file. Export to JSON or YAML.")
    return line
