import json
import os
import textwrap
import zipfile

import pytest

from tests.support import programs

DAG = "from airflow import DAG\ndag = DAG(__file__.replace('/', '.')[-60:], schedule=None)\n"

# For each DAG file: its text before DAG, its status, and words of its detail.
CASES = {
    "plain": ("", "ok", ""),
    "own_modules": ("import shared, dags.shared, include.sql, hooks.crm, billing, site_settings", "ok", ""),
    "optional": ("def f():\n try:\n  import absent\n except ImportError:\n  pass", "ok", ""),
    "typing_only": ("import typing\ndef f():\n if typing.TYPE_CHECKING:\n  import absent", "ok", ""),
    "in_virtualenv": ("from airflow.decorators import task\n@task.virtualenv\ndef f():\n import absent", "ok", ""),
    "unused_helper": ("from shared import light\nlight()", "ok", ""),
    "with_default": ("from airflow.models import Variable\nVariable.get('x', 1)\nVariable.get('given')", "ok", ""),
    "old_plugin": ("def f():\n from airflow.operators.crm import Push", "ok", ""),
    "edits_path": ("import sys, os\nsys.path.append(os.path.dirname(__file__) + '/team')\nimport near", "ok", ""),
    "provider": (
        "from airflow.providers.papermill.operators.papermill import PapermillOperator",
        "needs_provider",
        "provider.py:1: The papermill provider is not installed. Run `backbeat providers install papermill`.",
    ),
    "old_spelling": ("def f():\n from airflow.hooks.oracle_hook import OracleHook", "needs_provider", "oracle"),
    "decorator": (
        "import cv2\nfrom airflow.decorators import task\n@task.pyspark\ndef f(): pass",
        "needs_provider",
        "apache-spark",
    ),
    "package": ("import cv2", "needs_package", "package.py:1: cv2 is not installed. Run `pip install opencv-python"),
    "in_task": ("def f():\n\n import sklearn.svm", "needs_package", "in_task.py:3: sklearn"),
    "in_helper": ("import shared\ndef f():\n shared.heavy()", "needs_package", "shared.py:4: absent_lib"),
    "variable": (
        "from airflow.models import Variable\nVariable.get('first')\nVariable.get('second')",
        "needs_setting",
        "variable.py:3: It reads the Variable second",
    ),
    "connection": (
        "from airflow.hooks.base import BaseHook\nBaseHook.get_connection('d' + 'w')",
        "needs_setting",
        "connection.py:2: It reads the Connection dw",
    ),
    "environment": ("import os\nos.environ['BUCKET']", "needs_setting", "environment variable BUCKET"),
    "none": ("import os\nos.getenv('BUCKET') + '/'", "needs_setting", "not set: BUCKET"),
    "team/off_path": ("import near", "needs_setting", "dags/team, which is not on the import path"),
    "hidden": ("import cv2\ndef f():\n from airflow.www import app", "unsupported", "hidden.py:3: Backbeat does not"),
    "only_imports": ("from airflow.sdk import ObjectStoragePath as P\ndef f():\n P('x')", "unsupported", ".py:3:"),
    "attribute": ("import cv2\nfrom airflow import models\nmodels.Nothing", "unsupported", "airflow.models.Nothing"),
    "argument": ("import cv2\nOperator(task_id='a', run_as_user='b')", "unsupported", "`run_as_user`"),
    "query": (
        "from airflow import settings\ndef f():\n settings.Session().query(1)",
        "unsupported",
        "query.py:3: It queries Airflow's own database",
    ),
    "old_pendulum": ("import pendulum\npendulum.datetime(2020, 1, 1, tzinfo='UTC')", "unsupported", "Write `tz=`"),
    "old_options": ("from airflow import configuration\nconfiguration.getfloat('smtp', 'smtp_port')", "ok", ""),
    "typo": ("\nprnit()", "broken", "typo.py:2: NameError"),
    "syntax": ("def (", "broken", "syntax.py:1: SyntaxError"),
    "lost_module": ("import include.gone", "broken", "The project's include has no gone"),
    "exits": ("import os\nos._exit(3)", "broken", "exited with code 3"),
}

MODULES = {
    "dags/shared.py": "def light():\n    pass\ndef heavy():\n    import absent_lib  # for an airflow dag",
    "dags/team/near.py": "",
    "dags/.airflowignore": "drafts",
    "dags/drafts/unfinished.py": "airflow dag (",
    "include/sql.py": "",
    "plugins/hooks/crm.py": """
        from airflow.plugins_manager import AirflowPlugin
        class Push: pass
        class Crm(AirflowPlugin):
            name, operators = "crm", [Push]
    """,
    "src/billing/__init__.py": "",
    "config/site_settings.py": "",
    "tests/test_dags.py": f"open(__file__ + '.ran', 'w')\n{DAG}",
    "setup.py": "open(__file__ + '.ran', 'w')  # Installs our airflow dags.",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def check(folder, *options, **variables):
    env = programs.environment(folder / "no_home", AIRFLOW_VAR_GIVEN=1, **variables)
    done = programs.backbeat("check", folder, *options, env=env, check=False)
    assert not (folder / "no_home").exists()
    return done


def rows(folder, **variables):
    return {row["filepath"]: row for row in json.loads(check(folder, "-o", "json", **variables).stdout)}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    files = {f"dags/{name}.py": f"{text}\n{DAG}" for name, (text, _, _) in CASES.items()}
    return write(tmp_path_factory.mktemp("repository"), files | MODULES)


@pytest.fixture(scope="module")
def report(repository):
    return rows(repository)


@pytest.mark.parametrize("name", CASES)
def test_each_file_gets_its_status_line_and_remedy(report, name):
    _, status, words = CASES[name]
    row = report[f"dags/{name}.py"]
    assert (row["status"], words in row["detail"]) == (status, True), row["detail"]


def test_only_dag_files_are_run_and_reported(report, repository):
    assert set(report) == {f"dags/{name}.py" for name in CASES}
    assert not list(repository.rglob("*.ran"))


def test_a_problem_that_loading_and_reading_both_find_is_told_once(report):
    assert [len(report[f"dags/{name}.py"]["findings"]) for name in ("provider", "package", "variable")] == [1, 1, 2]


def test_it_ends_with_totals_and_one_install_command(tmp_path):
    names = ("plain", "provider", "old_spelling", "package")
    done = check(write(tmp_path, {f"{name}.py": f"{CASES[name][0]}\n{DAG}" for name in names}))
    assert done.returncode == 1
    assert "runs its top level" in done.stderr
    assert "4 DAG files: 1 ok, 1 needs_package, 2 needs_provider." in done.stdout
    assert done.stdout.endswith("backbeat providers install oracle papermill && pip install opencv-python-headless\n")


def test_it_names_the_rules_and_exits_0_when_all_is_ok(tmp_path):
    write(tmp_path, {"two.py": DAG, "three.py": DAG.replace("airflow", "airflow.sdk")})
    assert check(tmp_path).returncode == 0
    write(tmp_path, {"unloaded.py": "import cv2\nfrom airflow.sdk import DAG"})
    rules = {name: row["rules"] for name, row in rows(tmp_path).items()}
    assert rules == {"two.py": "airflow2", "three.py": "airflow3", "unloaded.py": "airflow3"}


def test_what_the_scheduler_would_not_pick_up_is_reported(tmp_path):
    same = "from airflow import DAG\ndag = DAG('same', schedule=None)"
    write(tmp_path, {"a.py": same, "b.py": same})
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.writestr("inner.py", DAG)
    statuses = {name: row["status"] for name, row in rows(tmp_path).items()}
    assert statuses == {"a.py": "ok", "b.py": "broken", "packed.zip": "unsupported"}

    write(tmp_path, {".airflowignore": "packed"})
    assert "packed.zip" not in rows(tmp_path)


def test_a_file_that_hangs_is_broken_at_its_line(tmp_path):
    write(tmp_path, {"hangs.py": f"import time\ntime.sleep(600)\n{DAG}"})
    assert "hangs.py:2: Still loading" in rows(tmp_path, BACKBEAT_PARSE_TIMEOUT=1)["hangs.py"]["detail"]


def test_files_as_people_save_and_name_them(tmp_path):
    def dag(dag_id):
        return f"# Größe\nfrom airflow import DAG\ndag = DAG({dag_id!r}, schedule=None)\n"

    good = {
        "windows.py": dag("windows").replace("\n", "\r\n").encode("utf-8-sig"),
        "declared.py": f"# coding: latin-1\n{dag('declared')}".encode("latin-1"),
        "Größe: v1.2 (copy).py": dag("named"),
    }
    bad = {"wide.py": dag("wide").encode("utf-16"), "latin.py": dag("latin").encode("latin-1")}
    write(tmp_path, good | bad | {os.fsdecode(b"caf\xe9.py"): dag("misnamed")})
    os.mkfifo(tmp_path / "pipe.py")
    found = {name: (row["status"], "UTF-8" in row["detail"]) for name, row in rows(tmp_path).items()}
    assert found == dict.fromkeys(good, ("ok", False)) | dict.fromkeys([*bad, "caf\ufffd.py"], ("broken", True))


@pytest.mark.parametrize(("name", "cause"), [("absent", "does not exist"), (".", "There are no DAG files in")])
def test_a_wrong_folder_is_no_success(tmp_path, name, cause):
    done = check(tmp_path / name)
    assert (done.returncode, cause in done.stderr.splitlines()[-1]) == (1, True)
