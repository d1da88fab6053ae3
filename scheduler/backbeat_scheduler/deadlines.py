"""What happens at a set time: retries, rescheduled sensors, deferrals that time out, SLAs and run timeouts."""

from collections import defaultdict
from collections.abc import Callable

from backbeat.engine import lifecycle, tries
from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.installation.outages import surviving
from backbeat.rules.records import RunQuery, TaskQuery
from backbeat.rules.states import RunState, TaskState
from backbeat.rules.work import CallbackJob, Resumption
from backbeat.store import agenda, deferrals, runs, tasks


def enforce(engine: Engine, scope: str, due: agenda.Due) -> None:
    chores: list[tuple[list[str], Callable[[Step, str], None]]] = [
        (due.waking, _wake),
        (due.missing_sla, _report_missed_slas),
        (due.timed_out, _time_out_runs),
    ]
    for dag_ids, chore in chores:
        for dag_id in dag_ids:
            with surviving(dag_id), transition(engine, dag_id) as step:
                chore(step, scope)


def _wake(step: Step, scope: str) -> None:
    step.tx.send(agenda.WAKE, scope=scope, dag_id=step.dag_id)
    for deferred in step.tx.all(deferrals.OVERDUE, scope=scope, dag_id=step.dag_id):
        deferral = tries.deferral_of(step.engine, deferred)
        tries.resume(step, deferred, Resumption(deferral.method_name, deferral.method_kwargs, timed_out=True))
    step.admit_in.add(scope)


def _report_missed_slas(step: Step, scope: str) -> None:
    late: dict[int, set[tuple[str, int]]] = defaultdict(set)
    for task in step.tx.all(agenda.TAKE_MISSED_SLAS, scope=scope, dag_id=step.dag_id):
        late[task.run_pk].add((task.task_id, task.map_index))
    for run in step.tx.all(runs.SEVERAL, run_pks=list(late)):
        found = tasks.find(step.tx, TaskQuery(runs=RunQuery(dag_ids=(run.dag_id,), run_ids=(run.run_id,))))
        missed = tuple(task for task in found if (task.task_id, task.map_index) in late[run.id])
        step.call_back(CallbackJob("sla_miss", run, missed, "sla_miss"), run)


def _time_out_runs(step: Step, scope: str) -> None:
    for run in step.tx.all(runs.SEVERAL, run_pks=step.tx.all(agenda.TIMED_OUT_RUNS, scope=scope, dag_id=step.dag_id)):
        why = "The run took longer than the DAG's dagrun_timeout."
        lifecycle.halt(step, run, why, under_way=TaskState.SKIPPED)
        lifecycle.end(step, run, RunState.FAILED, reason="timed_out", error=why)
        lifecycle.review_following(step, run)
