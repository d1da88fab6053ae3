"""Workers that join, leave and die."""

import signal

import pytest

from tests.support.cluster import Cluster
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """It has no worker, and a short lease."""
    with Cluster(tmp_path_factory.mktemp("workers"), workers=0, env={"BACKBEAT_LEASE_SECONDS": 4}) as own:
        yield own


def test_a_worker_that_joins_shares_a_run_and_one_that_leaves_finishes_its_task_first(cluster, gates):
    cluster.add(
        gates.source("""
        @task
        def part(name):
            note(f"{name} on {os.environ['WHO']}")
            hold(name)

        with DAG("shared", schedule=None):
            part.expand(name=["a", "b", "c"]) >> part.override(task_id="join")("join")
        """)
    )
    run = cluster.client.trigger("shared")
    first = cluster.start_worker(concurrency=1, env={"WHO": "first"})
    gates.wait_for("a")
    with cluster.start_worker(concurrency=1, env={"WHO": "second"}):
        gates.wait_for("b")
        first.send(signal.SIGTERM)
        first.wait_for("Finishing the running tasks")
        gates.open("a")
        assert first.wait() == 0
        gates.open()
        assert run.wait(PATIENCE).state == "success"
    assert [event for event in gates.ledger if " on " in event] == [
        "a on first",
        "b on second",
        "c on second",
        "join on second",
    ]


VICTIM = """
@task(retries=1, retry_delay=0, pool="{0}", on_retry_callback=lambda context: note("retry callback"))
def victim(ti=None):
    print("got this far")
    ti.xcom_push("pid", os.getpid())
    hold(f"try{{ti.try_number}}")

with DAG("{0}", schedule=None):
    victim()
"""


def start_victim(cluster, gates, name):
    cluster.client.set_pool(name, 1)
    cluster.add(gates.source(VICTIM.format(name)))
    run, worker = cluster.client.trigger(name), cluster.start_worker()
    until(lambda: gates.started and "got this far" in run.log("victim"))
    return run, worker, run.xcoms("victim")["pid"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_task_of_a_lost_worker_is_stopped_and_then_retried_elsewhere(cluster, gates, fault):
    run, lost, pid = start_victim(cluster, gates, f"lost_{fault.name}")
    lost.send(fault)
    with lost, cluster.start_worker():
        gates.wait_for("try2")
        assert not is_alive(pid)
        lost.send(signal.SIGCONT)
        gates.open()
        assert run.wait(PATIENCE).state == "success"
        until(lambda: "retry callback" in gates.ledger)

    assert [each.state for each in run.tries("victim")] == ["failed", "success"]
    assert (gates.started, gates.ledger.count("retry callback")) == (["try1", "try2"], 1)
    assert "got this far" in (log := run.log("victim", try_number=1)) and "was not heard from" in log


def test_a_second_signal_stops_the_running_task_and_records_that(cluster, gates):
    run, worker, pid = start_victim(cluster, gates, "stopped")
    worker.send(signal.SIGTERM)
    worker.wait_for("Finishing the running tasks")
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0
    assert not is_alive(pid)
    assert run.tries("victim")[0].error == "Its worker was told to stop at once."

    gates.open()
    with cluster.start_worker():
        assert states(run.wait(PATIENCE)) == {"victim": "success"}


def test_a_task_sees_the_workers_environment_without_our_urls_and_key(cluster):
    servers = cluster.servers
    private = {"DATABASE_URL": servers.database_url, "BROKER_URL": servers.broker_url, "SECRET_KEY": servers.secret_key}
    with cluster.start_worker(env={"TEAM": "data"} | {f"BACKBEAT_{name}": value for name, value in private.items()}):
        run = cluster.run("""
            import os, sys
            from backbeat import DAG, task

            with DAG("environment", schedule=None):
                @task
                def look():
                    return dict(os.environ), [name for name in ("celery", "sqlalchemy") if name in sys.modules]
                look()
        """)
    environment, heavy_modules = run.xcoms("look")["return_value"]
    assert (environment["TEAM"], heavy_modules) == ("data", [])
    assert not set(private.values()) & set(environment.values())


def test_a_service_with_another_key_says_so_and_does_not_start(cluster):
    worker = cluster.start_worker(env={"BACKBEAT_SECRET_KEY": "another"})
    assert worker.wait() == 1
    assert "not the one that the database was set up with" in worker.log and "Traceback" not in worker.log


def test_one_term_stops_a_worker_whose_fork_server_is_still_starting(cluster, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys, time\n"
        "if 'backbeat.forks' in sys.orig_argv:\n"
        f"    pathlib.Path('{tmp_path}/starting').touch()\n"
        f"    while not pathlib.Path('{tmp_path}/go').exists():\n"
        "        time.sleep(0.01)\n"
    )
    with cluster.start_worker(queues="never_served", env={"PYTHONPATH": tmp_path}) as worker:
        until((tmp_path / "starting").exists)
        worker.send(signal.SIGTERM)
        (tmp_path / "go").touch()
        assert worker.wait() == 0
