"""Copied into the DAG folder, where it turns a script into a DAG whose tasks write what they do to a ledger."""

import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.exceptions import AirflowFailException, AirflowRescheduleException, AirflowSkipException
from airflow.models import BaseOperator
from airflow.operators.branch import BaseBranchOperator
from airflow.triggers.temporal import TimeDeltaTrigger

from backbeat import DAG

# Enough that no run's result depends on how many of its tries the faults take.
RETRIES = 50


def note(*words):
    """One appending write, so the order of the lines is the order of the events."""
    with Path(os.environ["CHAOS_LEDGER"]).open("a") as ledger:
        ledger.write(" ".join(map(str, words)) + "\n")


class Actor(BaseOperator):
    def __init__(self, *, act, part, **options):
        super().__init__(**options)
        self.act, self.part = act, part

    def execute(self, context, event=None):
        ti = context["ti"]
        leg = 1 if event else context["task_reschedule_count"]
        who = (ti.dag_id, ti.run_id, ti.task_id, ti.map_index, ti.try_number, leg)
        note("start", *who)
        try:
            time.sleep(self.part["seconds"])
            ti.xcom_push("try", ti.try_number)
            return self.play(ti.try_number, leg)
        finally:
            note("end", *who)

    def play(self, try_number, leg):
        match self.act, try_number, leg:
            case "fail", _, _:
                raise AirflowFailException("scripted")
            case "fail_once", 1, _:
                raise RuntimeError("scripted")
            case "skip", _, _:
                raise AirflowSkipException
            case "reschedule", _, 0:
                raise AirflowRescheduleException(datetime.now(UTC) + timedelta(seconds=0.05))
            case "defer", _, 0:
                self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=0.05)), method_name="execute")
        return self.part["acts"]


class Branch(Actor, BaseBranchOperator):
    execute = BaseBranchOperator.execute

    def choose_branch(self, context):
        Actor.execute(self, context)
        return self.part["chosen"]


def build(script, first_date):
    options = {name: script[name] for name in ("dag_id", "max_active_runs", "max_active_tasks")}
    if script["started_by"] == "trigger":
        dag = DAG(**options, schedule=None, on_success_callback=_called_back, on_failure_callback=_called_back)
    else:
        start = datetime.fromisoformat(first_date)
        end = start + timedelta(hours=script["runs"] - 1)
        dag = DAG(**options, schedule="@hourly", start_date=start, end_date=end, catchup=True)
    for part in script["parts"]:
        _operator(dag, part).set_upstream([dag.get_task(parent) for parent in part["parents"]])
    return dag


def _operator(dag, part):
    options = {"dag": dag, "part": part, "task_id": part["task_id"], "trigger_rule": part["rule"]}
    options |= {"pool": part["pool"] or "default_pool", "max_active_tis_per_dag": part["limit"]}
    options |= {"retries": RETRIES, "retry_delay": timedelta(0)}
    if part["act"] == "mapped":
        return Actor.partial(**options).expand(act=dag.get_task(part["parents"][0]).output)
    return (Branch if part["act"] == "branch" else Actor)(act=part["act"], **options)


def _called_back(context):
    note("callback", context["dag_run"].dag_id, context["run_id"], "-", -1, 0, 0)
