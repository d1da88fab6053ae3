"""Operators that run a Bash command."""

import os
import shutil
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.calling import call_with_context
from backbeat.authoring.context import Context
from backbeat.authoring.context_variables import context_to_airflow_vars
from backbeat.authoring.exceptions import AirflowException, AirflowSkipException
from backbeat.authoring.logs import say
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.task_decorator import DecoratedOperator
from backbeat.operators.programs import SubprocessHook, exit_codes


class BashOperator(BaseOperator):
    """The last line of output, standard error included, is the return value. Exit code 99 skips the task.

    `env` replaces the environment, unless `append_env`. Without `cwd`, the command starts in a new, empty folder.
    """

    template_fields: Collection[str] = ("bash_command", "env", "cwd")
    template_ext: Sequence[str] = (".sh", ".bash")

    def __init__(
        self,
        *,
        bash_command: str,
        env: Mapping[str, str] | None = None,
        append_env: bool = False,
        cwd: str | Path | None = None,
        skip_on_exit_code: int | Container[int] | None = 99,
        skip_exit_code: int | None = None,
        output_encoding: str = "utf-8",
        output_processor: Callable[[str], Any] = str,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        """`skip_exit_code` is the older name of `skip_on_exit_code`."""
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.append_env = append_env
        self.cwd = cwd
        self.skip_on_exit_code = exit_codes(skip_on_exit_code if skip_exit_code is None else skip_exit_code)
        self.output_encoding = output_encoding
        self.output_processor = output_processor
        self._is_script = self._names_a_file(bash_command)

    @cached_property
    def subprocess_hook(self) -> SubprocessHook:
        return SubprocessHook()

    def get_env(self, context: Context) -> dict[str, str]:
        inherited = os.environ if self.env is None or self.append_env else {}
        return {**inherited, **(self.env or {}), **context_to_airflow_vars(context, in_env_var_format=True)}

    def execute(self, context: Context) -> Any:
        if self.cwd is not None and not Path(self.cwd).is_dir():
            raise AirflowException(f"The command's cwd, {self.cwd}, is not a folder.")
        say(f"Running command: {self.bash_command}")
        with bash_program(str(self.bash_command), as_file=self._is_script) as program:
            env = self.get_env(context)
            code, last_line = self.subprocess_hook.run_command(program, env, self.output_encoding, self.cwd)
        if code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The command exited with code {code}.")
        if code != 0:
            ending = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
            raise AirflowException(f"The command {ending}.")
        return self.output_processor(last_line)

    def on_kill(self) -> None:
        self.subprocess_hook.send_sigterm()


@contextmanager
def bash_program(command: str, *, as_file: bool) -> Iterator[list[str]]:
    """The arguments that run it. A script may be longer than an argument can be, and so needs a file."""
    bash = shutil.which("bash") or "bash"
    if not as_file:
        yield [bash, "-c", command]
        return
    with TemporaryDirectory() as folder:
        script = Path(folder, "script.sh")
        script.write_text(command, encoding="utf-8")
        yield [bash, str(script)]


class BashFunctionOperator(DecoratedOperator, BashOperator):
    """`@task.bash`: the function returns the command."""

    template_fields: Collection[str] = (*DecoratedOperator.template_fields, "env", "cwd")
    template_ext: Sequence[str] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(bash_command="", **kwargs)
        # Without a processor the result is a line of text, never a dict.
        self.multiple_outputs = self.multiple_outputs and "output_processor" in kwargs

    def execute(self, context: Context) -> Any:
        command = call_with_context(self.python_callable, context, self.op_args, self.op_kwargs)
        if not isinstance(command, str) or not command.strip():
            raise TypeError(f"A @task.bash function returns the command as a string, not {command!r}.")
        # Only now may a name that ends in .sh mean a template file: among the function's arguments it is a name.
        self.template_ext = BashOperator.template_ext
        self._is_script = self._names_a_file(command)
        self.bash_command = self.render_template(command, context)
        return super().execute(context)
