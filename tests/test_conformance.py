"""Each DAG in conformance/dags gives, on a real scheduler and worker, the result that Airflow gave for it."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.wait import PATIENCE, until

CASES = Path(__file__).parent / "conformance" / "dags"
RECORDED = {path.stem: json.loads(path.read_text()) for path in sorted(CASES.glob("*.json"))}
ACCEPTED = [name for name, case in RECORDED.items() if case["run_state"] != "rejected"]
REJECTED = [name for name in RECORDED if name not in ACCEPTED]
LOGICAL_DATE = datetime(2024, 1, 15, tzinfo=UTC)


def trigger(cluster, name):
    return cluster.client.trigger(name, conf=RECORDED[name]["conf"], logical_date=LOGICAL_DATE)


@pytest.fixture(scope="module")
def runs(cluster):
    """All the cases run side by side, as several of them wait on timeouts and retries."""
    for name in RECORDED:
        cluster.write((CASES / f"{name}.py").read_text(), f"conformance/{name}")
    until(lambda: {dag.dag_id for dag in cluster.client.dags()} >= RECORDED.keys())
    for name in ACCEPTED:
        cluster.client.unpause(name)
    yield {name: trigger(cluster, name) for name in ACCEPTED}
    for name in ACCEPTED:
        cluster.client.pause(name)


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_run_ends_as_it_did_on_airflow(runs, name):
    run = runs[name]
    run.wait(timeout=PATIENCE)

    tasks = [
        {
            "task_id": task.task_id,
            "map_index": task.map_index,
            "state": task.state,
            "try_number": task.try_number,
            # The recording has tuples as lists.
            "xcom": json.loads(json.dumps(run.xcoms(task.task_id, map_index=task.map_index))),
        }
        for task in sorted(run.tasks(), key=lambda task: (task.task_id, task.map_index))
    ]

    assert tasks == RECORDED[name]["tasks"]
    assert run.state == RECORDED[name]["run_state"]


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("name", REJECTED)
def test_a_run_that_airflow_refused_is_refused(cluster, name):
    with pytest.raises(ValueError, match="Param"):
        trigger(cluster, name)

    assert not cluster.client.runs(name)
