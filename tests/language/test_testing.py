"""Trying a DAG with no set-up: DagBag, the file as a script, and the pytest plugin."""

import json
import subprocess
import sys
import textwrap

import pytest

from backbeat.runner.loading import LoadError
from tests.support.programs import environment
from tests.support.wait import PATIENCE

ETL = """
    from airflow import DAG
    from airflow.decorators import task
    from airflow.hooks.base import BaseHook
    from airflow.models import Variable
    from helpers import shout

    with DAG("etl", schedule="@daily", catchup=False, params={"fail": False}) as dag:
        @task(pool="warehouse", queue="big")
        def extract(ds, params):
            assert not params["fail"], "asked to fail"
            return shout(f"{Variable.get('region')} {BaseHook.get_connection('db').host} {ds}")
        extract()
"""


@pytest.fixture
def project(tmp_path):
    """A repository with a DAG in a subfolder, and settings that name a database which must stay untouched."""

    class Project:
        home = tmp_path / "home"

        def write(self, name, text):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))

        def python(self, *arguments):
            env = environment(
                self.home,
                BACKBEAT_DAGS_FOLDER=tmp_path / "dags",
                BACKBEAT_DATABASE_URL="postgresql:///production?host=/nowhere",
            )
            command = [sys.executable, *arguments]
            return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=2 * PATIENCE)

    made = Project()
    made.write("dags/helpers.py", "shout = str.upper")
    made.write("dags/sales/etl.py", ETL)
    return made


def test_a_dag_bag_has_the_dags_and_each_files_error(project):
    project.write("dags/broken.py", "from airflow import DAG\n1 / 0")
    project.write("dags/twin.py", "from airflow import DAG\ndag = DAG('etl')")
    project.write("dags/old/ignored.py", "from airflow import DAG\n1 / 0")
    project.write("dags/.airflowignore", "old")
    project.write(
        "check.py",
        """
        import json
        from airflow.models import DagBag
        bag = DagBag("dags", include_examples=False)
        errors = {path.rpartition("/")[2]: error.splitlines()[0] for path, error in bag.import_errors.items()}
        print(json.dumps([bag.dag_ids, bag.get_dag("etl").task_ids, errors]))
        """,
    )

    dag_ids, task_ids, errors = json.loads(project.python("check.py").stdout)

    assert (dag_ids, task_ids, sorted(errors)) == (["etl"], ["extract"], ["broken.py", "twin.py"])
    assert errors["broken.py"] == "broken.py:2: ZeroDivisionError: division by zero"
    assert errors["twin.py"].endswith("dags/sales/etl.py.")


def test_other_programs_find_no_airflow(project):
    project.write("probe.py", "import importlib.util\nprint(importlib.util.find_spec('air' + 'flow'))")

    assert project.python("probe.py").stdout == "None\n"


def test_an_installed_airflow_is_left_to_its_scripts(project):
    project.write("airflow/__init__.py", "__version__ = 'the real one'")
    project.write("script.py", "import airflow\nprint(airflow.__version__)")

    assert project.python("script.py").stdout == "the real one\n"


def test_a_file_run_as_a_script_tests_itself_and_runs_no_other_file(project, tmp_path):
    project.write("dags/neighbour.py", f"# An airflow DAG.\nopen({str(tmp_path / 'ran')!r}, 'w')")
    project.write("variables.json", '{"region": "north"}')
    project.write("connections.json", '{"db": {"conn_type": "postgres", "host": "warehouse"}}')
    project.write(
        "dags/sales/etl.py",
        f"""{ETL}
    if __name__ == "__main__":
        from datetime import datetime
        run = dag.test(datetime(2024, 1, 5), variable_file_path="variables.json", conn_file_path="connections.json")
        print(run.state, run.get_task_instance("extract").xcom_pull(task_ids="extract"))
    """,
    )

    result = project.python("dags/sales/etl.py")

    assert result.stdout.splitlines()[-1:] == ["success NORTH WAREHOUSE 2024-01-05"], result.stderr
    assert "--- extract: success" in result.stdout
    assert not project.home.exists()
    assert not (tmp_path / "ran").exists()


def test_a_file_that_calls_cli_takes_commands(project):
    project.write("dags/sales/etl.py", f"{ETL}\n    if __name__ == '__main__':\n        dag.cli()")

    assert "extract" in project.python("dags/sales/etl.py", "tasks", "list").stdout
    assert "Usage: python dags/sales/etl.py dags test" in project.python("dags/sales/etl.py").stderr


def test_a_test_call_that_every_parse_would_make_is_an_import_error(load):
    with pytest.raises(LoadError, match=r"etl.py:2: .*only under `if __name__"):
        load("from backbeat import DAG\nDAG('d').test()")


def test_the_pytest_fixture_runs_a_dag_and_shows_its_logs_on_failure(project):
    project.write(
        "test_etl.py",
        """
        import pytest
        from airflow.models import DagBag

        def test_passes(run_dag):
            settings = {"variables": {"region": "north"}, "connections": {"db": "postgres://warehouse"}}
            run = run_dag(DagBag("dags").get_dag("etl"), logical_date="2024-01-05", **settings)
            assert run.xcoms("extract") == {"return_value": "NORTH WAREHOUSE 2024-01-05"}
            with pytest.raises(LookupError, match="Did you mean 'etl'"):
                run_dag("dags/sales/etl.py", "etls")

        def test_fails(run_dag):
            assert run_dag("dags/sales/etl.py", conf={"fail": True}).state == "success"
        """,
    )

    output = project.python("-m", "pytest", "-W", "error").stdout

    assert "1 failed, 1 passed" in output, output
    assert "AssertionError: asked to fail" in output
