"""Operators that call a function under another Python.

Only the function's source goes there, so it must do its own imports. Its arguments and result are pickled, through a
private folder on the worker.
"""

import importlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any, Literal, Required, Unpack

from backbeat.authoring.calling import source_of
from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowException, AirflowSkipException
from backbeat.authoring.helpers import as_tuple
from backbeat.authoring.moments import in_utc
from backbeat.authoring.sequences import ComputedSequence
from backbeat.errors import InvalidInputError
from backbeat.operators.branch import BranchMixIn
from backbeat.operators.environments import Environment, find_python
from backbeat.operators.programs import exit_codes
from backbeat.operators.python import PythonArguments, PythonOperator

# Every Python since 3.4 reads it.
_PICKLE_PROTOCOL = 4

# The context's other values are live objects of this process.
_PORTABLE_PREFIXES = ("data_interval_", "prev_", "next_", "yesterday_", "tomorrow_", "ds_", "ts_")
_PORTABLE_KEYS = frozenset(
    {"ds", "ts", "logical_date", "execution_date", "run_id", "params", "templates_dict", "test_mode"}
    | {"task_instance_key_str", "expanded_ti_count", "task_reschedule_count"}
)


class _OtherPythonArguments(PythonArguments, total=False):
    python_callable: Required[Callable[..., Any]]
    serializer: Literal["pickle", "cloudpickle", "dill"] | None
    string_args: Iterable[str] | None
    skip_on_exit_code: int | Container[int] | None
    env_vars: Mapping[str, str] | None
    inherit_env: bool
    expect_airflow: bool


class _OtherPythonOperator(PythonOperator):
    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        serializer: Literal["pickle", "cloudpickle", "dill"] | None = None,
        use_dill: bool = False,
        string_args: Iterable[str] | None = None,
        skip_on_exit_code: int | Container[int] | None = None,
        env_vars: Mapping[str, str] | None = None,
        inherit_env: bool = True,
        expect_airflow: bool = True,
        **kwargs: Unpack[PythonArguments],
    ) -> None:
        """`expect_airflow` changes nothing: the function gets the plain values of the context in any case."""
        if not isinstance(python_callable, FunctionType) or python_callable.__name__ == "<lambda>":
            raise InvalidInputError(f"{type(self).__name__} needs a function written with `def`.")
        if serializer not in (None, "pickle", "cloudpickle", "dill"):
            raise InvalidInputError(f"The serializer is pickle, cloudpickle or dill, not {serializer!r}.")
        super().__init__(python_callable=python_callable, **kwargs)
        self.serializer = serializer or ("dill" if use_dill else "pickle")
        self.string_args = [str(each) for each in string_args or ()]
        self.skip_on_exit_code = exit_codes(skip_on_exit_code)
        self.env_vars = env_vars or {}
        self.inherit_env = inherit_env

    def _interpreter(self) -> AbstractContextManager[Path]:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        self._own_keywords = set(self.op_kwargs)
        return super().execute(context)

    def execute_callable(self) -> Any:
        serializer = importlib.import_module(self.serializer)
        with TemporaryDirectory() as name, self._interpreter() as python:
            folder = Path(name)
            (folder / "call").write_bytes(serializer.dumps(self._call(), _PICKLE_PROTOCOL))
            source = f"from __future__ import annotations\n{source_of(self.python_callable)}"
            (folder / "function.py").write_text(source, encoding="utf-8")
            self._run(python, folder)
            result = folder / "result"
            return serializer.loads(result.read_bytes()) if result.exists() else None

    def _call(self) -> dict[str, Any]:
        kwargs = {name: _portable(self.op_kwargs[name]) for name in self.op_kwargs if self._travels(name)}
        dates = [name for name in kwargs.keys() - self._own_keywords if isinstance(kwargs[name], datetime)]
        return {
            "args": [_portable(each) for each in self.op_args],
            # pendulum may be missing over there. Where it is not, these become its dates again.
            "kwargs": kwargs | {name: in_utc(kwargs[name]) for name in dates},
            "dates": dates,
            "string_args": self.string_args,
            "protocol": _PICKLE_PROTOCOL,
        }

    def _travels(self, name: str) -> bool:
        return name in self._own_keywords or name in _PORTABLE_KEYS or name.startswith(_PORTABLE_PREFIXES)

    def _run(self, python: Path, folder: Path) -> None:
        program = shutil.copy(Path(__file__).with_name("virtualenv_main.py"), folder)
        env = {**(os.environ if self.inherit_env else {}), **self.env_vars}
        sys.stdout.flush()
        command = [str(python), "-u", str(program), self.python_callable.__name__, self.serializer]
        code = subprocess.run(command, env=env).returncode
        if code and code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The function exited with {code}, which skips the task.")
        if code:
            error = folder / "error"
            raise AirflowException(error.read_text("utf-8") if error.exists() else f"{python} exited with {code}.")


class PythonVirtualenvOperator(_OtherPythonOperator):
    """Makes a virtual environment for each try, or one for all tasks with the same needs under `venv_cache_path`."""

    template_fields: Collection[str] = (
        *PythonOperator.template_fields,
        "requirements",
        "index_urls",
        "venv_cache_path",
    )
    template_ext: Sequence[str] = (".txt",)

    def __init__(
        self,
        *,
        requirements: Iterable[str] | str | None = None,
        python_version: str | float | None = None,
        system_site_packages: bool = True,
        pip_install_options: Iterable[str] | None = None,
        index_urls: Collection[str] | str | None = None,
        venv_cache_path: os.PathLike[str] | str | None = None,
        **kwargs: Unpack[_OtherPythonArguments],
    ) -> None:
        super().__init__(**kwargs)
        self.requirements = list(requirements) if isinstance(requirements, Iterator) else requirements or []
        self.python_version = python_version
        self.system_site_packages = system_site_packages
        self.pip_install_options = pip_install_options
        self.index_urls = index_urls
        self.venv_cache_path = venv_cache_path

    def _interpreter(self) -> AbstractContextManager[Path]:
        requirements = as_tuple(self.requirements) + (() if self.serializer == "pickle" else (self.serializer,))
        own_version = not self.python_version or sys.version.startswith(f"{self.python_version}.")
        environment = Environment(
            python=sys.executable if own_version else find_python(f"python{self.python_version}"),
            requirements=tuple(sorted(requirements)),
            system_site_packages=self.system_site_packages,
            pip_options=tuple(self.pip_install_options or ()),
            index_urls=None if self.index_urls is None else as_tuple(self.index_urls),
        )
        return environment.interpreter(Path(self.venv_cache_path) if self.venv_cache_path else None)


class ExternalPythonOperator(_OtherPythonOperator):
    """`python` is the path of an interpreter that the worker has already."""

    template_fields: Collection[str] = (*PythonOperator.template_fields, "python")

    def __init__(
        self, *, python: os.PathLike[str] | str, expect_pendulum: bool = False, **kwargs: Unpack[_OtherPythonArguments]
    ) -> None:
        """`expect_pendulum` changes nothing: dates are pendulum's wherever it is installed."""
        super().__init__(**kwargs)
        self.python = python

    def _interpreter(self) -> AbstractContextManager[Path]:
        return nullcontext(Path(find_python(os.fspath(self.python))))


class BranchPythonVirtualenvOperator(PythonVirtualenvOperator, BranchMixIn):
    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


class BranchExternalPythonOperator(ExternalPythonOperator, BranchMixIn):
    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


def _portable(value: Any) -> Any:
    """Lazy values of this process become lists and dicts."""
    if isinstance(value, ComputedSequence):
        return list(value)
    return dict(value) if isinstance(value, Mapping) and not isinstance(value, dict) else value
