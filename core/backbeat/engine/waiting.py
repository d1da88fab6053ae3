"""Why a run or a task is not moving, in one sentence, from the rules that hold it."""

from backbeat.engine import instances
from backbeat.engine.advance import blocking_run
from backbeat.engine.engine import Engine, require_run
from backbeat.engine.step import Step
from backbeat.errors import NotFoundError
from backbeat.rules.graph import TaskKey, TaskSpec
from backbeat.rules.limits import Room
from backbeat.rules.planner import route
from backbeat.rules.records import RunQuery, TaskQuery, TaskRecord
from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, RunState, TaskState
from backbeat.rules.trigger_rules import OPEN
from backbeat.store import backfills, parking, pools, runs, services, tasks
from backbeat.store.runs import RunRow

_NAMES_SHOWN = 3

# A run is best explained by the task that is nearest to running.
_NEAREST_FIRST = (
    TaskState.QUEUED,
    TaskState.SCHEDULED,
    TaskState.RUNNING,
    TaskState.RESTARTING,
    TaskState.UP_FOR_RETRY,
    TaskState.UP_FOR_RESCHEDULE,
    TaskState.DEFERRED,
    TaskState.NONE,
)


def why(engine: Engine, dag_id: str, run_id: str, task_id: str | None = None, map_index: int | None = None) -> str:
    with engine.database.session() as session:
        step, run = Step(engine, session, dag_id), require_run(session, dag_id, run_id)
        specs = step.topology(run).tasks
        if task_id is not None and task_id not in specs:
            raise NotFoundError.among("task", task_id, specs, where=f"DAG {dag_id!r}")
        if run.state is RunState.QUEUED:
            return _why_queued(step, run)
        query = TaskQuery(
            runs=RunQuery(dag_ids=(dag_id,), run_ids=(run_id,)),
            task_ids=None if task_id is None else (task_id,),
            map_indexes=None if map_index is None else (map_index,),
            states=_NEAREST_FIRST,
        )
        task = min(tasks.find(session, query), key=lambda task: _NEAREST_FIRST.index(task.state), default=None)
        if task is None or run.state in FINISHED_RUN_STATES or task.state in FINISHED_TASK_STATES:
            return f"{'The run' if task_id is None else task_id} is not waiting: it has ended."
        return f"{task.task_id} {_why_task(step, run, task, specs[task.task_id])}."


def paused_message(dag_id: str) -> str:
    return f"DAG {dag_id!r} is paused, so the run will wait. Unpause it with `backbeat dags unpause {dag_id}`."


def _why_queued(step: Step, run: RunRow) -> str:
    dag = step.dag
    if dag.is_stale:
        return f"The run waits because {dag.filepath} is gone, fails to load or no longer defines the DAG."
    if dag.is_paused and not run.ignores_pause:
        return paused_message(dag.dag_id)
    if run.run_after > dag.now and not run.ignores_pause:
        return f"The run starts at {run.run_after.isoformat()}."
    backfill = step.tx.first(backfills.GET, id=run.backfill_id)
    if dag.is_paused and not (backfill and backfill.is_paused) and (frozen := _frozen_run(step, run)):
        return (
            f"The run waits for room, and {frozen.run_id} keeps its own while the DAG is paused: mark that run, "
            f"or run `backbeat dags unpause {dag.dag_id}`."
        )
    if backfill:
        held = "is paused" if backfill.is_paused else f"runs {backfill.max_active_runs} at a time"
        return f"The run waits for its turn in backfill {backfill.id}, which {held}."
    return f"The run waits for another to end, as the DAG has max_active_runs={dag.spec.max_active_runs}."


def _frozen_run(step: Step, run: RunRow) -> RunRow | None:
    """One of the running runs, if the pause holds them all."""
    query = RunQuery(dag_ids=(run.dag_id,), states=(RunState.RUNNING,))
    going = [other for other in runs.find(step.tx, query) if other.scope == run.scope]
    return going[0] if going and not any(other.ignores_pause for other in going) else None


def _why_task(step: Step, run: RunRow, task: TaskRecord, spec: TaskSpec) -> str:
    wake_at = task.wake_at.isoformat(timespec="seconds") if task.wake_at else ""
    match task.state:
        case TaskState.QUEUED:
            return _why_unserved(step, run, spec, "queued") or f"waits for a free worker slot on queue {spec.queue!r}"
        case TaskState.SCHEDULED:
            return _why_parked(step, run, task)
        case TaskState.RUNNING:
            return f"is running on {task.hostname}"
        case TaskState.RESTARTING:
            return "was cleared, and starts again once its process has been stopped"
        case TaskState.UP_FOR_RETRY:
            return f"failed try {task.try_number} of {task.max_tries + 1}, and is tried again at {wake_at}"
        case TaskState.UP_FOR_RESCHEDULE:
            return f"is a sensor that looks again at {wake_at}"
        case TaskState.DEFERRED:
            until = "is deferred until its trigger fires" + (f", or until {wake_at}" if wake_at else "")
            return _why_unserved(step, run, spec, "deferred") or until
        case _:
            return _why_undecided(step, run, spec)


def _why_unserved(step: Step, run: RunRow, spec: TaskSpec, state: str) -> str | None:
    queue = route(spec.queue, run.scope)
    if run.scope or any(queue in service.queues for service in step.tx.all(services.LIVE)):
        return None
    return f"is {state}, but no worker serves queue {spec.queue!r}: start `backbeat worker --queues {spec.queue}`"


def _why_parked(step: Step, run: RunRow, task: TaskRecord) -> str:
    if step.dag.is_paused and not run.ignores_pause:
        return f"is ready, but its DAG is paused: run `backbeat dags unpause {run.dag_id}`"
    parked = step.tx.one(parking.GET, **TaskKey(run.id, task.task_id, task.map_index)._asdict())
    lot = step.tx.one(parking.LOT, scope=run.scope, dag_id=run.dag_id)
    known = {pool.name: pool for pool in step.tx.all(pools.ALL, scope=run.scope)}
    if parked.pool not in known:
        return f"needs pool {parked.pool!r}, which does not exist: run `backbeat pools set {parked.pool} SLOTS ''`"
    room = Room({name: pool.open_slots for name, pool in known.items()})
    room.add_dag(run.dag_id, lot.free, lot.limited)
    match room.refusal(parked):
        case None:
            return "is about to be queued"
        case "pool":
            pool, holders = known[parked.pool], step.tx.all(pools.HOLDERS, scope=run.scope, name=parked.pool)
            held = f"{pool.occupied_slots} are held by {_some(holders)}" if holders else "none is held"
            return f"needs {parked.pool_slots} of the {pool.slots} slots of pool {pool.name!r}; {held}"
        case limit:
            sizes = {"max_active_tis_per_dag": parked.task_limit, "max_active_tis_per_dagrun": parked.run_limit}
            return f"is ready, and held by {limit}={sizes.get(limit, step.dag.spec.max_active_tasks)}"


def _why_undecided(step: Step, run: RunRow, spec: TaskSpec) -> str:
    topology = step.topology(run)
    needed = {topology.spans([other])[0]: other for other in (*spec.upstream, *topology.setups.get(spec.task_id, ()))}
    states = instances.states_in(step.tx, run, needed)
    if unfinished := [other for span, other in needed.items() if OPEN in states[span]]:
        return f"waits for {_some(unfinished)} (trigger rule {spec.trigger_rule})"
    if previous := blocking_run(step, run, spec):
        return f"depends on the past, and waits for its success in run {previous.run_id}"
    return "waits for the values that it is mapped over"


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
