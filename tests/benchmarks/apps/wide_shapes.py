"""DAGs of many shapes, for `wide.py`. Each function fills the current DAG with about `size` tasks."""

import itertools
import random
import time

from airflow import DAG
from airflow.decorators import task, task_group
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator
from airflow.sensors.python import PythonSensor


@task
def step(value=0):
    return 1


@task
def total(values):
    return sum(values)


def build(dag_id, shape, size, **options):
    with DAG(dag_id, **{"schedule": None, "is_paused_upon_creation": False, **options}) as dag:
        globals()[shape](size)
    return dag


def _line(tasks):
    for before, after in itertools.pairwise(tasks):
        before >> after


def line(size):
    _line([step.override(task_id=f"t{n}")() for n in range(size)])


def line_of_sensors(size):
    _line([PythonSensor(task_id=f"t{n}", python_callable=lambda: True) for n in range(size)])


def line_of_branches(size):
    def choose(n):
        return f"t{n + 1}" if n + 1 < size else None

    _line([task.branch(choose, task_id=f"t{n}")(n) for n in range(size)])


def line_of_mapped(size):
    values = task(lambda: [1], task_id="first")()
    for n in range(size - 1):
        values = step.override(task_id=f"t{n}").expand(value=values)


def line_in_pool(size):
    _line([step.override(task_id=f"t{n}", pool="wide")() for n in range(size)])


def diamond(size):
    first = step()
    total([step(first) for _ in range(size - 2)])


def fan(size):
    total(step.expand(value=range(size - 1)))


def one_at_a_time(size):
    total(step.override(max_active_tis_per_dag=1).expand(value=range(size - 1)))


def irregular(size, rules=("all_success",)):
    chance, tasks = random.Random(size), []
    for n in range(size):
        tasks.append(step.override(task_id=f"t{n}", trigger_rule=chance.choice(rules))())
        earlier = tasks[max(n - 40, 0) : n]
        chance.sample(earlier, min(len(earlier), chance.randint(1, 3))) >> tasks[-1]


def mixed_rules(size):
    irregular(size, ("all_success", "all_done", "one_success", "none_failed", "none_failed_min_one_success"))


def templated(size):
    def show(text):
        return text

    text = "{{ ds }} {{ task.task_id }} {{ macros.ds_add(ds, 1) }}"
    step() >> [PythonOperator(task_id=f"t{n}", python_callable=show, op_args=[text]) for n in range(size - 1)]


def mapped_group(size):
    @task_group
    def pair(value):
        return step(step(value))

    total(pair.expand(value=list(range(size // 2))))


def big_xcoms(size):
    emit = task(lambda value: "x" * 49_000, task_id="emit")
    task(lambda values: sum(map(len, values)), task_id="measure")(emit.expand(value=range(size - 1)))


def bash(size):
    BashOperator.partial(task_id="echo").expand(bash_command=[f"echo {n}" for n in range(size)])


def sleepers(size):
    task(lambda value: time.sleep(0.1), task_id="sleep").expand(value=range(size))


def talker(lines):
    @task
    def talk():
        for n in range(lines):
            print("line", n)

    talk()
