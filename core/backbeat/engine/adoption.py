"""Taking over a DAG's past from Airflow: its finished runs, and its place in its schedule."""

from collections import defaultdict
from collections.abc import Sequence

from backbeat.engine import catalog, instances, lifecycle
from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.rules.dag import DagSpec, ParsedDag, ParsedFile
from backbeat.rules.graph import Graph
from backbeat.rules.schedule import Interval
from backbeat.store import dags, imported
from backbeat.store.database import as_json
from backbeat.store.imported import PastRun, PastTask
from backbeat.store.runs import RunRow


def reserve(engine: Engine, dag_id: str, filepath: str) -> None:
    """Give a DAG whose file does not load yet a stale row, in which its pause and its place can wait for the file."""
    dag = ParsedDag(DagSpec(dag_id=dag_id, dialect="airflow2", max_active_runs=1, max_active_tasks=1), Graph(()))
    catalog.store(engine, [ParsedFile(filepath, dags=(dag,)), ParsedFile(filepath)])


def continue_after(engine: Engine, dag_id: str, last: Interval) -> None:
    """Have the schedule go on after this interval, unless it is further on already."""
    with transition(engine, dag_id) as step:
        if (ours := step.dag.last_interval) is None or ours.start < last.start:
            step.tx.send(dags.GO_ON_FROM, dag_id=dag_id, last_interval=as_json(last))
            step.wake_schedulers()


def add_runs(engine: Engine, dag_id: str, version_id: int, runs: Sequence[PastRun], tasks: Sequence[PastTask]) -> None:
    """All of them or none. Each task must be in that version of the graph."""
    by_run: dict[str, list[PastTask]] = defaultdict(list)
    for task in tasks:
        by_run[task.run_id].append(task)
    with transition(engine, dag_id) as step:
        given = {"dag_id": dag_id, "runs": as_json(runs)}
        step.tx.send(imported.DELETE_OUTDATED, **given)
        created = step.tx.all(imported.CREATE_RUNS, **given, version_id=version_id)
        for run in created:
            _add_tasks(step, run, by_run[run.run_id])
        if created:
            lifecycle.review_following(step, max(created, key=lambda run: run.dated))


def _add_tasks(step: Step, run: RunRow, tasks: list[PastTask]) -> None:
    wanted: dict[str, instances.Indexes] = {}
    for task in sorted(tasks, key=lambda task: task.map_index):
        wanted[task.task_id] = (wanted.get(task.task_id, (task.map_index,))[0], task.map_index)
    instances.create_missing(step, run, wanted)
    step.tx.send(imported.END_TASKS, run_pk=run.id, tasks=as_json(tasks))
