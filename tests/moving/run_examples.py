"""Runs Airflow's example DAGs from where they are installed, and prints how each ended. Give it only loopback."""

import contextlib
import json
import sys
from pathlib import Path

from tests.support.cluster import Cluster

LOGICAL_DATE = "2026-10-05T00:00:00Z"
PATIENCE = 150

# The examples use the libraries and providers installed with Airflow, and helpers from the package that they lie in.
HELPERS = """
import sys
from importlib.machinery import PathFinder

class Examples:
    def find_spec(self, name, path=None, target=None):
        if name.startswith("airflow.example_dags"):
            return PathFinder.find_spec(name, path or [{package!r}])

sys.meta_path.insert(0, Examples())
sys.path.append({packages!r})
"""


def main(home, package, *dag_ids):
    with Cluster(Path(home), env={"PYTHONDONTWRITEBYTECODE": 1}, schedulers=0, concurrency=16) as cluster:
        client = cluster.client
        cluster.settings.plugins_folder.mkdir()
        (cluster.settings.plugins_folder / "helpers.py").write_text(
            HELPERS.format(package=package, packages=str(Path(package).parent))
        )
        (cluster.dags_folder / ".airflowignore").write_text("plugins/")
        for name, place in (("core", "example_dags"), ("standard", "providers/standard/example_dags")):
            (cluster.dags_folder / name).symlink_to(Path(package, place))
        cluster.start_scheduler().wait_for("is running")
        client.sync()

        loaded = [dag.dag_id for dag in client.dags()]
        runs = [client.test(dag_id, LOGICAL_DATE) for dag_id in dag_ids if dag_id in loaded]
        with contextlib.suppress(TimeoutError):
            client.wait(runs, timeout=PATIENCE)
        return {
            "loaded": loaded,
            "errors": {problem.filepath: problem.error.partition("\n")[0] for problem in client.import_errors()},
            "runs": {run.dag_id: ending(run) for run in runs},
        }


def ending(run):
    tasks = {f"{task.task_id}[{task.map_index}]": task for task in run.tasks()}
    return {
        "state": run.state,
        "tasks": {name: task.state for name, task in tasks.items()},
        "errors": {name: task.error for name, task in tasks.items() if task.error},
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
