import pytest

from tests.support.gates import states
from tests.support.wait import PATIENCE, until


def count(runs, state):
    return sum(task.state == state for run in runs for task in run.tasks())


@pytest.mark.parametrize(
    ("limit", "on_dag", "on_task", "at_once"),
    [
        ("max_active_tasks", "max_active_tasks=3", "", 3),
        ("max_active_tis_per_dag", "", "max_active_tis_per_dag=1", 1),
        ("max_active_tis_per_dagrun", "", "max_active_tis_per_dagrun=1", 2),
    ],
)
def test_a_limit_on_tasks_is_filled_and_never_passed(cluster, gates, limit, on_dag, on_task, at_once):
    cluster.add(
        gates.source(f"""
        @task({on_task})
        def work(number, run_id=None):
            hold(f"{{run_id}}{{number}}")

        with DAG("{limit}", schedule=None, {on_dag}):
            work.expand(number=range(5))
        """)
    )
    runs = [cluster.client.trigger(limit, run_id=name) for name in "ab"]
    until(lambda: len(gates.started) == at_once)
    assert count(runs, "scheduled") == 10 - at_once
    assert f"held by {limit}=" in runs[0].why("work", 4)

    gates.open()
    cluster.client.wait(runs, timeout=PATIENCE)
    assert (count(runs, "success"), gates.most_at_once) == (10, at_once)


def test_a_limit_that_is_added_to_a_task_counts_the_instances_that_are_running_already(cluster, gates):
    source = """with DAG("limited_late", schedule=None): gate("a", max_active_tis_per_dag={})"""
    cluster.add(gates.source(source.format(None)), "limited_late")
    early = cluster.client.trigger("limited_late")
    gates.wait_for("a")
    cluster.add(gates.source(source.format(1)), "limited_late")

    late = cluster.client.trigger("limited_late")

    assert "held by max_active_tis_per_dag=1" in late.why("a")
    gates.open()
    cluster.client.wait([early, late], timeout=PATIENCE)
    assert gates.most_at_once == 1


def test_a_pool_goes_by_priority_across_dags_and_holds_back_no_other_task(cluster, gates):
    cluster.add(
        gates.source("""
        for name, weight in (("holder", 1), ("modest", 2), ("urgent", 9)):
            with DAG(f"pool_{name}", schedule=None):
                gate(name, pool="narrow", pool_slots=2, priority_weight=weight)
                gate(f"free_{name}")
        """)
    )
    gates.open("free_holder", "free_modest", "free_urgent")
    holder = cluster.client.trigger("pool_holder")
    assert "pool 'narrow', which does not exist" in holder.why("holder")
    cluster.client.set_pool("narrow", 3)
    gates.wait_for("holder")

    others = [cluster.client.trigger(f"pool_{name}") for name in ("modest", "urgent")]
    gates.wait_for("free_modest", "free_urgent")
    assert "2 are held by pool_holder.holder" in others[1].why("urgent")
    gates.open()
    cluster.client.wait([holder, *others], timeout=PATIENCE)
    pooled = [event for event in gates.ledger if "free" not in event]
    assert pooled == [f"{edge} {name}" for name in ("holder", "urgent", "modest") for edge in ("start", "end")]


def test_runs_take_turns_in_order_under_max_active_runs(cluster, gates):
    cluster.add(gates.source("""with DAG("one_run", schedule=None, max_active_runs=1): gate("t")"""))
    runs = cluster.client.trigger_many("one_run", [{"as": name} for name in "abc"])
    gates.wait_for("at")
    assert [run.state for run in runs] == ["running", "queued", "queued"]
    assert "max_active_runs=1" in runs[1].why()

    gates.open()
    cluster.client.wait(runs, timeout=PATIENCE)
    assert (gates.started, gates.most_at_once) == (["at", "bt", "ct"], 1)


def test_pausing_holds_the_next_task_of_a_run_that_is_going(cluster, gates):
    cluster.add(gates.source("""with DAG("pausing", schedule=None): gate("a") >> gate("b")"""))
    run = cluster.client.trigger("pausing")
    gates.wait_for("a")
    cluster.client.pause("pausing")
    gates.open()
    until(lambda: states(run) == {"a": "success", "b": "scheduled"})
    assert "its DAG is paused" in run.why()

    cluster.client.unpause("pausing")
    assert run.wait(PATIENCE).state == "success"


@pytest.mark.parametrize(("option", "released_by"), [("depends_on_past", "1a"), ("wait_for_downstream", "1b")])
def test_a_task_waits_for_the_run_before(cluster, gates, option, released_by):
    cluster.add(gates.source(f"""with DAG("{option}", schedule=None): gate("a", {option}=True) >> gate("b")"""))
    first, second = (cluster.client.trigger(option, {"as": str(n)}, logical_date=f"2024-01-0{n}") for n in (1, 2))
    assert f"waits for its success in run {first.run_id}" in second.why("a")
    if released_by == "1b":
        gates.open("1a")
        gates.wait_for("1b")
        assert states(second)["a"] == "none"

    gates.open(released_by)
    gates.wait_for("2a")
    gates.open()
    assert second.wait(PATIENCE).state == "success"


def test_a_failure_in_the_past_holds_a_task_until_someone_marks_it(cluster):
    cluster.add("""
        from backbeat import DAG, task

        with DAG("bad_past", schedule=None):
            @task(depends_on_past=True)
            def load(ds=None):
                assert ds != "2024-01-01"
            load()
    """)
    first = cluster.client.trigger("bad_past", logical_date="2024-01-01").wait(PATIENCE)
    second = cluster.client.trigger("bad_past", logical_date="2024-01-02")
    assert (first.state, states(second)) == ("failed", {"load": "none"})

    cluster.client.mark("bad_past", "success", run_id=first.run_id)
    assert second.wait(PATIENCE).state == "success"


BAD_FIRST_DAY = """
    from datetime import datetime
    from pathlib import Path
    from backbeat import DAG, task

    with DAG("{name}", schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 4), catchup=True,
             max_active_runs={limit}):
        @task(depends_on_past=True)
        def load(ds=None):
            assert ds != "2024-01-01" or Path("{mended}").exists()
        task(task_id="extract")(lambda: 1)() >> load() >> task(task_id="report", depends_on_past=True)(lambda: 1)()
"""

REMEDIES = {
    "clear": lambda client, name: client.clear(name, end_date="2024-01-01", only_failed=True),
    "mark": lambda client, name: client.mark(name, "success", end_date="2024-01-01", task_ids=["load"]),
    "backfill": lambda client, name: client.backfill(name, "2024-01-01", "2024-01-01", reprocess_behavior="failed"),
}


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("remedy", REMEDIES)
def test_runs_that_wait_for_a_failed_past_make_room_for_its_remedy(cluster, tmp_path, remedy, limit):
    name, client = f"stalled_{remedy}_{limit}", cluster.client
    cluster.add(BAD_FIRST_DAY.format(name=name, limit=limit, mended=tmp_path / "mended"))
    until(lambda: count(client.runs(name), "success") == 1 + limit and count(client.runs(name), "failed") == 1)

    (tmp_path / "mended").touch()
    REMEDIES[remedy](client, name)

    until(lambda: [run.state for run in client.runs(name)] == ["success"] * 4)
    later = [run for run in client.runs(name) if run.logical_date.day > 1]
    assert {task.try_number for run in later for task in run.tasks()} == {1}


def test_a_new_run_that_starts_together_with_a_cleared_one_runs_its_tasks(cluster, tmp_path):
    (tmp_path / "mended").touch()
    cluster.add(BAD_FIRST_DAY.format(name="started_together", limit=2, mended=tmp_path / "mended"), unpause=False)
    client = cluster.client
    client.wait(client.backfill("started_together", "2024-01-01", "2024-01-01"), timeout=PATIENCE)

    runs = client.backfill("started_together", "2024-01-01", "2024-01-02", reprocess_behavior="completed")
    client.wait(runs, timeout=PATIENCE)

    assert count(runs, "success") == 6


def test_a_run_makes_room_for_an_earlier_one_only_once_it_has_stalled(cluster, gates):
    dag = """with DAG("stalls_later", schedule=None, max_active_runs=1): gate("a") >> gate("b", depends_on_past=True)"""
    cluster.add(gates.source(dag))
    second = cluster.client.trigger("stalls_later", {"as": "2"}, logical_date="2024-01-02")
    gates.wait_for("2a")
    # The earliest date is not the first in the queue.
    third = cluster.client.trigger("stalls_later", {"as": "3"}, logical_date="2024-01-03")
    first = cluster.client.trigger("stalls_later", {"as": "1"}, logical_date="2024-01-01", run_after="2024-01-04")
    assert (first.refresh().state, second.refresh().state) == ("queued", "running")

    gates.open("2a")
    gates.wait_for("1a")
    assert (first.refresh().state, second.refresh().state) == ("running", "queued")

    gates.open()
    assert third.wait(PATIENCE).state == "success"
    assert gates.started == ["2a", "1a", "1b", "2b", "3a", "3b"]


def test_a_task_that_was_deferred_keeps_its_turn_in_a_pool(cluster, gates):
    cluster.client.set_pool("one_job", 1, include_deferred=True)
    cluster.run(
        gates.source("""
        from airflow.models import BaseOperator
        from airflow.triggers.temporal import TimeDeltaTrigger

        class Job(BaseOperator):
            def execute(self, context, event=None):
                note(self.task_id)
                if not event:
                    self.defer(trigger=TimeDeltaTrigger(timedelta(0)), method_name="execute")

        with DAG("one_job", schedule=None):
            Job(task_id="a", pool="one_job"), Job(task_id="b", pool="one_job")
        """)
    )
    assert gates.ledger == ["a", "a", "b", "b"]


def test_a_run_that_outlasts_its_timeout_fails_and_its_tasks_are_stopped(cluster, gates):
    run = cluster.run(
        gates.source("""
        def alert(context):
            note(context["reason"])

        with DAG("too_long", schedule=None, dagrun_timeout=timedelta(seconds=0.5), on_failure_callback=alert):
            gate("a") >> gate("b")
        """)
    )
    assert (run.state, states(run)) == ("failed", {"a": "skipped", "b": "skipped"})
    assert "dagrun_timeout" in run.record.error
    until(lambda: "timed_out" in gates.ledger)


def test_fail_fast_stops_the_other_tasks_but_not_a_teardown(cluster, gates):
    gates.open("setup", "teardown")
    run = cluster.run(
        gates.source("""
        @task
        def broken():
            while "start slow" not in (GATES / "ledger").read_text():
                time.sleep(0.01)
            raise ValueError

        with DAG("failing_fast", schedule=None, fail_fast=True):
            setup, slow = gate("setup"), gate("slow")
            setup >> [broken(), slow]
            slow >> gate("later") >> gate("teardown").as_teardown(setups=setup)
        """)
    )
    expected = {"setup": "success", "broken": "failed", "slow": "failed", "later": "skipped", "teardown": "success"}
    assert (run.state, states(run)) == ("failed", expected)


def test_a_dag_pauses_itself_after_enough_failures_in_a_row(cluster):
    cluster.add("""
        from backbeat import DAG, task

        with DAG("keeps_failing", schedule=None, max_consecutive_failed_dag_runs=2):
            task(lambda: 1 / 0, task_id="divide")()
    """)
    paused = []
    for _ in range(2):
        run = cluster.client.trigger("keeps_failing")
        until(lambda run=run: run.state == "failed")
        paused.append(cluster.client.dag("keeps_failing").is_paused)
    assert paused == [False, True]
