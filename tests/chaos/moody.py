"""Copied into the DAG folder, where it makes a random DAG from a seed.

While the file that `CHAOS_MOOD` names exists, its tasks fail, skip and branch at random. Without it, all succeed.
"""

import os
import random
import time
from datetime import datetime, timedelta
from pathlib import Path

from airflow.exceptions import AirflowSkipException
from airflow.models import BaseOperator
from airflow.sensors.python import PythonSensor
from airflow.triggers.temporal import TimeDeltaTrigger

from backbeat import DAG, task, task_group

SOMETIMES = {
    "depends_on_past": [True],
    "wait_for_downstream": [True, False, False],
    "pool": ["single", "elastic"],
    "max_active_tis_per_dag": [1, 16],
    "retries": [1],
    "trigger_rule": ["all_done", "none_failed", "one_success", "none_failed_min_one_success", "one_done"],
}


def happens(chance):
    return Path(os.environ["CHAOS_MOOD"]).exists() and random.random() < chance


def work(item=None):
    if happens(0.4):
        time.sleep(random.choice([0.05, 0.3]))
    if happens(0.15):
        raise OSError("moody")
    if happens(0.04):
        raise AirflowSkipException
    return True


def items():
    work()
    return list(range(random.randint(0, 4) if happens(1) else 2))


def choose(task):
    return [child for child in task.downstream_task_ids if not happens(0.4)]


class Deferring(BaseOperator):
    def execute(self, context, event=None):
        if work() and not event:
            self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=0.1)), method_name="execute")


def build(dag_id, seed):
    draw = random.Random(seed)
    dates = {"start_date": datetime(2024, 1, 1), "end_date": datetime(2024, 1, 4), "catchup": True}
    limits = {"max_active_runs": draw.randint(1, 3), "max_active_tasks": draw.choice([1, 2, 16, 16])}
    with DAG(dag_id, schedule="@daily", default_args={"retry_delay": 0.1}, **dates, **limits) as dag:
        ends = []
        for number in range(draw.randint(2, 6)):
            options = {name: draw.choice(values) for name, values in SOMETIMES.items() if draw.random() < 0.25}
            first, last = _scene(draw, f"t{number}", options)
            for parent in draw.sample(ends, min(number, draw.choice([0, 1, 1, 2]))):
                parent >> first
            ends.append(last)
    return dag


def _scene(draw, name, options):
    """Its first task, and its last."""
    own = {"task_id": name, **options}
    match draw.choice(["plain"] * 3 + ["branch", "sensor", "defer", "map", "group"]):
        case "plain":
            only = task(**own)(work)()
        case "branch":
            only = task.branch(**own)(choose)()
        case "sensor":
            only = PythonSensor(python_callable=lambda: not happens(0.4), mode="reschedule", poke_interval=0.1, **own)
        case "defer":
            only = Deferring(**own)
        case "map":
            source = task(task_id=f"{name}_items")(items)()
            return source, task(**own)(work).expand(item=source)
        case _:

            @task_group(group_id=f"{name}_each")
            def each(item):
                task(work)(item) >> task(**own)(work)(item)

            source = task(task_id=f"{name}_items")(items)()
            return source, each.expand(item=source)
    return only, only
