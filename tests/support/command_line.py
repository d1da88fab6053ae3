"""The `backbeat` command, without a process of its own."""

import json
import os
import shlex
from subprocess import CompletedProcess
from unittest import mock

import pytest
from click.testing import CliRunner

from backbeat.cli import run


class CommandLine:
    """Runs commands in this process, which saves each the second that a new interpreter takes."""

    def __init__(self, env):
        self._env = env

    def __call__(self, line, *more, check=True, stdin=None, env=None):
        """`line` is split as a shell would. With `check`, the command must succeed."""
        arguments = [*shlex.split(line), *map(str, more)]
        with (
            mock.patch.dict(os.environ, self._env | (env or {}), clear=True),
            CliRunner().isolation(stdin) as (stdout, stderr, _),
        ):
            with pytest.raises(SystemExit) as leaving:
                run(arguments)
            result = CompletedProcess(
                arguments, leaving.value.code or 0, stdout.getvalue().decode(), stderr.getvalue().decode()
            )
        assert not (check and result.returncode), result
        return result

    def rows(self, line, *more, **options):
        return json.loads(self(line, *more, "-o", "json", **options).stdout)

    def refusal(self, line, *more, **options):
        """The one line of a command that fails."""
        result = self(line, *more, check=False, **options)
        assert result.returncode, result
        [message] = result.stderr.splitlines()
        return message
