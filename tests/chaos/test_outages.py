"""Postgres or Redis goes away. Where a test sleeps, the sleep is the length of the fault."""

import contextlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from backbeat.engine.broker import Broker
from backbeat.errors import UnavailableError
from tests.chaos.stage import Stage, frozen
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until

pytestmark = pytest.mark.full

TWO_STEPS = """
@task(retries=1, retry_delay=0)
def first(ti=None):
    ti.xcom_push("pid", os.getpid())
    hold("first")
    print("said during the outage")
    return "result"

with DAG("two_steps", schedule=None):
    first() >> gate("second")
"""


def start_two_steps(stage, gates):
    stage.add(gates.source(TWO_STEPS))
    stage.start_worker()
    run = stage.client.trigger("two_steps")
    gates.wait_for("first")
    return run


def assert_unharmed(stage, gates, run):
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    assert (gates.started, run.xcoms("first")["return_value"]) == (["first", "second"], "result")
    assert all(program.alive and "Traceback" not in program.log for program in stage.programs)


def test_when_redis_restarts_empty_busy_and_idle_workers_carry_on_and_queued_work_runs_once(stage, gates, stopwatch):
    stage.add(
        gates.source("""
        with DAG("busy", schedule=None, default_args={"queue": "busy"}):
            gate("running", priority_weight=9) >> gate("chained")
            gate("queued")
        with DAG("idle", schedule=None):
            gate("meanwhile")
        """)
    )
    stage.start_worker(concurrency=1, queues="busy")
    stage.start_worker()
    stage.wait_until_up()
    runs = [stage.client.trigger("busy")]
    gates.wait_for("running")

    with stage.redis.killed():
        runs.append(stage.client.trigger("idle"))
        time.sleep(22)
    with stopwatch("Redis is away for 22 s, and comes back empty", "from its return to a task's start", target=10):
        gates.wait_for("meanwhile")

    gates.open()
    stage.client.wait(runs, timeout=PATIENCE)
    assert sorted(gates.started) == ["chained", "meanwhile", "queued", "running"]
    assert [run.state for run in runs] == ["success"] * 2
    assert all(program.alive and "Traceback" not in program.log for program in stage.programs)


def test_a_chain_whose_next_step_cannot_be_sent_goes_on_when_redis_is_back(stage, gates):
    run = start_two_steps(stage, gates)
    with stage.redis.killed():
        gates.open("first")
        until(lambda: states(run)["second"] == "queued")
    assert_unharmed(stage, gates, run)


def test_a_cleared_try_ends_quietly_though_redis_fails_to_tell_flower(stage, gates):
    run = start_two_steps(stage, gates)
    pid = run.xcoms("first")["pid"]
    stage.broker.execute_command("ACL SETUSER default -publish")
    stage.client.clear("two_steps", run_id=run.run_id)
    until(lambda: not is_alive(pid))
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    stage.workers[0].stop()
    assert gates.started == ["first", "first", "second"]
    assert "Traceback" not in stage.workers[0].log


def test_a_join_runs_though_redis_fails_between_counting_its_chord_and_sending_it(stage, gates):
    stage.add(
        gates.source("""
        with DAG("joined", schedule=None):
            [gate("left"), gate("right")] >> gate("join")
        """)
    )
    worker = stage.start_worker()
    run = stage.client.trigger("joined")
    gates.wait_for("left", "right")
    stage.broker.execute_command("ACL SETUSER default -zrange")
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    assert "zrange" in worker.log and "Traceback" not in worker.log


def test_a_publisher_that_loses_redis_amid_a_chord_does_not_wait_for_it(stage, caplog):
    stage.redis.kill()
    with contextlib.closing(Broker(stage.redis.url)) as broker, pytest.raises(redis.ConnectionError):
        broker.app.backend.set_chord_size("half sent", 2)
    assert "Retry" not in caplog.text


def test_a_process_that_failed_to_publish_publishes_again_when_redis_is_back(stage):
    with contextlib.closing(Broker(stage.redis.url)) as broker:
        broker.publish_callback(1, "before")
        with stage.redis.killed():
            for _ in range(2):
                with pytest.raises(UnavailableError):
                    broker.publish_callback(2, "meanwhile")
        broker.publish_callback(3, "after")
    assert stage.broker.llen("after") == 1


def test_when_postgres_is_away_for_a_minute_tasks_carry_on_and_nobody_needs_a_restart(stage, gates, stopwatch):
    run = start_two_steps(stage, gates)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(run.wait, 150)
        with stage.postgres.killed():
            time.sleep(50)
            gates.open("first")
            until(lambda: "end first" in gates.ledger)
            time.sleep(10)
        with stopwatch("Postgres is away for a minute", "from its return to the next task's start", target=10):
            gates.wait_for("second")
        assert_unharmed(stage, gates, run)
        assert waiter.result().state == "success"
    assert "said during the outage" in run.log("first")


def test_services_leave_a_database_that_has_become_a_replica_for_the_new_primary(hasty_stage, gates):
    stage = hasty_stage
    run = start_two_steps(stage, gates)
    # Connections that are made now stay read-only, as those to a demoted primary do.
    stage.query("ALTER ROLE backbeat SET default_transaction_read_only = on")
    stage.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'backbeat'")
    gates.open("first")
    stage.workers[0].wait_for("read-only")
    until(lambda: stage.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'backbeat'"))
    stage.query("SET TRANSACTION READ WRITE; ALTER ROLE backbeat RESET default_transaction_read_only")
    assert_unharmed(stage, gates, run)


def test_without_either_store_a_task_is_stopped_and_retried_and_a_deferred_one_loses_nothing(tmp_path, gates):
    with Stage(tmp_path / "home", workers=0, env={"BACKBEAT_LEASE_SECONDS": 4}) as stage:
        stage.add(
            gates.source("""
            from airflow.sensors.filesystem import FileSensor

            with DAG("deferring", schedule=None):
                FileSensor(task_id="wait", filepath=str(GATES / "all"), deferrable=True, poke_interval=0.1)
            """)
        )
        deferring = stage.client.trigger("deferring")
        run = start_two_steps(stage, gates)
        pid = run.xcoms("first")["pid"]
        until(lambda: stage.query("SELECT token FROM task_instance WHERE state = 'deferred' AND token IS NOT NULL"))

        with stage.postgres.killed(), stage.redis.killed():
            until(lambda: not is_alive(pid))
            time.sleep(3 * stage.settings.lease_seconds)
        gates.open()
        stage.client.wait([run, deferring], timeout=PATIENCE)
        assert [each.state for each in run.tries("first")] == ["failed", "success"]
        assert [each.state for each in deferring.tries("wait")] == ["success"]


def test_tasks_that_end_without_either_store_have_their_callbacks_run_afterwards(hasty_stage, gates):
    stage = hasty_stage
    stage.add(
        gates.source("""
        def alert(context):
            note(f"{context['ti'].task_id} is {context['ti'].state}, error: {'exception' in context}")

        with DAG("alerting", schedule=None):
            gate("stopped", on_failure_callback=alert)
            gate("done", on_success_callback=alert)
        """)
    )
    worker = stage.start_worker()
    run = stage.client.trigger("alerting")
    gates.wait_for("stopped", "done")
    with stage.redis.killed(), stage.postgres.killed():
        gates.open("done")
        time.sleep(stage.settings.lease_seconds + 2)
    assert run.wait(PATIENCE).state == "failed"
    alerts = ["done is success, error: False", "stopped is failed, error: True"]
    until(lambda: set(alerts) <= set(gates.ledger))
    worker.stop()
    assert sorted(event for event in gates.ledger if " is " in event) == alerts


def test_an_outage_is_not_held_against_what_starts_before_the_first_renewal_after_it(hasty_stage, gates):
    stage = hasty_stage
    stage.add(
        gates.source("""
        with DAG("late", schedule=None):
            gate("late")
        with DAG("alerting", schedule=None, on_failure_callback=lambda context: hold("alert")):
            gate("unserved", queue="nobody")
        """)
    )
    pid = start_two_steps(stage, gates).xcoms("first")["pid"]
    doomed = stage.client.trigger("alerting")
    # In a real outage, no scheduler would be there to give tries up either.
    stage.schedulers[0].stop()
    with stage.without_renewals():
        until(lambda: not is_alive(pid))
        late = stage.client.trigger("late")
        stage.client.mark("alerting", "failed", run_id=doomed.run_id)
        until(lambda: states(late) == {"late": "running"})
        time.sleep(stage.settings.lease_seconds)
    gates.open()
    assert late.wait(PATIENCE).state == "success"
    until(lambda: "end alert" in gates.ledger)


def test_a_laptop_that_sleeps_loses_no_try(stage, gates):
    """To its processes, a sleep is a jump of the servers' clocks: every lease has run out, with no time gone by."""
    run = start_two_steps(stage, gates)
    [scheduler], [worker] = stage.schedulers, stage.workers
    # Until then, a new scheduler gives up no try anyway.
    time.sleep(stage.settings.lease_seconds + 2)
    with frozen([worker]):
        with frozen([scheduler]):
            stage.query("UPDATE task_instance SET lease_until = lease_until - interval '8 hours'")
            stage.broker.delete(*stage.broker.keys("backbeat:lease:*"))
        time.sleep(3)
    assert_unharmed(stage, gates, run)


@pytest.fixture
def small_disk(tmp_path):
    if os.geteuid():
        pytest.skip("Mounting a small disk takes root.")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_when_the_disk_fills_a_result_waits_until_there_is_room(small_disk, tmp_path, gates):
    (home := tmp_path / "home").mkdir()
    (home / "servers").symlink_to(small_disk)
    with Stage(home, workers=0) as stage:
        run = start_two_steps(stage, gates)
        subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=4k"], capture_output=True)
        gates.open("first")
        stage.workers[0].wait_for("No space left on device")
        assert "second" not in gates.started

        (small_disk / "filler").unlink()
        # Postgres stops if it cannot write its journal.
        stage.postgres.start()
        assert_unharmed(stage, gates, run)
        assert states(run) == {"first": "success", "second": "success"}


def test_a_worker_that_is_stopped_while_postgres_is_away_says_so_in_a_line(stage, gates):
    run = start_two_steps(stage, gates)
    [worker] = stage.workers
    with stage.postgres.killed():
        worker.send(signal.SIGTERM)
        worker.wait_for("Signal again")
        worker.send(signal.SIGTERM)
        assert worker.wait() == 0
    assert "stopped while it waited" in worker.log and "Traceback" not in worker.log
    stage.start_worker()
    gates.open()
    assert run.wait(PATIENCE).state == "success"


def test_a_worker_can_be_stopped_while_redis_is_frozen(stage):
    worker = stage.start_worker()
    until(lambda: stage.broker.keys("_kombu.binding.celery.pidbox"))
    with stage.redis.frozen():
        time.sleep(8)
        worker.send(signal.SIGTERM)
        # Each of Celery's last calls to Redis has to time out.
        assert worker.wait(2 * PATIENCE) == 0
    assert "Traceback" not in worker.log


def test_a_redis_that_refuses_writes_is_waited_out(stage, gates):
    run = start_two_steps(stage, gates)
    stage.broker.config_set("maxmemory", 1)
    newcomer = stage.start_worker()
    gates.open("first")
    newcomer.wait_for("Connection to broker lost")
    time.sleep(5)
    stage.broker.config_set("maxmemory", 0)
    assert_unharmed(stage, gates, run)
