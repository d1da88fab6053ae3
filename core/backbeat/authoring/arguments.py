"""The arguments that every task takes: their types, their checks, and how `default_args` fill them in."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from backbeat.authoring import scopes
from backbeat.authoring.calling import as_list, parameters_of
from backbeat.authoring.enums import TriggerRule, WeightRule
from backbeat.authoring.exceptions import AirflowException

if TYPE_CHECKING:
    from backbeat.authoring.context import Context
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.groups import TaskGroup

Callbacks: TypeAlias = "Callable[[Context], object] | Sequence[Callable[[Context], object]] | None"


class CommonArguments(TypedDict, total=False):
    """`AbstractOperator` has the defaults."""

    dag: DAG | None
    task_group: TaskGroup | None
    default_args: Mapping[str, Any] | None
    params: Mapping[str, Any] | None
    start_date: datetime | None
    end_date: datetime | None

    trigger_rule: str
    depends_on_past: bool
    ignore_first_depends_on_past: bool
    wait_for_downstream: bool
    is_setup: bool
    is_teardown: bool
    on_failure_fail_dagrun: bool

    retries: int | None
    retry_delay: timedelta | float
    retry_exponential_backoff: bool | float
    max_retry_delay: timedelta | float | None
    execution_timeout: timedelta | None
    sla: timedelta | None

    queue: str
    pool: str | None
    pool_slots: int
    priority_weight: int
    weight_rule: str
    max_active_tis_per_dag: int | None
    max_active_tis_per_dagrun: int | None

    do_xcom_push: bool
    multiple_outputs: bool
    inlets: Any
    outlets: Any
    map_index_template: str | None
    render_template_as_native_obj: bool | None

    pre_execute: Callable[[Context], object] | None
    post_execute: Callable[[Context, Any], object] | None
    on_execute_callback: Callbacks
    on_success_callback: Callbacks
    on_failure_callback: Callbacks
    on_retry_callback: Callbacks
    on_skipped_callback: Callbacks
    email: str | Iterable[str] | None
    email_on_failure: bool
    email_on_retry: bool

    owner: str
    task_display_name: str | None
    doc: str | None
    doc_md: str | None
    doc_json: str | None
    doc_yaml: str | None
    doc_rst: str | None


class OperatorArguments(CommonArguments):
    task_id: str


class TaskArguments(CommonArguments, total=False):
    """For `@task`, where the id defaults to the function's name."""

    task_id: str


RENAMED = {
    "task_concurrency": "max_active_tis_per_dag",
    "xcom_push": "do_xcom_push",
    "pre_execute": "_pre_execute_hook",
    "post_execute": "_post_execute_hook",
    "logger_name": "_logger_name",
    "start_date": "_own_start_date",
    "end_date": "_own_end_date",
}

# These have no effect on Airflow's Celery workers either.
_INERT = {"executor_config", "resources", "allow_nested_operators", "provide_context", "executor"}

UNSUPPORTED = {
    "run_as_user": "run a worker as that user, and send the task to its `queue`",
    "retry_policy": "use `retries`, and raise AirflowFailException for errors that must not be tried again",
    "wait_for_past_depends_before_skipping": "leave it out, and a task is skipped without waiting for the run before",
}

COMMON_NAMES = frozenset({*CommonArguments.__annotations__, *RENAMED, *_INERT, *UNSUPPORTED})


def unsupported(name: str, remedy: str) -> AirflowException:
    return AirflowException(f"Backbeat does not support `{name}`: {remedy}.")


def checked(name: str, value: Any) -> Any:
    """The value of a common argument, as the task keeps it."""
    if value and name in UNSUPPORTED:
        raise unsupported(name, UNSUPPORTED[name])
    if name == "executor" and not re.search("celery|local|sequential", str(value), re.IGNORECASE):
        raise unsupported(f"executor={value!r}", "every task runs on a worker, so choose one with `queue`")
    if name not in _CONVERSIONS:
        return value
    convert, expected = _CONVERSIONS[name]
    try:
        return convert(value)
    except (TypeError, ValueError):
        raise AirflowException(f"`{name}` must be {expected}, not {value!r}.") from None


def _duration(value: timedelta | float) -> timedelta:
    return value if isinstance(value, timedelta) else timedelta(seconds=value)


def _count(value: int, least: int) -> int:
    if int(value) < least:
        raise ValueError(value)
    return int(value)


_CONVERSIONS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "trigger_rule": (TriggerRule, f"one of {', '.join(TriggerRule)}"),
    "weight_rule": (WeightRule, f"one of {', '.join(WeightRule)}"),
    "priority_weight": (int, "a whole number"),
    "pool_slots": (functools.partial(_count, least=1), "a whole number of 1 or more"),
    **dict.fromkeys(
        ("retries", "max_active_tis_per_dag", "max_active_tis_per_dagrun", "task_concurrency"),
        (functools.partial(_count, least=0), "a whole number of 0 or more"),
    ),
    **dict.fromkeys(("retry_delay", "max_retry_delay", "execution_timeout", "sla"), (_duration, "a timedelta")),
    **dict.fromkeys(("queue", "pool"), (str.__str__, "a string")),
    **dict.fromkeys(("inlets", "outlets"), (as_list, "a list")),
}


def inherited_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The `default_args` of a new task's DAG, under those of its groups, under its own."""
    dag, group = scopes.place(arguments.get("dag"), arguments.get("task_group"))
    return {
        **(dag.default_args if dag else {}),
        **(group.default_args if group else {}),
        **(arguments.get("default_args") or {}),
    }


def taking_defaults(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap an operator's `__init__`, so that `default_args` reach the parameters that it names."""

    @functools.wraps(init)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        if args:
            raise AirflowException(f"{type(self).__name__} takes keyword arguments only.")
        names, takes_more = keywords_of(init)
        defaults = inherited_defaults(kwargs)
        for name in names.intersection(defaults):
            kwargs.setdefault(name, defaults[name])
        if takes_more:
            kwargs["default_args"] = defaults
        init(self, **kwargs)
        if type(self).__init__ is wrapper:
            self.set_xcomargs_dependencies()

    wrapper.takes_defaults = True  # type: ignore[attr-defined]
    return wrapper


@functools.cache
def keywords_of(init: Callable[..., None]) -> tuple[frozenset[str], bool]:
    """The names that an `__init__` takes, and whether it takes others."""
    names, _, takes_more = parameters_of(init)
    return frozenset(names[1:]), takes_more


def refuse_unknown(names: Iterable[str], known: Iterable[str], taker: str) -> None:
    if unknown := sorted(set(names).difference(known)):
        raise TypeError(f"{taker} has no argument {' or '.join(map(repr, unknown))}.")
