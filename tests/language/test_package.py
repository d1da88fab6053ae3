"""What `from backbeat import ...` gives, costs, and tells a type checker."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import backbeat

TYPED_DAG = """
from datetime import datetime, timedelta

from backbeat import (
    DAG, BaseOperator, BashOperator, Context, EmptyOperator, Label, Param, PythonOperator, TaskGroup, TriggerRule,
    chain, dag, get_current_context, setup, task, task_group, teardown,
)


class Greet(BaseOperator):
    template_fields = ("name",)

    def execute(self, context: Context) -> str:
        return str(context["ds"])


@task(retries=2, retry_delay=timedelta(seconds=5))
def extract(day: str) -> list[int]:
    return [len(day), get_current_context()["ti"].try_number]


@task
def scale(number: int, factor: int) -> int:
    return number * factor


@task.bash(env={"A": "b"})
def report(numbers: list[int]) -> str:
    return f"echo {sum(numbers)}"


@task.skip_if(lambda context: context["params"]["quiet"])
@task.sensor(poke_interval=1, mode="reschedule")
def ready() -> bool:
    return True


@setup
def create() -> str:
    return "cluster"


@teardown(on_failure_fail_dagrun=True)
def delete(name: str) -> None:
    pass


@task_group(group_id="twice")
def scale_twice(number: int) -> None:
    scale(scale(number, 2), 2)


@dag(schedule="@daily", start_date=datetime(2024, 1, 1), tags=["sales"], params={"quiet": Param(False)})
def sales(day: str = "Monday") -> None:
    numbers = extract(day)
    ready() >> numbers
    report(scale.override(task_id="tenfold").partial(factor=10).expand(number=numbers.map(abs)))
    scale_twice.expand(number=numbers)
    with delete(create()):
        extract("Tuesday")


sales().get_task("extract")

with DAG("classic", schedule=None, default_args={"retries": 1}) as classic:
    start = EmptyOperator(task_id="start")
    with TaskGroup("work") as work:
        shell = BashOperator(task_id="shell", bash_command="date", pool="shells")
        show = PythonOperator(task_id="show", python_callable=print, op_args=[shell.output])
    end = Greet(task_id="end", trigger_rule=TriggerRule.ALL_DONE)
    start >> Label("go") >> work >> end
    [shell, show] >> end
    chain(start, [shell, show], BashOperator.partial(task_id="each").expand(bash_command=["true"]))
"""

MISTAKES = """
extract(1)
task(retrys=2)
task.sensor(poke_interval="often")
dag(catchup="no")
DAG("d", shedule=None)
BashOperator(task_id="t", bash_command="true", retries="2")
EmptyOperator()
"""


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_the_package_imports_next_to_nothing():
    assert modules_after("import backbeat").isdisjoint({"backbeat.authoring", "backbeat.rules", "msgspec"})


def test_a_plain_dag_and_its_try_need_none_of_the_slow_libraries():
    loaded = modules_after("""
from datetime import datetime
from backbeat import DAG, task
from backbeat.runner.rehearsal import Rehearsal
from backbeat.runner.warming import warm_up
with DAG("d", schedule="@daily", start_date=datetime(2024, 1, 1), params={"n": 1}) as dag:
    task(lambda name: name, task_id="t")("plain text")
warm_up(dag)
Rehearsal().run()
""")

    assert loaded.isdisjoint({"jinja2", "pendulum", "jsonschema", "croniter", "asyncio", "sqlalchemy", "celery"})


def test_the_stub_declares_exactly_what_the_package_exports():
    stub = ast.parse(Path(backbeat.__file__).with_suffix(".pyi").read_text())
    declared = {name.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for name in line.names}

    assert sorted(declared) == backbeat.__all__
    for name, module in declared.items():
        assert getattr(backbeat, name) is getattr(sys.modules[module], name)


@pytest.mark.full
def test_mypy_accepts_a_sound_dag_and_finds_each_mistake(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED_DAG + MISTAKES)
    command = [sys.executable, "-m", "mypy", "--strict", "typed.py"]

    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    lines = (TYPED_DAG + MISTAKES).splitlines()
    refused = {lines[int(line.split(":")[1]) - 1] for line in report.splitlines() if ": error:" in line}
    assert refused == set(MISTAKES.strip().splitlines()), report
