"""Every name in a task's context, and how its value is found from the task instance."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from backbeat.authoring.asset_events import InletEvents, OutletEvents, TriggeringEvents
from backbeat.authoring.connection import ConnectionAccessor
from backbeat.authoring.params import ParamsDict
from backbeat.authoring.unset import NOTSET
from backbeat.authoring.variable import VariableAccessors
from backbeat.rules.graph import UNMAPPED

if TYPE_CHECKING:
    from backbeat.authoring.task_instance import TaskInstance

Recipe = Callable[["TaskInstance"], Any]

DATE_FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: moment.strftime("%Y-%m-%d"),
    "ds_nodash": lambda moment: moment.strftime("%Y%m%d"),
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: moment.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda moment: moment.isoformat().replace("-", "").replace(":", ""),
}
"""Each is a variable, for the logical date, and a filter."""


def _date(ti: TaskInstance) -> datetime:
    return ti.dag_run.date.astimezone(UTC)


def _formatted(date_of: Recipe, name: str) -> Recipe:
    return lambda ti: (moment := date_of(ti)) and DATE_FORMATS[name](moment)


def _of_last_success(field: str) -> Recipe:
    return lambda ti: ti.previous_successful_run and getattr(ti.previous_successful_run, field)


def _params(ti: TaskInstance) -> dict[str, Any]:
    """The DAG's own params were checked when the run was created; a task's can only be checked here."""
    task, conf = ti.task, ti.dag_run.conf
    if not (task.dag.params or task.own_params):
        return dict(conf)
    declared = ParamsDict(task.dag.params, task.own_params)
    for name in task.own_params or ():
        declared.checked(name, conf.get(name, NOTSET))
    return {**declared, **conf}


def _next_date(ti: TaskInstance) -> datetime | None:
    run = ti.dag_run
    if run.external_trigger:
        return ti.logical_date
    if run.record.data_interval_end and run.record.data_interval_end > run.date:
        return run.data_interval_end  # type: ignore[no-any-return]
    return ti.task.dag.following_schedule(run.date)  # type: ignore[no-any-return]


def _previous_date(ti: TaskInstance) -> datetime | None:
    return ti.logical_date if ti.dag_run.external_trigger else ti.task.dag.previous_schedule(ti.dag_run.date)


def _days_off(days: int) -> Recipe:
    return lambda ti: _date(ti) + timedelta(days)


_NEIGHBOURS = {"next": _next_date, "prev": _previous_date, "yesterday": _days_off(-1), "tomorrow": _days_off(1)}

_ALWAYS: dict[str, Recipe] = {
    "dag": lambda ti: ti.task.dag,
    "dag_run": lambda ti: ti.dag_run,
    "run_id": lambda ti: ti.run_id,
    "task": lambda ti: ti.task,
    "ti": lambda ti: ti,
    "task_instance": lambda ti: ti,
    "task_instance_key_str": lambda ti: f"{ti.dag_id}__{ti.task_id}__{ti.run_id}",
    "task_reschedule_count": lambda ti: ti.reschedules,
    "map_index_template": lambda ti: ti.task.map_index_template,
    "params": _params,
    "macros": lambda _: importlib.import_module("backbeat.authoring.macros"),
    "var": lambda _: VariableAccessors(),
    "conn": lambda _: ConnectionAccessor(),
    "inlets": lambda ti: ti.task.inlets,
    "outlets": lambda ti: ti.task.outlets,
    "inlet_events": lambda ti: InletEvents(ti.task.inlets),
    "outlet_events": lambda _: OutletEvents(),
    "triggering_asset_events": lambda ti: TriggeringEvents(ti.dag_id, ti.run_id),
    "prev_start_date_success": _of_last_success("start_date"),
    "prev_end_date_success": _of_last_success("end_date"),
}

_DATED: dict[str, Recipe] = {
    **_ALWAYS,
    **{name: _formatted(_date, name) for name in DATE_FORMATS},
    "logical_date": lambda ti: ti.logical_date,
    "data_interval_start": lambda ti: ti.dag_run.data_interval_start,
    "data_interval_end": lambda ti: ti.dag_run.data_interval_end,
    "prev_data_interval_start_success": _of_last_success("data_interval_start"),
    "prev_data_interval_end_success": _of_last_success("data_interval_end"),
    "task_instance_key_str": lambda ti: f"{ti.dag_id}__{ti.task_id}__{_date(ti):%Y%m%d}",
}

_WITH_EXECUTION_DATE: dict[str, Recipe] = {
    **_DATED,
    **{f"{side}_{name}": _formatted(date, name) for side, date in _NEIGHBOURS.items() for name in ("ds", "ds_nodash")},
    "execution_date": lambda ti: ti.logical_date,
    "next_execution_date": _next_date,
    "prev_execution_date": _previous_date,
    "prev_execution_date_success": _of_last_success("logical_date"),
    "conf": lambda _: importlib.import_module("backbeat.authoring.configuration").conf,
    "expanded_ti_count": lambda ti: (
        None if ti.map_index == UNMAPPED else ti.task.expansion.count(ti.get_template_context())
    ),
    "test_mode": lambda ti: ti.test_mode,
    "triggering_dataset_events": lambda ti: TriggeringEvents(ti.dag_id, ti.run_id, by_uri=True),
}

CONTEXT_KEYS = frozenset({*_WITH_EXECUTION_DATE, "templates_dict", "exception", "reason", "try_number"})


def recipes_for(ti: TaskInstance) -> Mapping[str, Recipe]:
    if ti.task.dag.dialect.has_execution_date:
        return _WITH_EXECUTION_DATE
    return _DATED if ti.dag_run.record.logical_date else _ALWAYS


AIRFLOW_VAR_NAME_FORMAT_MAPPING = {
    f"AIRFLOW_CONTEXT_{name.upper()}": {
        "default": f"airflow.ctx.{name}",
        "env_var_format": f"AIRFLOW_CTX_{name.upper()}",
    }
    for name in (
        "dag_id",
        "task_id",
        "logical_date",
        "execution_date",
        "try_number",
        "dag_run_id",
        "dag_owner",
        "dag_email",
    )
}
"""Both names of each value of `context_to_airflow_vars`."""


def context_to_airflow_vars(context: Mapping[str, Any], in_env_var_format: bool = False) -> dict[str, str]:
    """Which try this is, for the programs that it starts: `AIRFLOW_CTX_DAG_ID`, or else `airflow.ctx.dag_id`."""
    if (ti := context.get("task_instance")) is None:
        return {}  # An operator that is run by hand, as in `execute({})`.
    date = ti.dag_run.record.logical_date and _date(ti).isoformat()
    email = ti.task.email
    values = {
        "dag_email": email if isinstance(email, str) else ",".join(email or ()),
        "dag_owner": ti.task.owner,
        "dag_id": ti.dag_id,
        "task_id": ti.task_id,
        "execution_date" if ti.task.dag.dialect.has_execution_date else "logical_date": date,
        "try_number": ti.try_number,
        "dag_run_id": ti.run_id,
    }
    return {
        f"AIRFLOW_CTX_{name.upper()}" if in_env_var_format else f"airflow.ctx.{name}": str(value)
        for name, value in values.items()
        if value
    }
