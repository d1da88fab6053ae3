"""Clears, marks, tests and cancellations that meet a pause, a limit, a schedule or an edit."""

import pytest

from backbeat.errors import ConflictError
from tests.support.gates import states
from tests.support.wait import PATIENCE, until

DAILY = """schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 4)"""


def paused_between_two_tasks(cluster, gates, name, options="schedule=None"):
    """A run in which `b` is ready, and held only by the pause."""
    cluster.add(gates.source(f"""with DAG("{name}", {options}): gate("a") >> gate("b")"""))
    run = cluster.client.trigger(name, logical_date="2024-01-03")
    gates.wait_for("a")
    cluster.client.pause(name)
    gates.open()
    until(lambda: states(run)["b"] == "scheduled")
    return run


def test_a_ready_task_does_not_run_once_its_parent_is_marked_failed(cluster, gates):
    run = paused_between_two_tasks(cluster, gates, "parent_marked")

    cluster.client.mark("parent_marked", "failed", task_ids=["a"])
    cluster.client.unpause("parent_marked")

    assert (run.wait(PATIENCE).state, states(run)) == ("failed", {"a": "failed", "b": "upstream_failed"})


def test_a_ready_task_waits_for_a_parent_that_is_cleared(cluster, gates):
    run = paused_between_two_tasks(cluster, gates, "parent_cleared")

    cluster.client.clear("parent_cleared", task_ids=["a"])
    assert states(run) == {"a": "scheduled", "b": "none"}

    cluster.client.unpause("parent_cleared")
    assert run.wait(PATIENCE).state == "success"
    assert gates.ledger == ["start a", "end a"] * 2 + ["start b", "end b"]


def test_a_ready_task_waits_for_a_past_that_is_cleared(cluster, gates):
    cluster.client.set_pool("past_cleared", 1)
    source = """with DAG("past_cleared", schedule=None): gate("a", depends_on_past=True, pool="past_cleared")"""
    cluster.add(gates.source(source))
    gates.open()
    first = cluster.client.trigger("past_cleared", {"as": "1"}, logical_date="2024-01-01").wait(PATIENCE)
    cluster.client.set_pool("past_cleared", 0)
    second = cluster.client.trigger("past_cleared", {"as": "2"}, logical_date="2024-01-02")
    assert states(second) == {"a": "scheduled"}

    cluster.client.clear("past_cleared", run_id=first.run_id)
    cluster.client.set_pool("past_cleared", 1)

    assert second.wait(PATIENCE).state == "success"
    assert gates.started == ["1a", "1a", "2a"]


def test_a_backfill_names_the_paused_run_that_is_in_its_way(cluster, gates):
    options = """schedule="@daily", start_date=datetime(2999, 1, 1), max_active_runs=1"""
    frozen = paused_between_two_tasks(cluster, gates, "frozen_in_the_way", options)

    [run] = cluster.client.backfill("frozen_in_the_way", "2024-01-01", "2024-01-01")
    assert f"{frozen.run_id} keeps its own while the DAG is paused" in run.why()

    cluster.client.mark_run("frozen_in_the_way", frozen.run_id, "failed")
    assert run.wait(PATIENCE).state == "success"


def test_a_backfilled_run_that_is_cleared_later_heeds_the_pause(cluster, gates):
    cluster.add(gates.source(f"""with DAG("cleared_later", {DAILY}): gate("a")"""), unpause=False)
    gates.open()
    [run] = cluster.client.backfill("cleared_later", "2024-01-01", "2024-01-01")
    run.wait(PATIENCE)

    cluster.client.clear("cleared_later")

    assert "is paused" in run.why()


def test_the_tasks_of_a_run_that_has_not_started_cannot_be_marked(cluster, gates):
    cluster.add(gates.source("""with DAG("not_started", schedule=None): gate("a")"""), unpause=False)
    run = cluster.client.trigger("not_started")

    with pytest.raises(ConflictError, match="has not started"):
        cluster.client.mark("not_started", "success", run_id=run.run_id, task_ids=["a"])


def test_a_clear_just_after_an_edit_runs_the_new_code(cluster, gates):
    source = """with DAG("just_edited", schedule=None): gate("a") >> gate("{}")"""
    gates.open()
    cluster.add(gates.source(source.format("old")), "just_edited")
    run = cluster.client.trigger("just_edited").wait(PATIENCE)
    cluster.add(gates.source(source.format("new")), "just_edited")

    cluster.client.clear("just_edited")

    assert states(run.wait(PATIENCE)) == {"a": "success", "new": "success"}


def test_testing_a_date_again_counts_as_no_failure(cluster, gates):
    gates.open()
    source = """with DAG("tested_again", schedule=None, max_consecutive_failed_dag_runs=1): gate("a")"""
    run = cluster.run(gates.source(source))

    assert cluster.client.test("tested_again", run.logical_date).wait(PATIENCE).state == "success"
    assert not cluster.client.dag("tested_again").is_paused


ALONE = """
    import fcntl

    @task
    def alone():
        with open(GATES / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            hold("alone")

    with DAG("{}", schedule=None):
        alone()
"""

RESTARTS = {
    "test": lambda client, name: (client.pause(name), client.test(name, "2024-01-01")),
    "mark_and_clear": lambda client, name: (client.mark(name, "failed"), client.clear(name)),
}


@pytest.mark.parametrize("restart", RESTARTS)
def test_a_running_task_is_stopped_before_it_starts_again(cluster, gates, restart):
    [name] = cluster.add(gates.source(ALONE.format(f"restarted_by_{restart}")))
    run = cluster.client.trigger(name, logical_date="2024-01-01")
    gates.wait_for("alone")

    RESTARTS[restart](cluster.client, name)
    until(lambda: len(gates.started) == 2 or run.refresh().state == "failed")
    gates.open()

    assert run.wait(PATIENCE).state == "success"


def test_a_run_that_steps_back_keeps_its_graph_and_outlasts_a_cancellation(cluster, gates):
    source = """with DAG("stepping_back", {}, max_active_runs=1): gate("{}") >> gate("b", depends_on_past=True)"""
    client = cluster.client
    cluster.add(gates.source(source.format(DAILY, "old")), "stepping_back", unpause=False)
    backfill, (first, second) = client.start_backfill("stepping_back", "2024-01-01", "2024-01-02")
    gates.open("old")
    gates.wait_for("b")
    client.mark("stepping_back", "failed", run_id=first.run_id, task_ids=["b"])
    until(lambda: states(second).get("old") == "success")
    before = second.refresh().record
    cluster.add(gates.source(source.format(DAILY, "new")), "stepping_back", unpause=False)

    client.clear("stepping_back", run_id=first.run_id, only_failed=True)
    assert second.refresh().state == "queued"
    client.cancel_backfill(backfill.id)
    client.unpause("stepping_back")
    gates.open()

    assert states(second.wait(PATIENCE)) == {"old": "success", "b": "success"}
    assert (second.record.start_date, second.record.clear_number) == (before.start_date, 0)


def test_cancelling_a_backfill_leaves_no_hole_in_a_catch_up(cluster, gates):
    cluster.add(gates.source(f"""with DAG("no_hole", {DAILY}, catchup=True): gate("a")"""), unpause=False)
    client = cluster.client
    backfill, _ = client.start_backfill("no_hole", "2023-12-30", "2024-01-03", max_active_runs=1)
    client.unpause("no_hole")
    until(lambda: len(client.runs("no_hole")) == 6)

    client.cancel_backfill(backfill.id)
    gates.open()

    client.wait(runs := client.runs("no_hole"), timeout=PATIENCE)
    assert [(run.logical_date.day, run.state) for run in runs] == [(day, "success") for day in (30, 1, 2, 3, 4)]


GROUP = """
    from backbeat import task_group

    @task
    def source(ti=None):
        return list(range(ti.try_number + 1))

    @task(retries=1, retry_delay=3600)
    def second(index, ti=None):
        assert index == ti.map_index and not (GATES / f"fail{{index}}").exists()

    @task
    def first(index):
        hold(f"first{{index}}")
        return index

    @task_group
    def each(index):
        second(first(index))

    with DAG("{}", schedule=None):
        each.expand(index=source())
"""


def test_a_group_that_grows_after_a_clear_grows_in_all_of_its_tasks(cluster, gates):
    cluster.add(gates.source(GROUP.format("growing")))
    run = cluster.client.trigger("growing")
    gates.wait_for("first0", "first1")

    cluster.client.clear("growing", task_ids=["source"])
    until(lambda: "each.second2" in states(run))
    gates.open()

    until(lambda: states(run)["each.second2"] in ("success", "up_for_retry"))
    assert states(run)["each.second2"] == "success"


def test_marking_a_source_failed_keeps_the_instances_that_have_ended(cluster, gates):
    cluster.add(gates.source(GROUP.format("source_marked")))
    run = cluster.client.trigger("source_marked")
    gates.open("first0")
    until(lambda: states(run).get("each.second0") == "success")

    cluster.client.mark("source_marked", "failed", task_ids=["source"])
    gates.open()

    assert states(run.wait(PATIENCE))["each.second0"] == "success"


def test_a_retry_keeps_its_delay_when_a_task_above_it_is_cleared(cluster, gates):
    cluster.add(gates.source(GROUP.format("delay_kept")))
    gates.open("all", "fail1")
    run = cluster.client.trigger("delay_kept")
    until(lambda: states(run).get("each.second1") == "up_for_retry")
    before = run.task("each.second", 1)

    cluster.client.clear("delay_kept", task_ids=["each.first"], map_indexes=[1])
    until(lambda: states(run)["each.first1"] == "success")

    after = run.task("each.second", 1)
    assert (after.state, after.try_number, after.wake_at) == ("up_for_retry", 1, before.wake_at)
    cluster.client.mark_run("delay_kept", run.run_id, "failed")


def test_a_sensor_does_not_poke_while_its_parent_runs_again(cluster, gates):
    cluster.add(
        gates.source("""
        with DAG("poking", schedule=None):
            gate("a") >> task.sensor(mode="reschedule", poke_interval=3600, task_id="sensor")(lambda: False)()
        """)
    )
    gates.open("a")
    run = cluster.client.trigger("poking")
    until(lambda: states(run)["sensor"] == "up_for_reschedule")
    (gates.folder / "a").unlink()

    cluster.client.clear("poking", task_ids=["a"])
    assert states(run)["sensor"] == "none"

    gates.open()
    until(lambda: states(run)["sensor"] == "up_for_reschedule")
    cluster.client.mark_run("poking", run.run_id, "failed")


@pytest.mark.parametrize("state", ["failed", "success"])
def test_a_run_that_is_marked_still_runs_its_teardown(cluster, gates, state):
    source = """
        with DAG("{}", schedule=None):
            (up := gate("up")) >> gate("work") >> gate("down").as_teardown(setups=up)
    """
    [name] = cluster.add(gates.source(source.format(f"torn_down_{state}")))
    gates.open("up", "down")
    run = cluster.client.trigger(name)
    gates.wait_for("work")

    cluster.client.mark_run(name, run.run_id, state)

    assert run.wait(PATIENCE).state == state
    assert "end down" in gates.ledger


def test_marking_tasks_of_a_finished_run_sets_its_state_without_starting_it_again(cluster, gates):
    cluster.add(gates.source("""with DAG("marked_twice", schedule=None): gate("a"), gate("b")"""))
    gates.open()
    run = cluster.client.trigger("marked_twice").wait(PATIENCE)
    cluster.client.pause("marked_twice")

    cluster.client.mark("marked_twice", "failed")
    cluster.client.mark("marked_twice", "success", task_ids=["a"])
    assert run.refresh().state == "failed"

    cluster.client.mark("marked_twice", "success", task_ids=["b"])
    assert (run.refresh().state, run.record.clear_number) == ("success", 0)


def test_a_clear_takes_up_a_corrected_pool(cluster, gates):
    source = """with DAG("pool_corrected", schedule=None): gate("a", pool="{}") >> gate("b")"""
    gates.open()
    cluster.add(gates.source(source.format("default_pol")), "pool_corrected")
    run = cluster.client.trigger("pool_corrected")
    cluster.add(gates.source(source.format("default_pool")), "pool_corrected")

    cluster.client.clear("pool_corrected", task_ids=["a"])

    assert run.wait(PATIENCE).state == "success"


def test_a_success_does_not_pause_a_dag_for_its_earlier_failures(cluster, gates):
    source = """with DAG("unpaused", schedule=None, max_consecutive_failed_dag_runs=1): gate("a")"""
    client = cluster.client
    cluster.add(gates.source(source))
    latest = client.trigger("unpaused", logical_date="2024-01-02")
    client.mark("unpaused", "failed", run_id=latest.run_id)
    assert client.dag("unpaused").is_paused
    client.unpause("unpaused")
    gates.open()

    assert client.trigger("unpaused", logical_date="2024-01-01").wait(PATIENCE).state == "success"
    assert not client.dag("unpaused").is_paused


def test_an_alert_waits_for_its_broken_file_to_be_repaired(cluster, gates):
    source = gates.source("""
        with DAG("alerted_late", schedule=None, on_failure_callback=lambda _: note("alert")):
            gate("a") >> gate("b")
    """)
    cluster.add(source, "alerted_late")
    run = cluster.client.trigger("alerted_late")
    gates.wait_for("a")
    cluster.write("from airflow import DAG, (", "alerted_late")
    until(lambda: cluster.client.dag("alerted_late").is_stale)
    cluster.client.mark("alerted_late", "failed", task_ids=["a"])
    # A worker has had the alert's message by the time that it has run a task which was sent after it.
    cluster.run(gates.source("""with DAG("sent_after", schedule=None): task(task_id="t")(lambda: 1)()"""))
    assert run.refresh().state == "failed"

    cluster.write(source, "alerted_late")

    until(lambda: "alert" in gates.ledger)
