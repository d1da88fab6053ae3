"""Airflow's constants and type aliases, which have no counterpart elsewhere in Backbeat."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from backbeat.providers.catalog import AIRFLOW_VERSION

version = AIRFLOW_VERSION

StateChangeCallback = Callable[[Any], None]


class ParsingContext(NamedTuple):
    """Names no DAG and no task, so a file makes all of its DAGs: one evaluation serves many tasks."""

    dag_id: str | None = None
    task_id: str | None = None


class UIAlert:
    """A banner for Airflow's pages, which local settings often define beside their policies. It is not shown."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


def __getattr__(name: str) -> Any:
    """The constants of `airflow.settings`."""
    from backbeat.authoring.scopes import current_settings
    from backbeat.authoring.timezone import parse_timezone

    match name:
        case "AIRFLOW_HOME":
            return os.environ.get("AIRFLOW_HOME") or str(current_settings().home)
        case "DAGS_FOLDER":
            return str(current_settings().dags_folder)
        case "PLUGINS_FOLDER":
            return str(current_settings().plugins_folder)
        case "TIMEZONE":
            return parse_timezone()
    raise AttributeError(name)
