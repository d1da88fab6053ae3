"""Workers and schedulers that die, freeze, are cut off or have a wrong clock."""

import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.chaos.namespaces import Network, needs_namespaces
from tests.chaos.stage import frozen
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until

pytestmark = pytest.mark.full

VICTIM = """
def is_running(pid):
    stat = pathlib.Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()

@task(retries=1, retry_delay=0, pool="one", on_retry_callback=lambda context: note("retry callback"))
def victim(ti=None):
    if ti.try_number == 1:
        (GATES / "pid").write_text(str(os.getpid()))
    elif is_running((GATES / "pid").read_text()):
        note("overlap")
    print("got this far")
    hold(f"try{ti.try_number}")

with DAG("victim", schedule=None):
    victim()
with DAG("bystander", schedule=None):
    gate("unclaimed")
"""


def start_victim(stage, gates):
    stage.client.set_pool("one", 1)
    stage.add(gates.source(VICTIM))
    run = stage.client.trigger("victim")
    until(lambda: gates.started and "got this far" in run.log("victim"))
    return run


def assert_retried_once(stage, gates, run):
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    until(lambda: "retry callback" in gates.ledger)
    assert [each.state for each in run.tries("victim")] == ["failed", "success"]
    assert (gates.ledger.count("retry callback"), gates.ledger.count("overlap")) == (1, 0)
    assert "got this far" in run.log("victim", try_number=1)
    assert not any(pool.occupied_slots for pool in stage.client.pools() if pool.name == "one")


def test_a_killed_worker_costs_its_running_task_one_try_and_an_unclaimed_task_none(stage, gates, stopwatch):
    worker = stage.start_worker(concurrency=1)
    run = start_victim(stage, gates)
    bystander = stage.client.trigger("bystander")
    with stopwatch("A worker is killed", "to the start of the retry", target=30):
        worker.kill()
        stage.start_worker()
        gates.wait_for("try2")
    assert_retried_once(stage, gates, run)
    assert [each.state for each in bystander.wait(PATIENCE).tries("unclaimed")] == ["success"]


@needs_namespaces
def test_a_worker_that_is_cut_off_stops_its_task_before_another_retries_it_and_later_rejoins(stage, gates, stopwatch):
    with Network(stage) as network:
        network.start(stage.start_worker, lost := network.add_host())
        run = start_victim(stage, gates)
        other = network.start(stage.start_worker, network.add_host())
        stage.wait_until_up()
        with stopwatch("A worker is cut off from the network", "to the start of the retry", target=30):
            network.set_cable(lost, "down")
            gates.wait_for("try2")
        assert not is_alive((gates.folder / "pid").read_text())
        assert_retried_once(stage, gates, run)

        other.stop()
        bystander = stage.client.trigger("bystander")
        with stopwatch("Its network comes back", "to its next task's start", target=10):
            network.set_cable(lost, "up")
            gates.wait_for("unclaimed")
        assert bystander.wait(PATIENCE).state == "success"
        assert [each.state for each in run.tries("victim")] == ["failed", "success"]


def test_a_worker_that_thaws_does_not_start_a_try_that_has_been_given_up(hasty_stage, gates):
    stage = hasty_stage
    stage.add(
        gates.source("""
        if os.environ.get("SLOW"):
            hold("loading")

        @task(retries=1, retry_delay=0)
        def once(ti=None):
            note(f"try {ti.try_number}")

        with DAG("thawing", schedule=None):
            once() >> gate("after")
        """)
    )
    slow = stage.start_worker(env={"SLOW": "yes"})
    run = stage.client.trigger("thawing")
    gates.wait_for("loading")
    with frozen([slow]):
        stage.start_worker()
        gates.open()
        assert run.wait(PATIENCE).state == "success"
    assert slow.stop() == 0
    assert [event for event in gates.ledger if event.startswith("try")] == ["try 2"]


def test_scaling_down_under_load_costs_no_try(stage, gates):
    stage.add(
        gates.source("""
        with DAG("loaded", schedule=None):
            gate("a") >> [gate("b"), gate("c")] >> gate("d") >> gate("e")
        """)
    )
    leaving = [stage.start_worker() for _ in range(3)][1:]
    stage.wait_until_up()
    gates.open()
    runs = stage.client.trigger_many("loaded", [{"as": f"{number}."} for number in range(80)])
    for started, worker in zip((50, 150), leaving, strict=True):
        until(lambda: len(gates.started) > started)  # noqa: B023
        worker.send(signal.SIGTERM)
    assert [worker.wait() for worker in leaving] == [0, 0]
    stage.client.wait(runs, timeout=PATIENCE)
    assert sorted(gates.started) == sorted(f"{number}.{name}" for number in range(80) for name in "abcde")
    assert {run.state for run in runs} == {"success"}


def test_a_draining_worker_can_still_start_a_process_for_a_task_that_it_has_claimed(stage, gates):
    stage.add(
        gates.source("""
        if os.environ.get("SLOW"):
            hold("loading")

        with DAG("claimed", schedule=None):
            task(lambda ti: ti.xcom_push("call", "answered"), task_id="calls")() >> gate("after")
        """)
    )
    worker = stage.start_worker(env={"SLOW": "yes"})
    run = stage.client.trigger("claimed")
    gates.wait_for("loading")
    worker.send(signal.SIGTERM)
    worker.wait_for("Finishing the running tasks")
    until(lambda: not stage.broker.info("clients")["blocked_clients"])
    gates.open()
    assert worker.wait() == 0
    assert states(run) == {"calls": "success", "after": "queued"}


def test_one_of_two_schedulers_is_killed_during_a_backfill_and_each_date_runs_once_and_alone(stage, gates):
    stage.start_scheduler()
    stage.start_worker()
    stage.add(
        gates.source("""
        # A retry needs a scheduler to wake it.
        @task(retries=1, retry_delay=0)
        def day(ds=None, ti=None):
            assert ti.try_number == 2
            hold(ds)

        with DAG("filled", schedule="@daily", start_date=datetime(2020, 1, 1), max_active_runs=1):
            day()
        """),
        unpause=False,
    )
    stage.wait_until_up()
    days = [f"2020-01-{day:02}" for day in range(1, 21)]
    runs = stage.client.backfill("filled", days[0], days[-1])
    gates.open(*days[:5])
    gates.wait_for(days[5])
    gates.open()
    stage.schedulers[0].kill()
    stage.client.wait(runs, timeout=PATIENCE)
    assert (gates.started, gates.most_at_once) == (days, 1)


@pytest.mark.parametrize("hours", [-30, 30])
def test_a_worker_whose_clock_is_wrong_keeps_its_leases_and_every_time_limit(hasty_stage, gates, tmp_path, hours):
    stage = hasty_stage
    travel = f"import time, time_machine; time_machine.travel(time.time() + {hours * 3600}).start()"
    (tmp_path / "sitecustomize.py").write_text(travel)
    stage.start_worker(env={"PYTHONPATH": str(tmp_path)})
    run = stage.run(
        gates.source("""
        from airflow.sensors.python import PythonSensor
        from airflow.sensors.time_delta import WaitSensor

        with DAG("wrong_clock", schedule=None):
            task(lambda: time.sleep(7) or time.time(), task_id="outlasts_a_lease")()
            options = {"mode": "reschedule", "poke_interval": 0.1}
            PythonSensor(task_id="patient", python_callable=lambda ti: ti.reschedules > 1, timeout=3600, **options)
            PythonSensor(task_id="times_out", python_callable=lambda: False, timeout=1, soft_fail=True, **options)
            WaitSensor(task_id="deferred", time_to_wait=timedelta(seconds=1), deferrable=True,
                       execution_timeout=timedelta(hours=1))
        """)
    )
    now = datetime.now(UTC)
    assert round((run.xcoms("outlasts_a_lease")["return_value"] - now.timestamp()) / 3600) == hours
    assert states(run) == dict.fromkeys(("outlasts_a_lease", "patient", "deferred"), "success") | {
        "times_out": "skipped"
    }
    assert all(abs(task.end_date - now) < timedelta(hours=1) for task in run.tasks())
