"""Cluster policies: the functions of `airflow_local_settings` that change or refuse each DAG and task."""

import importlib.util
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

from backbeat.authoring.arguments import COMMON_NAMES, checked
from backbeat.authoring.dag import DAG
from backbeat.authoring.exceptions import (
    AirflowClusterPolicyError,
    AirflowClusterPolicySkipDag,
    AirflowClusterPolicyViolation,
)
from backbeat.authoring.node import AbstractOperator

MODULE = "airflow_local_settings"

# A policy's name, or all the names of a module that is not Airflow's.
_MAY_HOLD_POLICY = re.compile(
    rb"^[^#\n]*\b(dag_|task_)?policy\b|^\s*from\s+(?!airflow\.)\S+\s+import\s+\*", re.MULTILINE
)

_admitted: WeakSet[DAG] = WeakSet()


class Policies(NamedTuple):
    for_dags: Callable[[DAG], object] | None
    for_tasks: Callable[[AbstractOperator], object] | None

    def admit(self, dag: DAG) -> bool:
        """Apply them. False if one has the DAG skipped."""
        # The file that it comes from may have been loaded by another file, as when it is tested.
        if dag in _admitted:
            return True
        before = {task.task_id: dict(vars(task)) for task in dag.tasks}
        try:
            if self.for_dags:
                self.for_dags(dag)
            if self.for_tasks:
                for task in dag.tasks:
                    self.for_tasks(task)
            for task in dag.tasks:
                _check_changes(task, before.get(task.task_id, {}))
        except AirflowClusterPolicySkipDag:
            return False
        except AirflowClusterPolicyViolation:
            raise
        except Exception as error:
            raise AirflowClusterPolicyError(
                f"A policy in {MODULE} failed with {type(error).__name__}: {error}"
            ) from error
        _admitted.add(dag)
        return True


def has_local_settings() -> bool:
    """A fork server asks first, and its forks inherit the answer."""
    return _is_on_path(tuple(sys.path))


@cache
def _is_on_path(_path: tuple[str, ...]) -> bool:
    return importlib.util.find_spec(MODULE) is not None


def find_policies() -> Policies | None:
    """A module that cannot hold any is not run: many only set up Airflow's pages and logs, with names that we lack."""
    spec = importlib.util.find_spec(MODULE) if has_local_settings() else None
    if not (spec and spec.origin and _MAY_HOLD_POLICY.search(Path(spec.origin).read_bytes())):
        return None
    module = importlib.import_module(MODULE)
    names = {name: getattr(module, name) for name in getattr(module, "__all__", vars(module))}
    # `policy` is 1.10's name.
    return Policies(names.get("dag_policy"), names.get("task_policy", names.get("policy")))


def _check_changes(task: AbstractOperator, before: dict[str, Any]) -> None:
    """What a policy sets is converted, or refused, like an argument."""
    for name in COMMON_NAMES.intersection(vars(task)):
        if (value := getattr(task, name)) is not None and value is not before.get(name):
            setattr(task, name, checked(name, value))
