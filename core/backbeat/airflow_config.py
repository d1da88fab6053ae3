"""Airflow's options: the variables AIRFLOW__SECTION__KEY, and the airflow.cfg of AIRFLOW_CONFIG or AIRFLOW_HOME."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backbeat.errors import InvalidInputError

Sections = dict[str, dict[str, str]]

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class Given(NamedTuple):
    text: str
    origin: str
    """Where it was set, in words for a person."""


class AirflowConfig:
    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._environ = environ
        self.home = environ.get("AIRFLOW_HOME")
        path = environ.get("AIRFLOW_CONFIG") or (self.home and f"{self.home}/airflow.cfg")
        self.path = Path(path).expanduser() if path else None

    def find(self, section: str, key: str) -> Given | None:
        """As in Airflow, a secret may also be what the command in the option KEY_cmd prints."""
        for source in (self._in_environment, self._in_file):
            if given := source(section, key):
                return Given(os.path.expanduser(os.path.expandvars(given.text)), given.origin)  # noqa: PTH111 (not a path)
            if is_secret(key) and (command := source(section, f"{key}_cmd")):
                return Given(_output_of(command), command.origin)
        return None

    def options(self) -> list[tuple[str, str]]:
        """The section and key of each option that is set."""
        names = (name.lower().split("__", 2) for name in self._environ if name.startswith("AIRFLOW__"))
        in_file = [(section, key) for section, options in self._file().items() for key in options]
        return in_file + [(name[1], name[2]) for name in names if len(name) == 3]

    def _in_environment(self, section: str, key: str) -> Given | None:
        name = variable_for(section, key)
        return Given(self._environ[name], name) if name in self._environ else None

    def _in_file(self, section: str, key: str) -> Given | None:
        text = self._file().get(section.lower(), {}).get(key.lower())
        return None if text is None else Given(text, f"[{section}] {key} in {self.path}")

    def _file(self) -> Sections:
        return _parse(self.path) if self.path else {}


def variable_for(section: str, key: str) -> str:
    return f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()


def is_secret(key: str) -> bool:
    return key.lower().endswith(
        ("key", "password", "secret", "token", "_conn", "broker_url", "result_backend", "kwargs")
    )


def as_boolean(text: str) -> bool:
    """Airflow allows a comment after a boolean, and after nothing else."""
    if (value := _BOOLEANS.get(text.partition("#")[0].strip().lower())) is None:
        raise ValueError("Expected True or False")
    return value


@cache
def _parse(path: Path) -> Sections:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except configparser.ParsingError as error:
        # The line itself is left out, as it may hold a password.
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise InvalidInputError(f"{path}:{line}: Expected a [section], or `key = value` below one.") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} cannot be read. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    return {
        section.strip().lower(): {key: value.replace("%%", "%") for key, value in parser.items(section)}
        for section in parser.sections()
    }


@cache
def _output_of(command: Given) -> str:
    import shlex
    import subprocess

    try:
        return subprocess.check_output(shlex.split(command.text), text=True).strip() if command.text else ""
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        reason = f"exit status {error.returncode}" if isinstance(error, subprocess.CalledProcessError) else error
        raise InvalidInputError(f"The command of {command.origin} failed: {reason}.") from None
