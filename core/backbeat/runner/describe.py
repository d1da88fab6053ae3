"""A DAG as the plain data that the engine stores. The same file always gives the same graph."""

import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec

from backbeat.authoring.assets import outlet_specs
from backbeat.authoring.dag import DAG
from backbeat.authoring.enums import TriggerRule
from backbeat.authoring.groups import TaskGroup
from backbeat.authoring.moments import as_datetime, in_utc
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.params import Param
from backbeat.authoring.references import sources_in
from backbeat.authoring.scopes import current_settings
from backbeat.authoring.unset import NOTSET
from backbeat.rules.dag import DagSpec, ParamSpec, ParsedDag
from backbeat.rules.graph import EdgeLabel, Graph, GroupSpec, RetryPolicy, TaskSpec
from backbeat.runner.priorities import priorities

_CALLBACKS: dict[Literal["success", "failure", "sla_miss"], str] = {
    "success": "on_success_callback",
    "failure": "on_failure_callback",
    "sla_miss": "sla_miss_callback",
}


def describe(dag: DAG) -> ParsedDag:
    tasks = dag.topological_sort()
    priority = priorities(tasks)
    graph = Graph(
        tasks=tuple(_task_spec(task, priority[task.task_id]) for task in tasks),
        groups=tuple(map(_group_spec, dag.task_group_dict.values())),
        labels=tuple(EdgeLabel(*ends, label) for ends, label in sorted(dag.edge_labels.items())),
    )
    return ParsedDag(_dag_spec(dag), graph)


def first_date(dag: DAG) -> datetime | None:
    """The DAG's own start date, or else the earliest of its tasks'."""
    start = dag.start_date or min(filter(None, (task.get_date_limits()[0] for task in dag.tasks)), default=None)
    return _plain(start or dag.default_args.get("start_date"))


def _last_date(dag: DAG) -> datetime | None:
    ends = [task.get_date_limits()[1] for task in dag.tasks]
    return _plain(max(filter(None, ends)) if ends and all(ends) else dag.end_date)


def _dag_spec(dag: DAG) -> DagSpec:
    schedule, assets = dag.timetable.describe()
    start, end = first_date(dag), _last_date(dag)
    paused = dag.is_paused_upon_creation
    callbacks = {kind for kind, name in _CALLBACKS.items() if getattr(dag, name)}
    if any(task.sla and task.email for task in dag.tasks):
        callbacks.add("sla_miss")
    return DagSpec(
        dag_id=dag.dag_id,
        dialect=dag.dialect.name,
        schedule=schedule,
        assets=assets,
        timezone=dag.timezone_name,
        start_date=start,
        end_date=end,
        catchup=bool(dag.catchup),
        task_dates=_narrower_dates(dag, start, end),
        max_active_runs=min(dag.max_active_runs, dag.timetable.active_runs_limit or dag.max_active_runs),
        max_active_tasks=dag.max_active_tasks,
        dagrun_timeout=_seconds(dag.dagrun_timeout),
        max_consecutive_failed_dag_runs=dag.max_consecutive_failed_dag_runs,
        fail_fast=bool(dag.fail_fast),
        is_paused_upon_creation=current_settings().dags_are_paused_at_creation if paused is None else bool(paused),
        params={name: _param_spec(dag.params.get_param(name)) for name in dag.params},
        callbacks=frozenset(callbacks),
        display_name=None if dag.dag_display_name == dag.dag_id else _text(dag.dag_display_name),
        description=_text(dag.description),
        doc_md=_documentation(dag.doc_md, dag),
        tags=tuple(sorted(set(map(str, dag.tags)))),
    )


def _narrower_dates(
    dag: DAG, start: datetime | None, end: datetime | None
) -> dict[str, tuple[datetime | None, datetime | None]]:
    narrower = {}
    for task in dag.tasks:
        first, last = map(_plain, task.get_date_limits())
        dates = (None if first == start else first, None if last == end else last)
        if any(dates):
            narrower[task.task_id] = dates
    return narrower


def _task_spec(task: AbstractOperator, priority: int) -> TaskSpec:
    expansion, mapped_group = task.expansion, task.mapped_group
    sources = sources_in(task.templated_values()) + (expansion.sources if expansion else [])
    mails = task.email and (task.email_on_failure or task.email_on_retry)
    return TaskSpec(
        task_id=task.task_id,
        operator=task.operator_name,
        upstream=tuple(sorted(task.upstream_task_ids)),
        trigger_rule=str(TriggerRule(task.trigger_rule)),
        retry=_retry_policy(task),
        execution_timeout=_seconds(task.execution_timeout),
        sla=_seconds(task.sla),
        queue=task.queue,
        pool=task.pool,
        pool_slots=task.pool_slots,
        priority=priority,
        max_active_tis_per_dag=task.max_active_tis_per_dag,
        max_active_tis_per_dagrun=task.max_active_tis_per_dagrun,
        depends_on_past=bool(task.depends_on_past),
        wait_for_downstream=bool(task.wait_for_downstream),
        ignore_first_depends_on_past=bool(task.ignore_first_depends_on_past),
        is_setup=task.is_setup,
        is_teardown=task.is_teardown,
        on_failure_fail_dagrun=bool(task.on_failure_fail_dagrun),
        expansion=expansion.length() if expansion else None,
        mapped_group=mapped_group.group_id if mapped_group else None,
        inputs=tuple(sorted({source.task_id for source in sources})),
        outlets=outlet_specs(task.outlets),
        also_clears=task.also_clears,
        alerts_on_failure=bool(task.on_failure_callback or task.on_retry_callback or mails),
        group_id=(task.task_group and task.task_group.group_id) or None,
        display_name=None if task.task_display_name == task.task_id else _text(task.task_display_name),
        owner=str(task.owner),
        doc_md=_documentation(task.doc_md or task.doc, task.dag),
    )


def _retry_policy(task: AbstractOperator) -> RetryPolicy:
    backoff = task.retry_exponential_backoff
    return RetryPolicy(
        retries=task.retries,
        delay=_seconds(task.retry_delay) or 0,
        backoff=2 if backoff is True else float(backoff),
        max_delay=_seconds(task.max_retry_delay),
    )


def _group_spec(group: TaskGroup) -> GroupSpec:
    parent_id = group.parent_group.group_id if group.parent_group else None
    return GroupSpec(
        group.group_id, str(group.group_display_name or group.label), parent_id or None, group.tooltip or ""
    )


def _param_spec(param: Param) -> ParamSpec:
    default = msgspec.UNSET if param.value is NOTSET else _as_json(param.value)
    return ParamSpec(default, _as_json(param.schema), _text(param.description))


def _as_json(value: Any) -> Any:
    """Airflow 2 allows any object as a param's default. Tasks get the object; the stored DAG gets its text."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=str))


def _documentation(doc: object, dag: DAG) -> str | None:
    """It may name a Markdown file, beside the DAG file."""
    text = _text(doc)
    if text and text.endswith(".md") and os.path.isfile(file := Path(dag.folder, text)):  # noqa: PTH113
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return text


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _seconds(span: timedelta | float | None) -> float | None:
    return span.total_seconds() if isinstance(span, timedelta) else span


def _plain(moment: Any) -> datetime | None:
    return in_utc(as_datetime(moment)) if moment else None
