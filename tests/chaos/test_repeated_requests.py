"""A worker repeats a task's request after an outage, not knowing whether the first one took effect."""

import pytest

from backbeat.store import callbacks, runs, secrets
from tests.chaos.relay import CommitRelay
from tests.support.wait import PATIENCE, until

SOURCE = """
from airflow.models import Variable
from airflow.operators.trigger_dagrun import TriggerDagRunOperator

with DAG("target", schedule=None):
    gate("work")

with DAG("asking", schedule=None, on_success_callback=lambda context: note("called back")):
    (
        gate("first")
        >> TriggerDagRunOperator(task_id="unnamed", trigger_dag_id="target", logical_date=None)
        >> gate("second")
        >> TriggerDagRunOperator(task_id="named", trigger_dag_id="target", trigger_run_id="mine")
        >> gate("third")
        >> TriggerDagRunOperator(task_id="clears", trigger_dag_id="target", trigger_run_id="mine", reset_dag_run=True)
        >> gate("fourth")
        >> task(lambda: Variable.delete("doomed"), task_id="deletes")()
        >> gate("fifth")
    )
"""

COMMITS = {
    "first": runs.CREATE,
    "second": runs.CREATE,
    "third": runs.REOPEN,
    "fourth": secrets.DELETE_VARIABLE,
    "fifth": callbacks.TAKE,
}
"""The statement whose commit is cut after each gate."""


@pytest.mark.full
@pytest.mark.parametrize("arrives", [True, False], ids=["the answer is lost", "the commit is lost"])
def test_a_request_takes_effect_once_when_the_connection_breaks_at_its_commit(stage, gates, arrives):
    stage.client.set_variable("doomed", "yes")
    stage.add(gates.source(SOURCE))
    with CommitRelay(stage.postgres.url) as relay, stage.start_worker(env={"BACKBEAT_DATABASE_URL": relay.url}):
        gates.open("work")
        run = stage.client.trigger("asking")
        for name, statement in COMMITS.items():
            gates.wait_for(name)
            stage.client.wait(stage.client.runs("target"), timeout=PATIENCE)
            relay.pending[statement] = arrives
            gates.open(name)
            until(lambda: not relay.pending)
        until(lambda: "called back" in gates.ledger)

    assert run.state == "success" and run.xcoms("deletes")["return_value"]
    assert sorted(stage.query("SELECT clear_number FROM run WHERE dag_id = 'target'")) == [(0,), (1,)]
    assert (gates.started.count("work"), gates.ledger.count("called back")) == (3, 1)
