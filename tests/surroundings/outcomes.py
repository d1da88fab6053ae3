"""Short ways to read what became of runs."""

from tests.support.wait import PATIENCE, until


def states(run):
    return {task.task_id: task.state for task in run.tasks()}


def result(run, task_id):
    return run.xcoms(task_id).get("return_value")


def finished(run):
    run.wait(timeout=PATIENCE)
    return run


def finished_runs(cluster, dag_id, count):
    """The DAG's runs, oldest first, once there are that many and all have ended."""
    runs = until(lambda: len(found := cluster.client.runs(dag_id)) >= count and found)
    return sorted(map(finished, runs), key=lambda run: run.run_id)
