"""Chains and chords on the real broker."""

import base64
import json

import pytest
import redis

from tests.support.gates import states
from tests.support.wait import PATIENCE, until


@pytest.fixture
def broker(cluster):
    with redis.Redis.from_url(cluster.servers.broker_url) as client:
        yield client


def messages(broker, queue):
    """What lies on a queue, oldest first: each message's headers, arguments and canvas."""
    raw = [json.loads(each) for each in reversed(broker.lrange(queue, 0, -1))]
    return [(each["headers"], *json.loads(base64.b64decode(each["body"]))[::2]) for each in raw]


def test_a_line_travels_as_a_chain_that_holds_no_data(cluster, broker):
    cluster.add("""
        from backbeat import DAG, task

        @task(queue="chain")
        def step(value, params=None):
            return value + params["secret"]

        with DAG("as_chain", schedule=None):
            step.override(task_id="c")(step.override(task_id="b")(step.override(task_id="a")("")))
    """)
    run = cluster.client.trigger("as_chain", conf={"secret": "tulip"})

    [(headers, arguments, canvas)] = messages(broker, "chain")
    assert (headers["shadow"], arguments[1:]) == ("as_chain.a", ["a", -1])
    assert [step["options"]["shadow"] for step in canvas["chain"]] == ["as_chain.c", "as_chain.b"]
    assert "tulip" not in json.dumps([headers, arguments, canvas])
    assert "no worker serves queue 'chain'" in run.why()

    with cluster.start_worker(queues="chain"):
        assert run.wait(PATIENCE).xcoms("c") == {"return_value": "tulip" * 3}


def test_a_join_travels_as_a_chord_and_waits_for_a_member_whose_message_came_twice(cluster, broker, gates):
    cluster.add(
        gates.source("""
        with DAG("as_chord", schedule=None, default_args={"queue": "chord"}):
            gate("a") >> gate("b") >> (join := gate("join"))
            gate("c") >> join
        """)
    )
    run = cluster.client.trigger("as_chord")

    (_, _, first), (headers, _, second) = messages(broker, "chord")
    [rest] = first["chain"]
    assert rest["options"]["group_id"] == headers["group"]
    assert rest["options"]["chord"]["options"]["shadow"] == second["chord"]["options"]["shadow"] == "as_chord.join"
    copy = broker.lindex("chord", 0)

    with cluster.start_worker(queues="chord"):
        gates.wait_for("a", "c")
        broker.lpush("chord", copy)
        gates.open("a", "b", "join")
        until(lambda: states(run)["b"] == "success" and not broker.llen("chord"))
        assert states(run)["join"] == "none"
        gates.open("c")
        assert run.wait(PATIENCE).state == "success"
    assert sorted(gates.started) == ["a", "b", "c", "join"]
    assert broker.get(f"celery-taskset-meta-{headers['group']}.c") == b"done"


def test_a_chord_whose_member_fails_or_retries_still_reaches_its_join(cluster):
    run = cluster.run("""
        from backbeat import DAG, task

        @task
        def work(fails=0, ti=None):
            assert ti.try_number > fails

        with DAG("rough_chord", schedule=None, default_args={"retry_delay": 0.05}):
            join = work.override(task_id="join", trigger_rule="all_done")()
            work.override(task_id="fine")() >> join
            work.override(task_id="flaky", retries=1)(1) >> work.override(task_id="after_flaky")() >> join
            work.override(task_id="broken")(9) >> work.override(task_id="after_broken")() >> join
    """)
    assert states(run) == dict.fromkeys(["fine", "flaky", "after_flaky", "join"], "success") | {
        "broken": "failed",
        "after_broken": "upstream_failed",
    }


def test_an_n_shape_and_an_eager_rule_wait_for_nothing_that_the_graph_does_not_ask(cluster, gates):
    cluster.add(
        gates.source("""
        with DAG("n_shape", schedule=None):
            a, b, c, d = map(gate, "abcd")
            a >> [c, d]
            b >> d
            [a, b] >> gate("eager", trigger_rule="one_success")
        """)
    )
    run = cluster.client.trigger("n_shape")
    gates.open("a", "c", "d", "eager")
    until(lambda: states(run) == {"a": "success", "b": "running", "c": "success", "d": "none", "eager": "success"})
    assert run.why("d") == "d waits for b (trigger rule all_success)."

    gates.open("b")
    assert run.wait(PATIENCE).state == "success"


def test_a_lost_message_is_sent_again_and_one_that_only_waits_is_not(cluster, broker, gates):
    cluster.add(
        gates.source("""
        with DAG("lost", schedule=None):
            gate("waiting", queue="slow")
            gate("lost", queue="lossy")
        """)
    )
    run = cluster.client.trigger("lost")
    broker.delete("lossy")
    until(lambda: broker.llen("lossy"))
    assert broker.llen("slow") == 1

    gates.open()
    with cluster.start_worker(queues="slow,lossy"):
        assert run.wait(PATIENCE).state == "success"
    assert sorted(gates.started) == ["lost", "waiting"]


@pytest.mark.full
@pytest.mark.timeout(600)
def test_ten_thousand_instances_reach_their_reducer_and_hold_up_no_other_dag(cluster):
    cluster.add("""
        from backbeat import DAG, task

        with DAG("ten_thousand", schedule=None):
            padded = task(lambda number: f"{number:0100}", task_id="pad").expand(number=range(10_000))
            task(lambda texts: sum(map(int, texts)), task_id="add")(padded)

        with DAG("passer_by", schedule=None):
            task(lambda: 1, task_id="one")()
    """)
    wide = cluster.client.trigger("ten_thousand")
    assert (cluster.client.trigger("passer_by").wait(PATIENCE).state, wide.state) == ("success", "running")
    assert wide.wait(540).xcoms("add") == {"return_value": sum(range(10_000))}
