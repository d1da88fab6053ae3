"""Making a process ready for DAG files and tries."""

import importlib
import io
import sys
from datetime import timedelta

from backbeat import compat
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.scopes import use_settings
from backbeat.runner.bytecode import cache_only_settled_files
from backbeat.runner.log_setup import route_logging
from backbeat.settings import Settings


def prepare_process(settings: Settings) -> None:
    """Call it once, before forking. It runs no user code."""
    use_settings(settings)
    cache_only_settled_files()
    prepare_imports(settings)
    _set_task_defaults(settings)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # By the line, so that the log is live, and in order with what subprocesses write.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)
    route_logging()
    _import_what_most_tasks_need()


def prepare_imports(settings: Settings) -> None:
    """Make `airflow` and the modules in the DAG and plugins folders importable."""
    compat.install()
    for folder in map(str, settings.import_folders):
        if folder not in sys.path:
            sys.path.append(folder)


def _set_task_defaults(settings: Settings) -> None:
    timeout = settings.default_task_execution_timeout
    AbstractOperator.retries = settings.default_task_retries
    AbstractOperator.retry_delay = timedelta(seconds=settings.default_task_retry_delay)
    AbstractOperator.execution_timeout = timedelta(seconds=timeout) if timeout else None


def _import_what_most_tasks_need() -> None:
    import backbeat.authoring.airflow_dag
    import backbeat.operators.decorators
    import backbeat.operators.empty
    import backbeat.runner.loading
    import backbeat.runner.tries
    import backbeat.runner.warming  # noqa: F401

    for name in ("airflow.decorators", "airflow.sdk"):
        importlib.import_module(name)
