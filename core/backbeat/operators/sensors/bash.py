"""A sensor that waits until a Bash command exits with 0."""

from collections.abc import Collection, Mapping
from typing import Unpack

from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowFailException
from backbeat.authoring.sensor import BaseSensorOperator, SensorArguments
from backbeat.operators.bash import bash_program
from backbeat.operators.programs import SubprocessHook


class BashSensor(BaseSensorOperator):
    """Any other exit code means "not yet", unless `retry_exit_code` is set: then only that does, and the rest fail."""

    template_fields: Collection[str] = ("bash_command", "env")

    def __init__(
        self,
        *,
        bash_command: str,
        env: Mapping[str, str] | None = None,
        output_encoding: str = "utf-8",
        retry_exit_code: int | None = None,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.output_encoding = output_encoding
        self.retry_exit_code = retry_exit_code

    def poke(self, context: Context) -> bool:
        with bash_program(self.bash_command, as_file=True) as program:
            code, _ = SubprocessHook().run_command(program, self.env, self.output_encoding)
        if code and self.retry_exit_code not in (None, code):
            raise AirflowFailException(f"The command exited with {code}, not {self.retry_exit_code} or 0.")
        return code == 0
