"""Callbacks and e-mail: of a task, of a run, and of a missed SLA. One that fails is logged, and changes no state."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from backbeat.authoring.calling import as_list, call
from backbeat.authoring.context import Context, use_context
from backbeat.authoring.dag import DAG
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.factories import name_of
from backbeat.authoring.logs import say
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.task_instance import TaskInstance
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.rules.work import CallbackJob, Ending
from backbeat.runner.tracebacks import user_traceback

_CALLBACK_OF = {
    TaskState.SUCCESS: "on_success_callback",
    TaskState.SKIPPED: "on_skipped_callback",
    TaskState.FAILED: "on_failure_callback",
    TaskState.UP_FOR_RETRY: "on_retry_callback",
}


@dataclass
class SlaMiss:
    dag_id: str
    task_id: str
    execution_date: datetime | None
    timestamp: datetime


def run_each(callbacks: Any, *args: Any) -> None:
    for callback in as_list(callbacks):
        try:
            call(callback, None, *args)
        except (Exception, SystemExit) as error:
            say(f"The callback {name_of(callback)} failed.\n{user_traceback(error)}", "ERROR")


def has_alerts(task: AbstractOperator, ending: Ending) -> bool:
    """Whether `alert` may have anything to do once this ending is recorded."""
    if ending is Ending.SUCCESS:
        return bool(task.on_success_callback)
    if ending is Ending.SKIPPED:
        return bool(task.on_skipped_callback)
    return ending in (Ending.FAILED, Ending.GAVE_UP) and bool(
        task.on_failure_callback or task.on_retry_callback or task.email
    )


def alert(ti: TaskInstance, error: BaseException | None) -> None:
    """Send the e-mail and run the callbacks for the state that a try has ended in."""
    context, state = _context_of(ti), ti.record.state
    if error is not None:
        context["exception"] = error
        if ti.task.email and state in (TaskState.FAILED, TaskState.UP_FOR_RETRY):
            from backbeat.authoring.email import send_task_alert

            send_task_alert(context, error, retrying=state == TaskState.UP_FOR_RETRY)
    if state in _CALLBACK_OF:
        run_each(getattr(ti.task, _CALLBACK_OF[state]), context)


def run_callback(dag: DAG, job: CallbackJob) -> None:
    run = DagRun(job.run, dag)
    instances = [TaskInstance(record, run) for record in job.tasks if dag.has_task(record.task_id)]
    if job.kind == "task_died":
        for ti in instances:
            alert(ti, AirflowException(job.reason) if job.reason else None)
    elif job.kind == "sla_miss":
        _report_sla_miss(dag, run, instances)
    else:
        context = _context_of(instances[0]) if instances else Context(dag=dag, dag_run=run, run_id=run.run_id)
        context["reason"] = job.reason
        run_each(dag.on_success_callback if job.kind == "success" else dag.on_failure_callback, context)


def _context_of(ti: TaskInstance) -> Context:
    use_context(context := ti.get_template_context())
    return context


def _report_sla_miss(dag: DAG, run: DagRun, late: list[TaskInstance]) -> None:
    misses = [SlaMiss(dag.dag_id, ti.task_id, run.logical_date, datetime.now(UTC)) for ti in late]
    above = dag.reachable((ti.task_id for ti in late), upstream=True)
    unfinished = run.get_task_instances([state for state in TaskState if state not in FINISHED_TASK_STATES])
    blocking = [ti for ti in unfinished if ti.task_id in above]
    run_each(dag.sla_miss_callback, dag, _listing(late), _listing(blocking), misses, blocking)
    if any(ti.task.email for ti in late):
        run_each(_mail_sla_miss, run, late)


def _listing(instances: list[TaskInstance]) -> str:
    return "\n".join(f"{ti.task_id} on {ti.dag_run.date.isoformat()}" for ti in instances)


def _mail_sla_miss(run: DagRun, late: list[TaskInstance]) -> None:
    import html

    from backbeat.authoring.email import get_email_address_list, send_email

    recipients = sorted({address for ti in late for address in get_email_address_list(ti.task.email or ())})
    body = f"<p>These tasks have missed their SLA:</p><pre>{html.escape(_listing(late))}</pre>"
    send_email(recipients, f"{run.dag_id} has missed an SLA in {run.run_id}", body)
