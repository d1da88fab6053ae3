"""Evaluating a DAG file."""

import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType

from backbeat.authoring import scopes
from backbeat.authoring.dag import DAG
from backbeat.authoring.exceptions import (
    AirflowClusterPolicyError,
    AirflowClusterPolicyViolation,
    AirflowDagDuplicatedIdException,
)
from backbeat.authoring.plugins import load_folder_plugins
from backbeat.authoring.policies import find_policies
from backbeat.errors import BackbeatError
from backbeat.runner.checks import check_dag
from backbeat.runner.tracebacks import cause_of, user_traceback


class LoadError(BackbeatError):
    """The first line is `file:line: Cause`; a traceback of the user's code may follow. `__cause__` is the error."""


class PolicyError(LoadError):
    """Cluster policies have refused some DAGs of the file, a line for each. `admitted` are its others."""

    def __init__(self, refusals: list[str], admitted: dict[str, DAG]) -> None:
        super().__init__("\n".join(refusals))
        self.admitted = admitted


def load_file(path: Path, *, check: bool = True) -> dict[str, DAG]:
    """The file's DAGs by id. Whoever only runs tasks of a file that the parser has accepted can do without `check`."""
    load_folder_plugins()
    try:
        policies = find_policies()
        dags = _evaluate(path)
    except (KeyboardInterrupt, LoadError):  # The second is of a file that this one has loaded.
        raise
    except BaseException as error:
        raise LoadError(f"{_headline(path, _line_of(error, path), error)}\n{user_traceback(error)}") from error
    by_id: dict[str, DAG] = {}
    refusals = []
    for dag in dags:
        try:
            for task in dag.tasks:
                task.set_xcomargs_dependencies()  # A templated field may have been assigned after the task was made.
            if policies and not policies.admit(dag):
                continue
            if (first := by_id.setdefault(dag.dag_id, dag)) is not dag:
                raise AirflowDagDuplicatedIdException(f"Line {first.line} has already made a DAG {dag.dag_id!r}.")
            if check:
                check_dag(dag)
        except (AirflowClusterPolicyViolation, AirflowClusterPolicyError) as error:
            refusals.append(_headline(path, dag.line, error))
        except Exception as error:
            raise LoadError(_headline(path, dag.line, error)) from error
    if check and refusals:
        raise PolicyError(refusals, by_id)
    return by_id


def _evaluate(path: Path) -> list[DAG]:
    # Compiled from the source each time: a cached .pyc would miss an edit made within the same second.
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    module = ModuleType(f"backbeat_dag_{zlib.crc32(bytes(path)):08x}_{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Where pickle and dataclasses look for the file's classes.
    with scopes.evaluating(str(path)) as evaluation:
        exec(code, vars(module))
    named = [value for value in vars(module).values() if issubclass(type(value), DAG)]
    return [dag for dag in dict.fromkeys(evaluation.registered + named) if dag.parent_dag is None]


def _line_of(error: BaseException, path: Path) -> int:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno or 1
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
    return lines[-1] if lines else 1


def _headline(path: Path, line: int, error: BaseException) -> str:
    cause = f"The file exits, with {error!r}." if isinstance(error, SystemExit) else cause_of(error)
    return f"{scopes.within_dags_folder(path)}:{line}: {cause}"
