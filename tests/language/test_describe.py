"""DAGs as the plain data that the engine gets."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pendulum
from hypothesis import given, settings
from hypothesis import strategies as st

from backbeat import DAG, EmptyOperator, Param, chain, task, task_group
from backbeat.rules.dag import ParamSpec
from backbeat.rules.graph import Combined, Fixed, Pulled, RetryPolicy
from backbeat.runner.describe import describe

DIGEST_OF_ALL_GRAPHS = """
import hashlib, sys, msgspec
from pathlib import Path
from backbeat import compat
from backbeat.runner.describe import describe
from backbeat.runner.loading import load_file
compat.install()
graphs = [describe(dag).graph for path in sorted(Path(sys.argv[1]).glob("*.py")) for dag in load_file(path).values()]
print(len(graphs), hashlib.sha256(msgspec.json.encode(graphs)).hexdigest())
"""


def test_the_same_files_give_the_same_graphs_in_every_process(tmp_path):
    cases = Path(__file__).parents[1] / "conformance" / "dags"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", DIGEST_OF_ALL_GRAPHS, cases],
            env=os.environ | {"PYTHONHASHSEED": seed, "BACKBEAT_HOME": str(tmp_path)},
        )
        for seed in "12"
    )

    assert first == second
    assert int(first.split()[0]) == len(list(cases.glob("*.py")))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-3, 9), st.sampled_from(["downstream", "upstream", "absolute"])), max_size=12),
    st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11))),
)
def test_a_priority_counts_each_relative_once(weights, pairs):
    with DAG("d") as dag:
        tasks = [
            EmptyOperator(task_id=f"t{number}", priority_weight=weight, weight_rule=rule)
            for number, (weight, rule) in enumerate(weights)
        ]
    for child, parent in pairs:
        if child < parent < len(tasks):
            tasks[parent] >> tasks[child]

    graph = describe(dag).graph

    for each in tasks:
        relatives = [] if each.weight_rule == "absolute" else each.get_flat_relatives(each.weight_rule == "upstream")
        assert graph.by_id[each.task_id].priority == sum(one.priority_weight for one in [each, *relatives])
        assert all(graph.positions[parent] < graph.positions[each.task_id] for parent in each.upstream_task_ids)


def test_a_chain_longer_than_the_recursion_limit_is_described():
    length = sys.getrecursionlimit() + 100
    with DAG("d") as dag:
        chain(*(EmptyOperator(task_id=f"t{number}") for number in range(length)))

    assert describe(dag).graph.tasks[0].priority == length


def test_mapped_tasks_say_how_to_count_their_instances():
    @task
    def listing():
        return []

    @task
    def handle(item, mode=None):
        pass

    @task_group
    def per_item(item):
        handle(handle(item))

    with DAG("d") as dag:
        first, second = listing(), listing()
        handle.expand(item=first.zip(second.map(str), fillvalue=0).concat(first), mode={"a": 1, "b": 2})
        per_item.expand(item=first)

    tasks = describe(dag).graph.by_id
    padded = Combined("max", (Pulled("listing"), Pulled("listing__1")))
    assert tasks["handle"].expansion == Combined("product", (Combined("sum", (padded, Pulled("listing"))), Fixed(2)))
    assert tasks["handle"].inputs == tasks["handle"].upstream == ("listing", "listing__1")
    inner = tasks["per_item.handle__1"]
    assert (inner.expansion, inner.mapped_group, inner.upstream) == (
        Pulled("listing"),
        "per_item",
        ("per_item.handle",),
    )


def test_the_zone_and_the_dates_may_come_from_default_args():
    start = pendulum.datetime(2024, 1, 1, tz="Europe/Paris")
    with DAG("d", schedule="@daily", default_args={"start_date": start}, end_date=datetime(2024, 6, 1)) as dag:
        EmptyOperator(task_id="always")
        EmptyOperator(task_id="later", start_date=datetime(2024, 3, 1))
        EmptyOperator(task_id="retired", end_date=datetime(2024, 2, 1))

    spec = describe(dag).spec

    assert (spec.timezone, spec.start_date, spec.end_date) == ("Europe/Paris", start, datetime(2024, 6, 1, tzinfo=UTC))
    assert spec.task_dates == {
        "later": (datetime(2024, 3, 1, tzinfo=UTC), None),
        "retired": (None, datetime(2024, 2, 1, tzinfo=UTC)),
    }


def test_limits_retries_params_and_alerts_are_carried_over():
    with DAG(
        "d", concurrency=3, fail_stop=True, params={"n": Param(type="integer"), "day": datetime(2024, 1, 1)}
    ) as dag:
        EmptyOperator(
            task_id="t",
            retries=2,
            retry_delay=timedelta(seconds=5),
            retry_exponential_backoff=True,
            wait_for_downstream=True,
            email="team@example.com",
        )

    parsed = describe(dag)

    assert (parsed.spec.max_active_tasks, parsed.spec.fail_fast) == (3, True)
    assert parsed.spec.params == {"n": ParamSpec(schema={"type": "integer"}), "day": ParamSpec("2024-01-01T00:00:00")}
    [spec] = parsed.graph.tasks
    assert (spec.retry, spec.depends_on_past, spec.alerts_on_failure) == (RetryPolicy(2, 5, 2), True, True)


def test_a_dag_knows_the_ticks_around_a_date():
    dag = DAG("d", schedule="0 6 * * *", start_date=datetime(2024, 1, 1))
    tick, day = datetime(2024, 1, 15, 6, tzinfo=UTC), timedelta(days=1)

    assert (dag.previous_schedule(tick), dag.following_schedule(tick)) == (tick - day, tick + day)
    assert (dag.previous_schedule(tick + day / 2), dag.following_schedule(tick + day / 2)) == (tick, tick + day)
