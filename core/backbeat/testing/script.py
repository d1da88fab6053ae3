"""`dag.test()` and `dag.cli()`."""

import atexit
import subprocess
import sys
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from backbeat.authoring import scopes
from backbeat.authoring.dag import DAG
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.runtime import use_runtime
from backbeat.engine.runtime import EngineRuntime
from backbeat.errors import InvalidInputError
from backbeat.testing.sandbox import Sandbox


def run_dag(
    dag: DAG,
    logical_date: datetime | None,
    conf: dict[str, Any] | None,
    variable_file: str | None,
    connection_file: str | None,
) -> DagRun:
    _refuse_while_loading()
    sandbox = _sandbox()
    sandbox.set_variables(_read(variable_file))
    sandbox.set_connections(_read(connection_file))
    sandbox.add(dag.fileloc, dag.dag_id)
    run = sandbox.run(dag.dag_id, logical_date, conf)
    # The caller goes on to ask the run for its task instances, and those for their XComs.
    use_runtime(EngineRuntime(sandbox.client.installation.engine))
    return DagRun(run.record, dag)


def run_command(dag: DAG) -> NoReturn:
    """`python etl.py tasks list` is `backbeat tasks list etl`, in the sandbox."""
    _refuse_while_loading()
    command, arguments = sys.argv[1:3], sys.argv[3:]
    if len(command) < 2:
        sys.exit(f"Usage: python {sys.argv[0]} dags test [DATE] | tasks list | tasks test TASK [DATE]")
    sandbox = _sandbox()
    sandbox.add(dag.fileloc, dag.dag_id)
    program = [sys.executable, "-P", "-c", "from backbeat.cli import main; main()"]
    sys.exit(subprocess.call([*program, *command, dag.dag_id, *arguments], env=sandbox.environment))


@cache
def _sandbox() -> Sandbox:
    """One for the whole program, so that a later test sees the runs of an earlier one."""
    sandbox = Sandbox()
    atexit.register(sandbox.close)
    return sandbox


def _refuse_while_loading() -> None:
    if scopes.current.path is not None:
        raise InvalidInputError('Call dag.test() and dag.cli() only under `if __name__ == "__main__":`.')


def _read(file: str | None) -> dict[str, Any]:
    if file is None:
        return {}
    decode = msgspec.yaml.decode if file.endswith((".yaml", ".yml")) else msgspec.json.decode
    try:
        return decode(Path(file).read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{file} cannot be read as a JSON or YAML object: {error}") from None
