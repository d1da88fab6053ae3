"""The frame around every change to a DAG's runs: lock, change, start and admit what now fits, commit, publish.

An outcome and all that follows from it commit together, so no crash can leave a run between two states. Only the
publishing comes after the commit, and repair makes up for that.
"""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

from backbeat.engine import admission, lifecycle
from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.errors import UnavailableError
from backbeat.rules.graph import TaskKey
from backbeat.rules.limits import Parked
from backbeat.rules.planner import plan
from backbeat.store import locks

log = logging.getLogger(__name__)


@contextmanager
def transition(engine: Engine, dag_id: str, *, carried: Container[TaskKey] = ()) -> Iterator[Step]:
    """`carried` are tasks whose message the caller's own chain or chord will send."""
    with engine.database.transaction() as tx:
        tx.send(locks.DAG, dag_id=dag_id)
        step = Step(engine, tx, dag_id)
        yield step
        admitted, pooled = _conclude(step)

    for scope in pooled:
        with _best_effort():
            admitted[scope] += admission.admit_to_pools(engine, scope, dag_id)
    for scope, tasks in admitted.items():
        step.queued.update(task.key for task in tasks)
        publish(engine, scope, (task for task in tasks if task.key not in carried), step.lengths)
    with _best_effort():
        for callback in step.callbacks:
            engine.broker.publish_callback(callback.id, callback.queue)


def _conclude(step: Step) -> tuple[dict[str, list[Parked]], set[str]]:
    """By scope, the tasks that it queued; and the scopes in which pools have a say."""
    admitted: dict[str, list[Parked]] = defaultdict(list)
    pooled: set[str] = set()
    while step.start_runs_in or step.admit_in or step.perhaps_over:
        if step.start_runs_in:
            lifecycle.start_waiting_runs(step, step.start_runs_in.pop())
        elif not step.admit_in:
            lifecycle.end_if_over(step, step.perhaps_over.popitem()[1])
        elif (tasks := admission.admit(step, scope := step.admit_in.pop())) is None:
            pooled.add(scope)
        else:
            admitted[scope] += tasks
    return admitted, pooled


def publish(engine: Engine, scope: str, tasks: Iterable[Parked], lengths: dict[int, dict[str, int]]) -> None:
    by_run: dict[tuple[str, int, int], list[tuple[str, int]]] = defaultdict(list)
    for task in tasks:
        by_run[task.dag_id, task.run_pk, task.version_id].append((task.task_id, task.map_index))
    with _best_effort():
        for (dag_id, run_pk, version_id), steps in by_run.items():
            topology = engine.cached_topology(version_id)
            engine.broker.publish(plan(topology, steps, lengths.get(run_pk, {})), topology, dag_id, run_pk, scope)


@contextmanager
def _best_effort() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        log.warning("%s The work is stored, and will be sent when it does.", str(error).rstrip(".") + ".")
