"""Making a run when the asset events that a DAG waits for have come."""

from backbeat.engine import triggering
from backbeat.engine.assets import is_met, keys_of
from backbeat.engine.engine import Engine
from backbeat.engine.step import Step
from backbeat.engine.transition import transition
from backbeat.installation.outages import surviving
from backbeat.rules.states import RunType
from backbeat.store import assets, dags, runs


def create(engine: Engine) -> None:
    with engine.database.session() as session:
        awaiting = session.all(assets.AWAITING_DAGS)
    for dag_id in awaiting:
        with surviving(f"Scheduling {dag_id}"), transition(engine, dag_id) as step:
            _create_if_met(step)


def _create_if_met(step: Step) -> None:
    """One run takes all of the events that have gathered."""
    if not (pending := _still_awaited(step)):
        return
    condition = step.dag.spec.assets
    if condition is None or not is_met(condition, {key for each in pending for key in each.keys}):
        return
    if (step.tx.first(dags.ROOM_FOR_RUNS, dag_id=step.dag_id) or 0) <= 0:
        return
    event_ids = [each.event_id for each in pending]
    for run in triggering.create(step, [_new_run(step, event_ids)]):
        step.tx.send(assets.CONSUME, dag_id=step.dag_id, event_ids=event_ids, run_pk=run.id)


def _still_awaited(step: Step) -> list[assets.Delivery]:
    """The DAG's pending events, having withdrawn those that an edit has taken out of its schedule."""
    # Read before the DAG is, so that none of them was delivered for a newer schedule.
    if not (pending := step.tx.all(assets.PENDING, dag_id=step.dag_id)):
        return []
    keys = keys_of(step.dag.spec.assets)
    if unwanted := [each.event_id for each in pending if keys.isdisjoint(each.keys)]:
        step.tx.send(assets.WITHDRAW, dag_id=step.dag_id, event_ids=unwanted)
    return [each for each in pending if not keys.isdisjoint(each.keys)]


def _new_run(step: Step, event_ids: list[int]) -> runs.NewRun:
    kind, now = RunType.ASSET_TRIGGERED, step.dag.now
    if step.dag.spec.dialect == "airflow3":
        return runs.NewRun(run_id=triggering.undated_run_id(kind, now), run_type=kind, run_after=now)
    period = step.tx.one(assets.PERIOD, event_ids=event_ids)
    return runs.NewRun(
        run_id=f"dataset_triggered__{now.isoformat()}",
        run_type=kind,
        run_after=now,
        logical_date=now,
        data_interval_start=period.start,
        data_interval_end=period.end,
    )
