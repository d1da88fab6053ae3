"""Messages and answers that are lost, and things on a queue that are no messages of ours."""

import json
import pickle
import signal
import time
from base64 import b64encode

import pytest

from tests.support.gates import states
from tests.support.wait import PATIENCE, until


@pytest.mark.full
def test_work_goes_on_after_a_lost_message_and_after_a_crash_that_follows_a_commit(stage, gates, stopwatch):
    stage.client.set_pool("sized", 1)
    stage.add(
        gates.source("""
        with DAG("crashing", schedule=None):
            gate("a") >> gate("b") >> gate("c", pool="sized") >> gate("d")
        """)
    )
    run = stage.client.trigger("crashing")
    stage.broker.delete("default")
    first = stage.start_worker()
    gates.wait_for("a")

    def crash(worker, point, ending, following):
        successor = stage.start_worker()
        stage.wait_until_up()
        stage.arm(point)
        with stopwatch(f"A worker is killed {point}", "to that task's start", target=15):
            gates.open(ending)
            gates.wait_for(following)
        assert worker.wait() == -signal.SIGKILL
        return successor

    crash(crash(first, "before a chain's next step", "a", "b"), "before admission to a pool", "b", "c")
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    assert gates.started == [*"abcd"]


@pytest.mark.full
def test_when_the_answer_to_a_claim_or_an_outcome_is_lost_the_try_runs_once_and_calls_back_once(stage, gates):
    stage.add(
        gates.source("""
        with DAG("unanswered", schedule=None):
            gate("a", on_success_callback=lambda context: note("callback")) >> gate("b")
        """)
    )
    worker = stage.start_worker()
    stage.arm("the answer to a claim is lost")
    stage.arm("the answer to an outcome is lost")
    gates.open()
    run = stage.client.trigger("unanswered").wait(PATIENCE)
    worker.stop()
    assert worker.log.count("Saboteur") == 2
    assert (run.state, gates.started, gates.ledger.count("callback")) == ("success", ["a", "b"], 1)


@pytest.mark.full
def test_neither_a_long_task_nor_a_retry_delay_leaves_a_message_for_celery_to_deliver_again(hasty_stage, gates):
    """Celery's visibility timeout applies to messages that are taken and not acknowledged."""
    stage = hasty_stage
    stage.start_worker()
    stage.add(
        gates.source("""
        with DAG("lasting", schedule=None):
            gate("long")
            task(lambda: note("start failing") or 1 / 0, task_id="delayed", retries=1, retry_delay=7200)()
        """)
    )
    run = stage.client.trigger("lasting")
    until(lambda: states(run) == {"long": "running", "delayed": "up_for_retry"})
    time.sleep(stage.settings.lease_seconds + 2)
    assert not stage.broker.keys("*unacked*") and not stage.broker.exists("default")
    stage.workers[0].send(signal.SIGTERM)
    gates.open()
    assert stage.workers[0].wait() == 0
    assert not stage.broker.exists("default")
    assert sorted(gates.started) == ["failing", "long"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_or_an_unknown_message_is_dropped_and_the_worker_goes_on(cluster, tmp_path):
    broker = cluster.client.installation.engine.broker.redis
    cluster.add("""
        from backbeat import DAG, task

        with DAG("after_junk", schedule=None):
            task(lambda: 1, task_id="fine", queue="junk")()
    """)
    run = cluster.client.trigger("after_junk")
    good = json.loads(broker.lindex("junk", 0))

    def with_body(body, **fields):
        return good | {"body": b64encode(body).decode(), **fields}

    junk = [
        with_body(pickle.dumps(Trap(tmp_path / "unpickled")), **{"content-type": "application/x-python-serialize"}),
        good | {"headers": good["headers"] | {"task": "someone.elses"}},
        good | {"headers": {}},
        good | {"properties": {}},
        with_body(b"{"),
        with_body(b"7"),
        with_body(b'[["no", "such", "task"], {}, {}]'),
        {},
        [1],
    ]
    broker.rpush("junk", *map(json.dumps, junk), b"\xff not JSON")
    with cluster.start_worker(queues="junk", concurrency=1) as worker:
        until(lambda: run.state == "success" or not worker.alive)
        assert worker.alive
    assert not (tmp_path / "unpickled").exists() and not broker.exists("junk")
