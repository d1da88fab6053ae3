"""Records how Airflow's example DAGs end on Airflow. Run it with Airflow's Python, where there is only loopback.

AIRFLOW_HOME=$(mktemp -d) PYTHON record_examples.py [DAG_ID...] > airflow2_examples.jsonl
"""

import functools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

LOGICAL_DATE = datetime(2026, 10, 5, tzinfo=UTC)
PATIENCE = 90


def run(dag):
    os.setpgid(0, 0)
    if DATE_KEYWORD == "execution_date":
        # As for a run that a person triggers, which LatestOnlyOperator lets through.
        dag.create_dagrun = functools.partial(dag.create_dagrun, external_trigger=True)
    dag.test(**{DATE_KEYWORD: LOGICAL_DATE})


def ending(dag):
    """A run that waits for something that never comes is recorded as it stands."""
    settings.engine.dispose()
    child = multiprocessing.get_context("fork").Process(target=run, args=[dag])
    child.start()
    child.join(PATIENCE)
    if child.is_alive():
        os.killpg(child.pid, signal.SIGKILL)
    for found in DagRun.find(dag_id=dag.dag_id, **{DATE_KEYWORD: LOGICAL_DATE}):
        tasks = sorted(found.get_task_instances(), key=lambda task: (task.task_id, task.map_index))
        return {"state": found.state, "tasks": {f"{task.task_id}[{task.map_index}]": task.state for task in tasks}}
    return {"state": None, "tasks": {}}


results = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for command in ("db migrate", "dags reserialize"):
    subprocess.run([sys.executable, "-m", "airflow", *command.split()], check=True)

import airflow  # noqa: E402 (it reads the settings that the first command wrote)
from airflow import settings  # noqa: E402
from airflow.models import DagBag, DagModel, DagRun  # noqa: E402

DATE_KEYWORD = "execution_date" if airflow.__version__.startswith("2") else "logical_date"
for path in sorted({model.fileloc for model in settings.Session().query(DagModel)}):
    settings.Session.remove()
    for dag in DagBag(path).dags.values():
        is_wanted = dag.dag_id in sys.argv[1:] or not (sys.argv[1:] or getattr(dag, "parent_dag", None))
        if is_wanted and dag.fileloc == path:
            print(json.dumps({"dag_id": dag.dag_id, **ending(dag)}), file=results, flush=True)
