import subprocess
import sys
import textwrap

import pytest

from tests.support import programs


@pytest.fixture
def python(tmp_path):
    """Runs code in a new process with compat installed, and returns what it printed."""

    def run(source, before=""):
        code = f"{before}\nfrom backbeat import compat; compat.install()\n{textwrap.dedent(source)}"
        env = programs.environment(tmp_path)
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))


def test_every_name_in_the_table_imports(python):
    broken = python("""
        from backbeat.compat.table import MODULES
        for module, names in MODULES.items():
            for name in names:
                try:
                    exec(f"from {module} import {name}", {})
                except Exception as error:
                    print(module, name, repr(error))
    """)
    assert broken == ""


def test_submodules_are_reachable_after_a_bare_import(python):
    assert python("import airflow; print(airflow.utils.dates.days_ago(2).hour, airflow.__version__)") == "0 3.1.0"


def test_a_submodule_does_not_hide_the_decorator_of_its_name(python):
    assert (
        python("""
        from airflow.decorators.task_group import task_group as first
        from airflow.decorators import task_group
        print(task_group is first)
    """)
        == "True"
    )


def test_each_spelling_of_dag_gets_its_own_dialect(python):
    assert (
        python("""
        import airflow.sdk, backbeat
        print(*(module.DAG("d").dialect.name for module in (airflow, airflow.sdk, backbeat)))
    """)
        == "airflow2 airflow3 backbeat"
    )


@pytest.mark.parametrize(
    ("statement", "missing"),
    [
        ("from airflow.models import Nonsense", "airflow.models.Nonsense"),
        ("from airflow.exceptions import Nonsense", "airflow.exceptions.Nonsense"),
        ("from airflow.operators.nonsense import Thing", "airflow.operators.nonsense"),
        ("import airflow.providers.standard.nonsense", "airflow.providers.standard.nonsense"),
    ],
)
def test_an_unknown_name_is_an_import_error_that_names_it(python, statement, missing):
    assert python(f"try: {statement}\nexcept ImportError as e: print(e)") == f"Backbeat does not have {missing}."


def test_ours_wins_over_an_installed_airflow_whose_providers_merge_in(python, tmp_path):
    write(tmp_path / "airflow/__init__.py", "__version__ = 'theirs'")
    write(tmp_path / "airflow/providers/standard/operators/bash.py", "BashOperator = None")
    write(tmp_path / "airflow/providers/acme/cloud/__init__.py", "from airflow import __version__ as seen")

    printed = python(
        """
        from airflow.providers.acme.cloud import seen
        from airflow.providers.standard.operators.bash import BashOperator
        print(seen, BashOperator.__module__)
        """,
        before="import airflow; assert airflow.__version__ == 'theirs'",
    )

    assert printed == "3.1.0 backbeat.operators.bash"


def test_plugin_classes_import_as_in_airflow_1_10_beside_a_broken_plugin(python, tmp_path):
    write(tmp_path / "plugins/a_broken.py", "import flask_nonsense")
    write(
        tmp_path / "plugins/tools.py",
        """
        from airflow.models import BaseOperator
        from airflow.plugins_manager import AirflowPlugin

        class Greet(BaseOperator): ...

        class Tools(AirflowPlugin):
            name = "tools"
            operators = [Greet]
        """,
    )
    assert (
        python("""
        from airflow.operators.tools import Greet as by_plugin
        from airflow.operators import Greet
        print(Greet is by_plugin, Greet.__name__)
    """)
        == "True Greet"
    )


PLUGIN = """
    from airflow.plugins_manager import AirflowPlugin

    print("ran", "{name}")

    def origin(): return "{name}"

    class Plugin(AirflowPlugin):
        name = "{name}"
        macros = hooks = [origin]
"""


def test_an_installed_plugin_runs_once_something_asks_for_what_the_folder_lacks(python, tmp_path):
    write(tmp_path / "plugins/local.py", PLUGIN.format(name="local"))
    write(tmp_path / "site/packaged.py", PLUGIN.format(name="packaged"))
    write(
        tmp_path / "site/packaged-1.0.dist-info/entry_points.txt",
        "[airflow.plugins]\nbroken = not_installed:Plugin\npackaged = packaged:Plugin",
    )

    printed = python("""
        import sys; sys.path.append("site")
        from airflow import macros
        print(macros.local.origin())
        print(macros.packaged.origin())
        from airflow.hooks.packaged import origin
        print(origin())
    """)

    assert printed.splitlines() == ["ran local", "local", "ran packaged", "packaged", "packaged"]


def test_hidden_and_ignored_files_of_the_plugins_folder_are_not_run(python, tmp_path):
    write(tmp_path / "plugins/.airflowignore", "scripts")
    for name in ("kept", "scripts/wipe", ".ipynb_checkpoints/kept"):
        write(tmp_path / f"plugins/{name}.py", PLUGIN.format(name=name))

    assert python("import airflow.hooks.kept") == "ran kept"


def test_a_dag_with_a_cron_schedule_and_sensors_imports_nothing_heavy(python):
    assert (
        python("""
        import sys
        from airflow import DAG
        from airflow.models import Connection, Variable
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.sensors.external_task import ExternalTaskSensor
        from airflow.sensors.filesystem import FileSensor
        from airflow.utils.dates import days_ago
        from airflow.utils.email import send_email

        with DAG("light", schedule="5 4 * * *", start_date=days_ago(1)):
            FileSensor(task_id="file", filepath="x")
        print({"pendulum", "jinja2", "croniter", "asyncio", "smtplib", "jsonschema"} & set(sys.modules))
    """)
        == "set()"
    )
