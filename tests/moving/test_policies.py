"""Cluster policies. Each test has processes of its own, as a process keeps the local settings that it has imported."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.support import programs
from tests.support.cluster import Cluster

POLICIES = """
    from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation
    from airflow.www.utils import UIAlert

    DASHBOARD_UIALERTS = [UIAlert("Staging")]

    def dag_policy(dag):
        if "draft" in dag.tags:
            raise AirflowClusterPolicySkipDag("Not here.")
        if not dag.tags:
            raise AirflowClusterPolicyViolation(f"{dag.dag_id} has no tags.")
        dag.params["team"] = dag.tags[0]

    def task_policy(task):
        task.retries, task.retry_delay = 1, 0
        if task.task_id == "as_root":
            task.run_as_user = "root"
        if task.task_id == "slip":
            raise KeyError("slip")
"""


def dag(dag_id, tags, task_id="one"):
    imports = "from airflow import DAG\nfrom airflow.operators.empty import EmptyOperator\n"
    return f"{imports}with DAG({dag_id!r}, schedule=None, tags={tags!r}):\n    EmptyOperator(task_id={task_id!r})\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def check(folder, files, **variables):
    write(folder, files)
    env = programs.environment(folder / "no_home", **variables)
    done = programs.backbeat("check", folder, "-o", "json", env=env, check=False)
    return {row["filepath"].removeprefix("dags/"): row for row in json.loads(done.stdout)}, done.stderr


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    files = {
        "config/airflow_local_settings.py": POLICIES,
        "dags/skipped.py": dag("draft", ["draft"]) + dag("kept", ["sales"]),
        "dags/refused.py": dag("bare", []) + dag("beside_bare", ["sales"]),
        "dags/as_root.py": dag("as_root", ["sales"], "as_root"),
        "dags/slip.py": dag("slip", ["sales"], "slip"),
    }
    return check(tmp_path_factory.mktemp("policies"), files)[0]


def test_a_skipped_dag_is_left_out_with_no_error(checked):
    assert (checked["skipped.py"]["status"], checked["skipped.py"]["dag_ids"]) == ("ok", ["kept"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("refused.py", "refused.py:3: AirflowClusterPolicyViolation: bare has no tags."),
        ("as_root.py", "Backbeat does not support `run_as_user`"),
        ("slip.py", "A policy in airflow_local_settings failed with KeyError: 'slip'"),
    ],
)
def test_a_refused_dag_is_an_error_that_gives_the_reason(checked, name, words):
    assert words in checked[name]["detail"]
    assert checked[name]["dag_ids"] == (["beside_bare"] if name == "refused.py" else [])


def test_the_task_policy_may_have_its_old_name(tmp_path):
    settings = "def policy(task):\n    raise ValueError(task.task_id)"
    rows, _ = check(tmp_path, {"plugins/airflow_local_settings.py": settings, "dags/a.py": dag("a", [])})
    assert "ValueError: one" in rows["a.py"]["detail"]


def test_no_dag_loads_without_policies_that_fail_to_import(tmp_path):
    settings = "from our_rules import task_policy"
    rows, _ = check(tmp_path, {"config/airflow_local_settings.py": settings, "dags/a.py": dag("a", [])})
    assert "our_rules" in rows["a.py"]["detail"]
    assert not rows["a.py"]["dag_ids"]


@pytest.mark.parametrize(
    "settings",
    [
        "from airflow.config_templates.airflow_local_settings import *  # There is no policy here.",
        "import absent_client\ndef pod_mutation_hook(pod):\n    pod.spec.restart_policy = 'Never'",
    ],
)
def test_local_settings_without_policies_are_not_run(tmp_path, settings):
    rows, _ = check(tmp_path, {"config/airflow_local_settings.py": settings, "dags/a.py": dag("a", [])})
    assert rows["a.py"]["status"] == "ok"


@pytest.mark.full
def test_what_policies_set_holds_in_the_stored_graph_and_on_the_worker(tmp_path):
    write(tmp_path, {"config/airflow_local_settings.py": POLICIES})
    with Cluster(tmp_path) as cluster:
        run = cluster.run("""
            from airflow.decorators import dag, task

            @dag(schedule=None, tags=["sales"])
            def governed():
                @task
                def second_time(number, ti, params):
                    assert ti.try_number == 2
                    return [params["team"], ti.task.retries]

                @task
                def gather(values):
                    return list(values)

                gather(second_time.expand(number=[1]))

            governed()
        """)
        assert run.xcoms("gather") == {"return_value": [["sales", 1]]}


def test_check_names_a_mutation_hook_and_an_xcom_backend(tmp_path):
    files = {
        "config/airflow_local_settings.py": "def task_instance_mutation_hook(ti):\n    ti.queue = 'retries'",
        "airflow.cfg": "[core]\nxcom_backend = ours.InFile",
        "dags/a.py": dag("a", []),
    }
    _, said = check(tmp_path, files, AIRFLOW__CORE__XCOM_BACKEND="airflow.models.xcom.BaseXCom")
    assert "The task_instance_mutation_hook in config/airflow_local_settings.py is not called" in said
    assert "The XCom backend ours.InFile" in said
    assert "BaseXCom" not in said


def test_the_hook_that_the_kubernetes_provider_calls_is_the_local_one(tmp_path):
    source = "from airflow.settings import pod_mutation_hook\npod_mutation_hook(pod := [])\n" + dag("a", [])
    files = {
        "config/airflow_local_settings.py": "def pod_mutation_hook(pod):\n    pod.append('changed')",
        "dags/a.py": source.replace("DAG('a'", "DAG(pod[0]"),
    }
    assert check(tmp_path, files)[0]["a.py"]["dag_ids"] == ["changed"]


def test_a_dag_bag_has_the_admitted_dags_and_the_refusal(tmp_path):
    write(tmp_path, {"config/airflow_local_settings.py": POLICIES, "dags/a.py": dag("bare", []) + dag("kept", ["a"])})
    code = "from backbeat.testing.dagbag import DagBag; bag = DagBag('dags'); print(bag.dag_ids, bag.import_errors)"
    env = programs.environment(tmp_path / "no_home")
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert printed.startswith("['kept']")
    assert "bare has no tags" in printed


@pytest.mark.full
def test_a_dag_under_test_goes_through_installed_policies_once(tmp_path):
    files = {
        "installed/airflow_local_settings.py": "def task_policy(task):\n    task.retries += 1",
        "dags/a.py": """
            from backbeat import DAG, task
            with DAG("a"):
                task(lambda ti: ti.task.retries, task_id="retries")()
        """,
        "test_a.py": "def test_a(run_dag):\n    assert run_dag('dags/a.py').xcoms('retries') == {'return_value': 1}",
    }
    write(tmp_path, files)
    env = programs.environment(tmp_path / "no_home", PYTHONPATH=tmp_path / "installed")
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
