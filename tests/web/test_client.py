"""One suite for both kinds of client: with the database's URL, and through the web server."""

import itertools
from datetime import UTC, date, datetime

import pendulum
import pytest

from backbeat import Client
from backbeat.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from backbeat.rules.access import ForbiddenError, LoginError
from backbeat.rules.records import ConnectionRecord, RunQuery
from backbeat.store.audit import AuditQuery
from tests.support.network import free_port
from tests.support.wait import PATIENCE

SOURCE = """
    from datetime import datetime
    from backbeat import DAG, Param, task

    params = {{"n": Param(1, type="integer")}}
    with DAG("{dag_id}", schedule={schedule!r}, start_date=datetime(2020, 1, 1), params=params):
        @task
        def count(params):
            print("counting ✓")
            return {{"n": params["n"], "when": datetime(2024, 1, 5)}}

        @task
        def double(x):
            return 2 * x

        count() >> double.expand(x=[1, 2])
"""


@pytest.fixture(scope="module", params=["direct", "remote"])
def client(request, cluster, web):
    if request.param == "direct":
        yield cluster.client
    else:
        with Client(url=web.url, token=web.tokens["Admin"]) as remote:
            yield remote


@pytest.fixture
def dag_id(cluster, name):
    return cluster.add(SOURCE.format(dag_id=name, schedule=None))[0]


@pytest.fixture
def daily(cluster, name):
    return cluster.add(SOURCE.format(dag_id=name, schedule="@daily"), unpause=False)[0]


def test_a_run_can_be_awaited_and_read(client, dag_id):
    run = client.trigger(
        dag_id, {"n": 5}, run_id="a/b %2F", logical_date=pendulum.datetime(2024, 1, 5, tz="Asia/Tokyo")
    )

    assert run.wait(PATIENCE).state == "success"
    assert (run.run_id, run.conf, run.created) == ("a/b %2F", {"n": 5}, True)
    assert run.logical_date == datetime(2024, 1, 4, 15, tzinfo=UTC)
    assert [(task.task_id, task.map_index, task.state) for task in run.tasks()] == [
        ("count", -1, "success"),
        ("double", 0, "success"),
        ("double", 1, "success"),
    ]
    assert run.xcoms("count") == {"return_value": {"n": 5, "when": datetime(2024, 1, 5)}}
    assert run.xcoms("double", 1) == {"return_value": 4}
    assert "counting ✓" in run.log("count")
    assert run.read_log("count", start=-5)[0] == run.log("count").encode()[-5:]
    assert "has ended" in run.why()
    assert not client.trigger(dag_id, run_id="a/b %2F").created


def test_many_runs_are_made_and_awaited_together(client, dag_id):
    runs, ended = client.trigger_many(dag_id, ({"n": n} for n in range(3))), []

    client.wait(runs, timeout=PATIENCE, on_end=ended.append)

    assert sorted(run.xcoms("count")["return_value"]["n"] for run in ended) == [0, 1, 2]
    assert [run.run_id for run in client.runs(dag_id)] == [run.run_id for run in runs]
    assert len(client.find_runs(RunQuery(dag_ids=(dag_id,), limit=2))) == 2


def test_runs_that_end_between_two_looks_are_told_in_the_order_of_their_ends(client, daily):
    runs, ended = client.backfill(daily, "2024-01-01", "2024-01-02", max_active_runs=1, run_backwards=True), []
    client.wait(runs, timeout=PATIENCE)

    client.wait(runs, timeout=PATIENCE, on_end=ended.append)

    assert [run.logical_date.day for run in ended] == [2, 1]


def test_refusals_are_the_same_errors(client, dag_id):
    with pytest.raises(NotFoundError, match=f"Did you mean '{dag_id}'"):
        client.trigger(dag_id + "x")
    with pytest.raises(ValueError, match="Param 'n'"):
        client.trigger(dag_id, {"n": "five"})
    with pytest.raises(InvalidInputError, match="JSON"):
        client.trigger(dag_id, {"when": datetime.now()})
    with pytest.raises(InvalidInputError, match="not a date"):
        client.trigger(dag_id, logical_date="soon")
    with pytest.raises(NotFoundError, match="no task 'cont'"):
        client.trigger(dag_id).log("cont")
    assert len(client.runs(dag_id)) == 1


def test_a_paused_dag_says_so_at_the_trigger_and_at_the_wait(client, dag_id, caplog):
    client.pause(dag_id)
    run = client.trigger(dag_id)

    assert "unpause" in caplog.text
    assert {dag.dag_id: dag.is_paused for dag in client.dags()}[dag_id]
    with pytest.raises(ConflictError, match="unpause"):
        run.wait(PATIENCE)
    client.unpause(dag_id)
    assert run.wait(PATIENCE).state == "success"


def test_waiting_times_out_with_the_reason(client, dag_id):
    with pytest.raises(TimeoutError, match="2090"):
        client.trigger(dag_id, logical_date=date(2090, 1, 1)).wait(0.05)


def test_tasks_are_cleared_and_marked(client, dag_id):
    run = client.trigger(dag_id).wait(PATIENCE)

    assert len(client.clear(dag_id, run_id=run.run_id, task_ids=["count"], downstream=True, dry_run=True)) == 3
    client.clear(dag_id, start_date=date(2020, 1, 1), task_ids=["double"], map_indexes=[1])
    assert [each.try_number for each in run.wait(PATIENCE).tries("double", 1)] == [1, 2]
    client.mark(dag_id, "failed", run_id=run.run_id, pattern="^cou")
    assert run.wait(PATIENCE).task("count").state == "failed"
    client.delete_run(dag_id, run.run_id)
    assert client.runs(dag_id) == []


def test_a_backfill_is_previewed_and_run(client, daily):
    assert [each.action for each in client.preview_backfill(daily, "2024-01-01", date(2024, 1, 2))] == ["create"] * 2

    runs = client.backfill(daily, "2024-01-01", date(2024, 1, 2), max_active_runs=1, conf={"n": 7})
    client.wait(runs, timeout=PATIENCE)

    assert [(run.logical_date.day, run.state, run.conf) for run in runs] == [(d, "success", {"n": 7}) for d in (1, 2)]
    assert client.backfills(daily)[0].max_active_runs == 1


def test_a_dag_is_described(client, cluster, daily):
    assert client.dag(daily).spec == cluster.client.dag(daily).spec
    assert client.graph(daily).children["count"][0].task_id == "double"
    coming = [info.run_after for info in itertools.islice(client.coming_runs(daily), 40)]
    assert {(later - earlier).days for earlier, later in itertools.pairwise(coming)} == {1}
    assert {service.kind for service in client.services()} == {"scheduler", "worker"}


def test_pools_variables_and_connections_are_managed(client, name):
    client.set_pool(name, 3, "three")
    client.set_variable(name, "value")
    client.set_connection(ConnectionRecord(name, "http", host="example.test"))

    assert {pool.name: pool.open_slots for pool in client.pools()}[name] == 3
    assert client.vault.variable(name).value == "value"
    assert client.vault.connection(name).host == "example.test"
    client.delete_pool(name)
    assert client.vault.delete_variable(name) and client.vault.delete_connection(name)
    assert client.vault.variable(name) is None


def test_changes_are_audited_without_their_secrets(client, dag_id):
    run = client.trigger(dag_id, {"word": "hush-hush"}).wait(PATIENCE)
    client.clear(dag_id, run_id=run.run_id, dry_run=True)
    client.mark_run(dag_id, run.run_id, "failed")
    client.set_variable(dag_id, "hush-hush")

    entries = client.audit_log(AuditQuery(run_id=run.run_id)).items
    assert [(entry.event, entry.details) for entry in entries] == [("mark_run", {"state": "failed"}), ("trigger", {})]
    assert {(entry.username, entry.via) for entry in entries} == {(client.actor.username, client.actor.via)}
    assert "hush-hush" not in repr(client.audit_log(AuditQuery()))


def test_a_remote_client_has_its_users_role(web, dag_id):
    with Client(url=web.url, token=web.tokens["Viewer"]) as viewer:
        assert viewer.runs(dag_id) == []
        with pytest.raises(ForbiddenError, match="needs the role User"):
            viewer.trigger(dag_id)
        with pytest.raises(InvalidInputError, match="needs the database"):
            viewer.test_task(dag_id, "count")


def test_a_remote_client_names_a_wrong_token_or_address(web):
    with Client(url=web.url, token="wrong") as stranger, pytest.raises(LoginError):
        stranger.dags()
    with Client(url=f"http://127.0.0.1:{free_port()}", token="x") as lost, pytest.raises(UnavailableError):
        lost.dags()
    with pytest.raises(InvalidInputError, match="both a url and a token"):
        Client(url=web.url)
