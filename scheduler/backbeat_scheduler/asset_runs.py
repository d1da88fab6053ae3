"""Making a run when the asset events that a DAG waits for have come."""

from backbeat.engine import triggering
from backbeat.engine.assets import is_met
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
    pending = step.tx.all(assets.PENDING, dag_id=step.dag_id)
    condition = step.dag.spec.assets
    if not pending or condition is None or not is_met(condition, {key for each in pending for key in each.keys}):
        return
    if (step.tx.first(dags.ROOM_FOR_RUNS, dag_id=step.dag_id) or 0) <= 0:
        return
    event_ids = [each.event_id for each in pending]
    for run in triggering.create(step, [_new_run(step, event_ids)]):
        step.tx.send(assets.CONSUME, dag_id=step.dag_id, event_ids=event_ids, run_pk=run.id)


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
