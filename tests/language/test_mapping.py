"""Mapped tasks and groups on a real worker, beyond what the conformance cases show."""

from backbeat.authoring.xcoms import PAGE_ROWS
from tests.support.wait import PATIENCE


def instances(run, task_id):
    return [task for task in run.tasks() if task.task_id == task_id]


def test_a_reducer_reads_more_values_than_a_page_or_a_row_holds(cluster):
    count = PAGE_ROWS + 3
    run = cluster.run(f"""
        from backbeat import DAG, task
        with DAG("mapping_wide", schedule=None):
            @task
            def pad(number):
                return str(number).zfill(200)
            @task
            def check(values):
                by_index = [int(values[index]) for index in range(len(values))]
                return [list(map(int, values)) == by_index == list(range({count})), int(values[-1]), len(values[1:3])]
            check(pad.expand(number=range({count})))
    """)

    assert run.xcoms("check") == {"return_value": [True, count - 1, 2]}


def test_a_result_that_cannot_be_mapped_over_fails_its_own_task(cluster):
    run = cluster.run("""
        from backbeat import DAG, task
        @task
        def give(value):
            return value
        with DAG("mapping_refused", schedule=None):
            give.override(task_id="over_text").expand(value=give.override(task_id="text")("abc"))
            give.override(task_id="over_nothing").expand(value=give.override(task_id="nothing")(None))
    """)

    assert "must be a list or a dict, not str" in instances(run, "text")[0].error
    assert "returned none" in instances(run, "nothing")[0].error
    assert [task.state for task in instances(run, "over_text")] == ["upstream_failed"]


def test_an_instance_is_named_by_its_template_even_if_it_fails(cluster):
    run = cluster.run("""
        from backbeat import DAG, get_current_context, task
        with DAG("mapping_named", schedule=None):
            @task(map_index_template="{{ label }}")
            def invert(number):
                get_current_context()["label"] = f"one over {number}"
                return 1 / number
            invert.expand(number=[2, 0])
    """)

    assert [(task.rendered_map_index, task.state) for task in run.tasks()] == [
        ("one over 2", "success"),
        ("one over 0", "failed"),
    ]


def test_a_branch_in_a_mapped_group_chooses_for_its_own_index(cluster):
    run = cluster.run("""
        from backbeat import DAG, task, task_group
        with DAG("mapping_branch", schedule=None):
            @task_group
            def sort(number, unit="kg"):
                pick = task.branch(lambda n: "sort.even" if n % 2 == 0 else "sort.odd", task_id="pick")(number)
                pick >> [task(lambda n, u: f"{n} {u}", task_id=name)(number, unit) for name in ("even", "odd")]
            sort.expand_kwargs([{"number": 1}, {"number": 2, "unit": "g"}])
    """)

    assert [task.state for task in instances(run, "sort.even")] == ["skipped", "success"]
    assert [task.state for task in instances(run, "sort.odd")] == ["success", "skipped"]
    assert run.xcoms("sort.odd", map_index=0) == {"return_value": "1 kg"}
    assert run.xcoms("sort.even", map_index=1) == {"return_value": "2 g"}


def test_a_mapped_operator_gets_default_args_and_outputs_among_its_inputs(cluster):
    run = cluster.run("""
        from backbeat import DAG, BashOperator, task
        with DAG("mapping_classic", schedule=None, default_args={"env": {"TEAM": "ledger"}}):
            command = task(lambda: "echo pulled $TEAM", task_id="command")()
            shells = BashOperator.partial(task_id="shell").expand(bash_command=[command, "echo {{ ti.map_index }}"])
            task(lambda lines: list(lines), task_id="gather")(shells.output)
    """)

    assert run.xcoms("gather") == {"return_value": ["pulled ledger", "1"]}


def test_a_group_that_grows_after_a_clear_waits_for_what_holds_its_first_task(cluster):
    run = cluster.run("""
        from backbeat import DAG, task, task_group
        @task
        def give(value):
            return value
        @task_group
        def site(number):
            give.override(task_id="second")(give.override(task_id="first")(number))
        with DAG("mapping_group_grows", schedule=None):
            numbers = task(lambda ti: list(range(2 * ti.try_number)), task_id="numbers")()
            give.override(task_id="hold")(numbers) >> site.expand(number=numbers)
    """)

    cluster.client.clear(run.dag_id, run_id=run.run_id)
    run.refresh().wait(PATIENCE)

    assert [run.xcoms("site.second", each.map_index) for each in instances(run, "site.second")] == [
        {"return_value": number} for number in range(4)
    ]
