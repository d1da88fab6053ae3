"""Running the files in examples/integrations."""

from datetime import UTC, datetime

from tests.support.programs import ROOT
from tests.support.wait import PATIENCE

DATE = datetime(2024, 3, 5, 6, tzinfo=UTC)


def start_example(cluster, name, conf=None):
    """It stays paused, so that its schedule starts no other run."""
    [dag_id] = cluster.add((ROOT / f"examples/integrations/{name}.py").read_text(), name, unpause=False)
    return cluster.client.test(dag_id, DATE, conf)


def succeeded(run):
    run.wait(timeout=PATIENCE)
    assert run.state == "success", "\n".join(run.log(task.task_id) for task in run.tasks() if task.state == "failed")
    return run
