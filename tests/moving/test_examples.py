"""Airflow's own example DAGs load, and end as record_examples.py saw them end on Airflow 2.11 and 3.3."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.benchmarks.lab import ensure_venv
from tests.support.programs import ROOT

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]

ONLY_LOOPBACK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

# Files that use what Backbeat does not have, with a word of the error.
REFUSED = {
    2: {"core/tutorial_objectstorage.py": "ObjectStoragePath"},
    3: {
        "core/tutorial_objectstorage.py": "ObjectStoragePath",
        "core/example_asset_allow_teams.py": "AssetAccessControl",
        "core/example_asset_partition.py": "Mapper",
        "core/example_asset_with_watchers.py": "Backbeat does not have",
        "core/example_custom_weight.py": "priority_strategy",
        "core/example_retry_policy.py": "RetryPolicy",
        "core/example_asset_state_store.py": "asset_state_store",
        "core/example_task_state_store_mapped.py": "task_state_store",
        "core/example_task_state_store.py": "NEVER_EXPIRE",
        "core/example_task_state_store_async.py": "NEVER_EXPIRE",
        "standard/example_asset_sensor.py": "version_compat",  # Airflow 3.3 refuses it too.
        "standard/example_hitl_conditional_branch.py": "hitl",
        "standard/example_hitl_operator.py": "HITL",
        "standard/example_hitl_request_input.py": "hitl",
    },
}

NOT_RUN = {
    "needs a package index": "example_branch_operator example_branch_python_operator_decorator "
    "example_python_decorator example_python_operator tutorial_taskflow_api_virtualenv",
    "needs a web service": "example_dag_decorator tutorial_objectstorage",
    "defers for an hour": "example_sensors",
    "needs a conf": "example_params_ui_tutorial",
    "waits for what no example does": "example_external_task_marker_child",
    "depends on which other examples have run": "read_asset_event read_asset_event_from_classic "
    "read_dataset_event_from_classic example_external_task",
}

# Airflow's dag.test() never gets to the end of this, so there is only the state that it is written to reach.
MUST_SUCCEED = {"example_subdag_operator"}

# Which branch they take depends on the day or the hour.
ANY_BRANCH = {"example_weekday_branch_operator", "example_branch_dop_operator_v3"} | {
    f"example_branch_datetime_operator{suffix}" for suffix in ("", "_2", "_3")
}


@pytest.mark.parametrize("version", [2, 3])
def test_airflows_examples_load_and_end_as_on_airflow(version, tmp_path):
    lines = Path(__file__).with_name(f"airflow{version}_examples.jsonl").read_text().splitlines()
    recorded = {run.pop("dag_id"): run for run in map(json.loads, lines)}
    wanted = recorded.keys() - set(" ".join(NOT_RUN.values()).split())
    [package] = ensure_venv(f"airflow{version}").glob("lib/*/site-packages/airflow")

    command = [*ONLY_LOOPBACK, sys.executable, "-m", "tests.moving.run_examples", tmp_path, package, *sorted(wanted)]
    ours = json.loads(subprocess.check_output(command, cwd=ROOT))
    (tmp_path / "endings.json").write_text(json.dumps(ours))

    assert ours["errors"].keys() == REFUSED[version].keys(), ours["errors"]
    assert all(word in ours["errors"][name] for name, word in REFUSED[version].items()), ours["errors"]
    assert len(ours["runs"]) >= 60
    different = {dag_id: run for dag_id, run in ours["runs"].items() if not ends_alike(dag_id, run, recorded[dag_id])}
    assert not different


def ends_alike(dag_id, ours, theirs):
    if dag_id in MUST_SUCCEED:
        return ours["state"] == "success"
    same_tasks = (
        ours["tasks"].keys() == theirs["tasks"].keys() if dag_id in ANY_BRANCH else ours["tasks"] == theirs["tasks"]
    )
    return ours["state"] == theirs["state"] and same_tasks
