"""`@task` and its variants, `@setup` and `@teardown`."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from backbeat.authoring.arguments import TaskArguments
from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowSkipException
from backbeat.authoring.factories import Factory, P, R
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.task_decorator import Options, Task, TaskDecorator
from backbeat.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator

if TYPE_CHECKING:
    from backbeat.authoring.sensor import PokingArguments

    class _SensorArguments(TaskArguments, PokingArguments):
        pass


_Task = TypeVar("_Task", bound=Task[..., Any])
Condition = Callable[[Context], bool | tuple[bool, str | None]]


class _PythonArguments(TaskArguments, total=False):
    templates_dict: Mapping[str, Any] | None
    templates_exts: Sequence[str] | None
    show_return_value_in_logs: bool


class _BashArguments(TaskArguments, total=False):
    env: Mapping[str, str] | None
    append_env: bool
    cwd: str | Path | None
    skip_on_exit_code: int | Container[int] | None
    output_encoding: str
    output_processor: Callable[[str], Any]


class _InterpreterArguments(_PythonArguments, total=False):
    string_args: Iterable[str] | None
    serializer: str | None
    env_vars: Mapping[str, str] | None
    inherit_env: bool
    skip_on_exit_code: int | Container[int] | None
    expect_airflow: bool


class _VirtualenvArguments(_InterpreterArguments, total=False):
    requirements: Iterable[str] | str | None
    python_version: str | None
    system_site_packages: bool
    pip_install_options: list[str] | None
    index_urls: Iterable[str] | str | None
    venv_cache_path: str | Path | None


class _ExternalArguments(_InterpreterArguments):
    python: str


def _python(**_: Unpack[_PythonArguments]) -> type[BaseOperator]:
    return PythonOperator


def _branch(**_: Unpack[_PythonArguments]) -> type[BaseOperator]:
    return BranchPythonOperator


def _short_circuit(
    *, ignore_downstream_trigger_rules: bool = True, **_: Unpack[_PythonArguments]
) -> type[BaseOperator]:
    return ShortCircuitOperator


def _bash(**_: Unpack[_BashArguments]) -> type[BaseOperator]:
    from backbeat.operators.bash import BashFunctionOperator

    return BashFunctionOperator


def _sensor(**_: Unpack[_SensorArguments]) -> type[BaseOperator]:
    from backbeat.operators.sensors.python import PythonSensor

    return PythonSensor


def _virtualenv(**_: Unpack[_VirtualenvArguments]) -> type[BaseOperator]:
    from backbeat.operators.virtualenv import PythonVirtualenvOperator

    return PythonVirtualenvOperator


def _branch_virtualenv(**_: Unpack[_VirtualenvArguments]) -> type[BaseOperator]:
    from backbeat.operators.virtualenv import BranchPythonVirtualenvOperator

    return BranchPythonVirtualenvOperator


def _external_python(**_: Unpack[_ExternalArguments]) -> type[BaseOperator]:
    from backbeat.operators.virtualenv import ExternalPythonOperator

    return ExternalPythonOperator


def _branch_external_python(**_: Unpack[_ExternalArguments]) -> type[BaseOperator]:
    from backbeat.operators.virtualenv import BranchExternalPythonOperator

    return BranchExternalPythonOperator


class _TaskDecorators(TaskDecorator[Options]):
    """`@task` makes a function a `PythonOperator`; its attributes make it another kind of task."""

    python = TaskDecorator(_python, "@task")
    branch = TaskDecorator(_branch, "@task.branch")
    short_circuit = TaskDecorator(_short_circuit, "@task.short_circuit")
    bash = TaskDecorator(_bash, "@task.bash")
    sensor = TaskDecorator(_sensor, "@task.sensor")
    virtualenv = TaskDecorator(_virtualenv, "@task.virtualenv")
    branch_virtualenv = TaskDecorator(_branch_virtualenv, "@task.branch_virtualenv")
    external_python = TaskDecorator(_external_python, "@task.external_python")
    branch_external_python = TaskDecorator(_branch_external_python, "@task.branch_external_python")

    @staticmethod
    def run_if(condition: Condition, skip_message: str | None = None) -> Callable[[_Task], _Task]:
        """Goes above `@task`. The task is skipped unless `condition(context)` is true."""
        return lambda task: _skipping_when(False, condition, skip_message, task)

    @staticmethod
    def skip_if(condition: Condition, skip_message: str | None = None) -> Callable[[_Task], _Task]:
        """Goes above `@task`. The task is skipped if `condition(context)` is true."""
        return lambda task: _skipping_when(True, condition, skip_message, task)

    def __getattr__(self, name: str) -> Any:
        """A decorator that an installed provider declares, such as `@task.docker`."""
        if name.startswith("_"):
            raise AttributeError(name)
        from backbeat.authoring.providers import task_decorator

        return task_decorator(name)


task = _TaskDecorators(_python, "@task")


def _skipping_when(answer: bool, condition: Condition, message: str | None, task: _Task) -> _Task:
    if not isinstance(task, Task):
        raise TypeError("@task.run_if and @task.skip_if go above @task.")
    earlier = task.kwargs.get("pre_execute")

    def check(context: Context) -> None:
        if earlier:
            earlier(context)
        result = condition(context)
        holds, reason = result if isinstance(result, tuple) else (result, None)
        if bool(holds) is answer:
            raise AirflowSkipException(reason or message or "Its condition skipped the task.")

    return task.override(pre_execute=check)


def _as_task(function: Callable[P, R]) -> Task[P, R]:
    if isinstance(function, Task):
        return function
    if isinstance(function, Factory):
        raise TypeError("A task group cannot be a setup or a teardown. Mark tasks in it instead.")
    return task(function)


def setup(function: Callable[P, R]) -> Task[P, R]:
    """A task that prepares something which a teardown removes."""
    return _as_task(function).override(is_setup=True)


@overload
def teardown(function: Callable[P, R], /) -> Task[P, R]: ...
@overload
def teardown(*, on_failure_fail_dagrun: bool = False) -> Callable[[Callable[P, R]], Task[P, R]]: ...
def teardown(function: Any = None, /, *, on_failure_fail_dagrun: bool = False) -> Any:
    """A task that cleans up whether or not the work succeeded. Its own failure does not fail the run, by default."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        return _as_task(function).override(is_teardown=True, on_failure_fail_dagrun=on_failure_fail_dagrun)

    return decorate if function is None else decorate(function)
