"""Submitting runs from Python."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from backbeat import Client
from backbeat.errors import ConflictError, NotFoundError
from tests.support.cluster import Cluster
from tests.support.gates import states
from tests.support.wait import PATIENCE

ECHO = """
import pendulum
from backbeat import DAG, Param, task

start = pendulum.datetime(2999, 1, 1, tz="Asia/Tokyo")
with DAG("{}", schedule="@daily", start_date=start, params={{"n": Param(0, maximum=9)}}):
    @task
    def echo(params=None, ti=None):
        assert params["n"] >= 0 or ti.try_number > 1
        return params["n"]
    echo()
"""


def test_one_run_id_makes_one_run_and_only_one_caller_is_told_that_it_made_it(cluster):
    cluster.add(ECHO.format("once_only"))
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda n: cluster.client.trigger("once_only", {"n": n}, run_id="the one"), range(6)))
    [maker] = [run for run in runs if run.created]
    assert {run.conf["n"] for run in runs} == {maker.wait(PATIENCE).xcoms("echo")["return_value"]}
    assert len(cluster.client.runs("once_only")) == 1
    with pytest.raises(ConflictError, match="already has a run for that logical date: 'the one'"):
        cluster.client.trigger("once_only", logical_date=maker.logical_date, run_id="another")


def test_a_date_without_a_zone_is_in_the_dags(cluster):
    cluster.add(ECHO.format("zoned"))
    runs = [
        cluster.client.trigger("zoned", logical_date=day)
        for day in (date(2024, 1, 5), datetime(2024, 1, 5), "2024/1/5")
    ]
    assert {run.logical_date for run in runs} == {datetime(2024, 1, 4, 15, tzinfo=UTC)}
    assert [run.created for run in runs] == [True, False, False]
    assert runs[0].data_interval_start == datetime(2024, 1, 3, 15, tzinfo=UTC)


def test_many_runs_are_made_together_or_not_at_all(cluster):
    cluster.add(ECHO.format("many"))
    with pytest.raises(ValueError, match="maximum of 9"):
        cluster.client.trigger_many("many", [{"n": 1}, {"n": 10}])
    assert cluster.client.runs("many") == []

    runs = cluster.client.trigger_many("many", [{"n": n % 10} for n in range(40)])
    cluster.client.wait(runs, timeout=PATIENCE)
    assert [run.xcoms("echo")["return_value"] for run in runs] == [n % 10 for n in range(40)]
    assert len({run.run_id for run in runs}) == len({run.logical_date for run in runs}) == 40


def test_bad_requests_name_their_cause_and_make_no_run(cluster):
    cluster.add(ECHO.format("refusing"))
    loop = {}
    loop["self"] = [loop, loop]
    for arguments, cause in [
        ({"conf": [1]}, "must be a JSON object"),
        ({"conf": {"at": datetime.now(UTC)}}, "cannot be stored as JSON"),
        ({"conf": {"text": "x" * 2**20}}, "over the limit of 1,048,576"),
        ({"conf": loop}, "nested more than 64"),
        ({"run_id": "a\0b"}, "printable characters"),
        ({"run_id": "scheduled__2024"}, "the scheduler's own"),
        ({"logical_date": "01/05/2024"}, "ambiguous"),
    ]:
        with pytest.raises(ValueError, match=cause):
            cluster.client.trigger("refusing", **arguments)
    assert cluster.client.runs("refusing") == []
    with pytest.raises(NotFoundError, match="Did you mean 'refusing'"):
        cluster.client.trigger("refusng")


def test_a_paused_dag_keeps_its_run_and_says_so_at_once(cluster, caplog):
    cluster.add(ECHO.format("still_paused"), unpause=False)
    run = cluster.client.trigger("still_paused", conf={"text": "'; -- \0 %s :name"})
    assert "backbeat dags unpause still_paused" in caplog.text
    with pytest.raises(ConflictError, match="backbeat dags unpause still_paused"):
        run.wait(PATIENCE)

    cluster.client.unpause("still_paused")
    assert (run.wait(PATIENCE).state, run.conf) == ("success", {"text": "'; -- \0 %s :name"})


def test_waiting_gives_up_at_its_timeout_and_says_what_holds_the_run(cluster, gates):
    cluster.add(gates.source("""with DAG("held_up", schedule=None): gate("slow")"""))
    run = cluster.client.trigger("held_up")
    gates.wait_for("slow")
    with pytest.raises(TimeoutError, match="slow is running on"):
        run.wait(timeout=0.05)


def test_a_backfill_runs_again_only_the_dates_that_it_is_told_to(cluster):
    cluster.add(ECHO.format("refilled"), unpause=False)

    def backfill(end, **options):
        runs = cluster.client.backfill("refilled", "2024-01-01", end, **options)
        cluster.client.wait(runs, timeout=PATIENCE)
        return [(run.state, run.task("echo").try_number) for run in runs]

    assert backfill("2024-01-01", conf={"n": -1}) == [("failed", 1)]
    assert backfill("2024-01-02") == [("failed", 1), ("success", 1)]
    assert backfill("2024-01-02", reprocess_behavior="failed") == [("success", 2), ("success", 1)]
    assert backfill("2024-01-02", reprocess_behavior="completed") == [("success", 3), ("success", 2)]


def test_a_backfill_is_complete_once_another_has_taken_its_last_runs(cluster, gates):
    source = """with DAG("overlapping", schedule="@daily", start_date=datetime(2024, 1, 1)): gate("a")"""
    cluster.add(gates.source(source), unpause=False)
    client = cluster.client
    first, runs = client.start_backfill("overlapping", "2024-01-01", "2024-01-02", max_active_runs=1)
    client.pause_backfill(first.id)
    gates.open()
    runs[0].wait(PATIENCE)

    client.wait(client.backfill("overlapping", "2024-01-02", "2024-01-03"), timeout=PATIENCE)

    assert [bool(each.completed_at) for each in client.backfills("overlapping")] == [True, True]


def test_a_backfill_past_the_limit_is_refused_with_its_count(cluster):
    cluster.add(ECHO.format("minutely").replace("@daily", "* * * * *"), unpause=False)
    with pytest.raises(ValueError, match="about 5,260,321 runs, over the limit of 100,000"):
        cluster.client.backfill("minutely", "2015-01-01", "2025-01-01")


def test_without_services_a_waiter_brings_its_own_which_serve_no_other_run(tmp_path):
    with Cluster(tmp_path, schedulers=0, workers=0) as idle:
        idle.add(ECHO.format("mine").replace("params={", "max_active_runs=1, params={"))
        idle.add(ECHO.format("due").replace("2999", "2020"))
        left_alone = idle.client.trigger("mine")
        with Client(settings=idle.settings) as client:
            assert client.trigger("mine", {"n": 4}).wait(PATIENCE).xcoms("echo") == {"return_value": 4}
        assert (states(left_alone), idle.client.runs("due"), idle.client.services()) == ({"echo": "queued"}, [], [])
