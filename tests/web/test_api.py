"""What the official client does not reach: bad requests, streams, Airflow 2's API, and work that needs a worker."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import psutil
import pytest

from backbeat import Client
from backbeat.ports import is_listening
from backbeat.rules.records import ConnectionRecord
from tests.support.markers import marked_runs, try_numbers
from tests.support.network import fetch, free_port
from tests.support.wait import PATIENCE, until

SOURCE = """
    import pathlib, time
    from airflow import DAG
    from airflow.decorators import task

    with DAG("{name}", schedule=None):
        @task
        def talk(params):
            for number in range(params.get("lines", 1)):
                print(f"line {{number}} ✓", flush=True)
            while "until" in params and not pathlib.Path(params["until"]).exists():
                time.sleep(0.01)
            print("the end")
            return 42

        talk() >> task(lambda: None, task_id="after")()
"""


@pytest.fixture
def dag_id(cluster, name):
    return cluster.add(SOURCE.format(name=name))[0]


def test_a_bad_request_names_its_field(api, dag_id):
    runs = f"/dags/{dag_id}/dagRuns"
    answers = {
        "limit": api.get(runs, params={"limit": -1}),
        "order_by": api.get(runs, params={"order_by": "colour"}),
        "colour": api.get(runs, params={"colour": "red"}),
        "dag_id": api.get("/dags/a%00b"),
        "logical_date": api.post(runs, json={"logical_date": "0001-01-01T00:00:00+05:00"}),
        "dag_run_id": api.post(runs, json={"dag_run_id": "a\0b"}),
        "note": api.post(runs, content=rb'{"note": "\ud800"}', headers={"Content-Type": "application/json"}),
        "conf": api.post(runs, json={"conf": []}),
        "extra": api.post("/assets/events", json={"asset_id": 1, "extra": {"a": json.loads("[" * 300 + "]" * 300)}}),
        "backfill_id": api.get(f"/backfills/{10**30}"),
    }

    assert {field: 400 <= each.status_code < 500 and field in each.text for field, each in answers.items()} == (
        dict.fromkeys(answers, True)
    )
    assert api.get(runs).json()["total_entries"] == 0


def test_a_trigger_may_give_its_own_data_interval(api, dag_id):
    interval = {"data_interval_start": "2024-01-01T00:00:00Z", "data_interval_end": "2024-01-03T00:00:00Z"}

    run = api.post(f"/dags/{dag_id}/dagRuns", json={"logical_date": "2024-01-05T00:00:00Z", **interval}).json()

    assert interval.items() <= run.items()


def test_conf_past_its_limits_is_refused(api, dag_id):
    def trigger(conf):
        headers = {"Content-Type": "application/json"}
        return api.post(f"/dags/{dag_id}/dagRuns", content=f'{{"conf": {{"a": {conf}}}}}', headers=headers)

    assert "nested more than" in trigger("[" * 100 + "]" * 100).text
    assert trigger("[" * 100_000 + "]" * 100_000).status_code == trigger("NaN").status_code == 400
    assert "over the limit" in trigger(json.dumps("x" * 2**20)).text


def test_a_log_is_followed_by_its_token_and_a_wait_ends_with_the_result(cluster, api, dag_id, tmp_path):
    run = cluster.client.trigger(dag_id, {"lines": 30_000, "until": str(tmp_path / "go")}, run_id="run")
    path = f"/dags/{dag_id}/dagRuns/run"
    until(lambda: "line 29999" in run.log("talk"))

    first = api.get(f"{path}/taskInstances/talk/logs/1").json()
    assert "talk" in api.get(f"{path}/taskInstances/after/dependencies").json()["dependencies"][0]["reason"]
    assert "running" in api.get(f"{path}/why").json()["reason"]
    assert api.get("/pools/default_pool").json()["running_slots"] >= 1
    (tmp_path / "go").touch()
    waited = api.get(f"{path}/wait", params={"interval": 0.02, "result": "talk"}).text.splitlines()
    rest = api.get(
        f"{path}/taskInstances/talk/logs/1",
        params={"token": first["continuation_token"]},
        headers={"Accept": "application/x-ndjson"},
    )

    assert json.loads(waited[-1]) == {"state": "success", "results": {"talk": 42}}
    lines = [*first["content"], *map(json.loads, rest.text.splitlines())]
    assert [line["event"] for line in lines] == run.log("talk").splitlines()


def test_a_clear_lists_and_runs_again_what_a_marker_reaches_in_another_dag(cluster, api, name):
    here, there = marked_runs(cluster, name)

    def clear(**options):
        body = {"dag_run_id": here.run_id, "task_ids": ["marker"], "only_failed": False, **options}
        touched = api.post(f"/dags/{name}/clearTaskInstances", json=body).json()["task_instances"]
        return sorted((task["dag_id"], task["dag_run_id"], task["task_id"]) for task in touched)

    reached = [(name, "here", "marker"), (there.dag_id, "there", "below"), (there.dag_id, "there", "target")]
    assert clear() == reached
    assert try_numbers(there) == {"above": 1, "target": 1, "below": 1}
    assert clear(dry_run=False, note="again") == reached
    assert try_numbers(there) == {"above": 1, "target": 2, "below": 2}
    assert api.get(f"/dags/{there.dag_id}/dagRuns/there/taskInstances/below").json()["note"] == "again"


def test_airflow_2s_api_pauses_triggers_and_polls_with_basic_auth(web, dag_id):
    with web.http(prefix="/api/v1", auth=("user", web.PASSWORD)) as v1:
        assert v1.patch(f"/dags/{dag_id}?update_mask=is_paused", json={"is_paused": False}).json()["is_active"]
        assert v1.get("/dags", params={"dag_id_pattern": dag_id}).json()["total_entries"] == 1
        body = {"dag_run_id": "run", "execution_date": "2024-01-05T00:00:00Z", "conf": {"lines": 2}}
        assert v1.post(f"/dags/{dag_id}/dagRuns", json=body).json()["logical_date"] == body["execution_date"]
        until(lambda: v1.get(f"/dags/{dag_id}/dagRuns/run").json()["state"] == "success")

        runs = v1.get(f"/dags/{dag_id}/dagRuns", params={"execution_date_gte": "2024-01-05T00:00:00Z"}).json()
        assert [run["external_trigger"] for run in runs["dag_runs"]] == [True]
        assert v1.get(f"/dags/{dag_id}/dagRuns/run/taskInstances?state=success").json()["total_entries"] == 2
        assert v1.get(f"/dags/{dag_id}/dagRuns/run/taskInstances/talk").json()["try_number"] == 1
        refusal = v1.post(f"/dags/{dag_id}/dagRuns", json=body).json()
        assert (refusal["status"], refusal["title"]) == (409, "Conflict")
        assert v1.get("/dags?limit=many").status_code == 400


def test_airflow_2s_api_reads_a_query_as_airflow_2_does(cluster, web, dag_id):
    cluster.client.trigger(dag_id, logical_date="2024-01-05").wait(timeout=PATIENCE)
    queries = ["state=failed,success", "limit=0", "execution_date_lte=2024-01-05T02:00:00+02:00"]

    with web.http(prefix=f"/api/v1/dags/{dag_id}", auth=("user", web.PASSWORD)) as v1:
        found = {query: len(v1.get(f"/dagRuns?{query}").json().get("dag_runs", ())) for query in queries}

    assert found == dict.fromkeys(queries, 1)


def test_health_is_also_where_airflow_2s_probes_look(web):
    with web.http(prefix="") as anyone:
        assert anyone.get("/health").json()["metadatabase"] == {"status": "healthy"}


@pytest.mark.parametrize(("reach", "days"), [("include_past", ["1", "2"]), ("include_future", ["2", "3"])])
def test_a_clear_by_dates_reaches_into_the_past_or_the_future(cluster, api, dag_id, reach, days):
    runs = [cluster.client.trigger(dag_id, logical_date=f"2024-01-0{day}", run_id=day) for day in "123"]
    cluster.client.wait(runs, timeout=PATIENCE)
    body = dict.fromkeys(("start_date", "end_date"), "2024-01-02T00:00:00Z") | {"only_failed": False, reach: True}

    touched = api.post(f"/dags/{dag_id}/clearTaskInstances", json=body).json()["task_instances"]

    assert sorted({task["dag_run_id"] for task in touched}) == days


def test_a_timetable_of_the_users_is_evaluated_by_a_worker(cluster, web, name):
    [dag_id] = cluster.add(
        f"""
        from datetime import datetime
        from airflow import DAG
        from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

        class EveryOtherDay(Timetable):
            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                day = last_automated_data_interval.end if last_automated_data_interval else restriction.earliest
                if day <= (restriction.latest or day):
                    return DagRunInfo.interval(day, day.add(days=2))

            def infer_manual_data_interval(self, run_after):
                return DataInterval(run_after.start_of("month"), run_after)

        dag = DAG("{name}", schedule=EveryOtherDay(), start_date=datetime(2024, 1, 1))
        """,
        unpause=False,
    )
    with Client(url=web.url, token=web.tokens["User"]) as client:
        assert client.trigger(dag_id, logical_date="2024-02-10").data_interval_start.date() == date(2024, 2, 1)
        planned = client.preview_backfill(dag_id, "2024-01-01", "2024-01-09")

    assert [each.info.interval.start.day for each in planned] == [1, 3, 5, 7, 9]
    assert psutil.Process(web.program.pid).children() == []


def test_a_connection_is_tested_by_a_worker_with_its_stored_password(cluster, api, name):
    cluster.client.set_connection(ConnectionRecord(name, "no_such_type", password="hush-hush"))

    result = api.post("/connections/test", json=api.get(f"/connections/{name}").json()).json()

    assert result["status"] is False
    assert "no_such_type" in result["message"]


def test_more_callers_at_once_than_connections_are_all_served(cluster, web, dag_id):
    with web.http(prefix=f"/api/v1/dags/{dag_id}", auth=("op", web.PASSWORD)) as v1, ThreadPoolExecutor(30) as threads:
        cluster.client.pause(dag_id)
        answers = list(threads.map(lambda _: v1.post("/dagRuns", json={}).status_code, range(60)))

        assert answers == [200] * 60
        assert v1.get("/dagRuns").json()["total_entries"] == 60


@pytest.mark.parametrize("order", ["-end_date", "-duration"])
def test_the_top_tasks_of_all_dags_are_those_that_a_full_sort_gives(cluster, api, dag_id, order):
    cluster.client.wait(cluster.client.trigger_many(dag_id, [{}] * 5), timeout=PATIENCE)

    def latest(path, **filters):
        parameters = {"order_by": order, "limit": 3, "offset": 1, "state": "success", **filters}
        return [
            task["id"]
            for task in api.get(f"{path}/dagRuns/~/taskInstances", params=parameters).json()["task_instances"]
        ]

    assert latest("/dags/~", dag_id_pattern=dag_id) == latest(f"/dags/{dag_id}") != []


def test_tasks_of_all_dags_are_found_by_pool_state_id_and_time(cluster, api, name):
    cluster.client.set_pool(f"{name} é", 1)
    run = cluster.run(f"""
        from backbeat import DAG, task

        with DAG("{name}", schedule=None):
            task(lambda: 1 / 0, task_id="fails", pool="{name} é")() >> task(lambda: None, task_id="never")()
    """)

    def found(**filters):
        listed = api.get("/dags/~/dagRuns/~/taskInstances", params={"dag_id_pattern": name, **filters}).json()
        return [task["task_id"] for task in listed["task_instances"]]

    assert found(pool=f"{name} é") == found(state=["failed", "running"]) == ["fails"]
    assert found(pool="default_pool") == found(state="upstream_failed") == ["never"]
    assert found(start_date_gte=run.record.start_date.isoformat()) == ["fails", "never"]
    assert found(task_display_name_pattern="A_L|(") == found(task_display_name_prefix_pattern="fa") == ["fails"]
    assert found(duration_gt=0) == ["fails"]
    assert found(state="running") == found(end_date_gt=run.record.end_date.isoformat()) == []


def test_the_server_starts_and_answers_while_the_database_is_away(cluster):
    port = free_port()
    away = {
        "BACKBEAT_DATABASE_URL": f"postgresql://nobody:hush@127.0.0.1:{free_port()}/none",
        "BACKBEAT_BROKER_URL": cluster.servers.broker_url,
    }
    with cluster.start_cli("webserver", "--port", port, env=away) as server:
        until(lambda: is_listening(port) or not server.alive, PATIENCE)
        answers = [fetch(port, "/api/v1/dags", login="a:b") for _ in range(2)]

        assert [answer.status for answer in answers] == [503, 503]
        assert json.loads(fetch(port, "/api/v2/monitor/health").text)["metadatabase"] == {"status": "unhealthy"}
        assert server.log.count("does not answer") == 1
        assert "hush" not in server.log + answers[0].text
