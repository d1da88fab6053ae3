"""/metrics, and the example alerts."""

import json
import re
import signal
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa
import yaml
from prometheus_client.parser import text_string_to_metric_families

from backbeat.embedded.download import downloaded
from backbeat.ports import is_listening
from backbeat.store import gauges
from tests.support.cluster import Cluster
from tests.support.gates import Gates
from tests.support.network import fetch, free_port
from tests.support.programs import ROOT, Program
from tests.support.wait import PATIENCE, until
from tests.support.web import Web

ALERTS = ROOT / "deploy/alerts.yml"

OUTCOMES = """
from datetime import datetime, timedelta
from airflow.exceptions import AirflowSkipException
from backbeat import DAG, task

@task
def skips():
    raise AirflowSkipException

with DAG("outcomes", schedule="@once", start_date=datetime(2024, 1, 1)):
    task(lambda: __import__("time").sleep(0.1), task_id="succeeds")()
    task(lambda: 1 / 0, task_id="fails", retries=2, retry_delay=timedelta(0))()
    skips()
"""

HISTORY = """
    WITH old AS (
        INSERT INTO run (dag_id, run_id, run_type, state, run_after, end_date)
        SELECT 'long_lived', n, 'manual', 'failed', '2020-01-01', '2020-01-01' FROM generate_series(1, 20000) AS n
        RETURNING id
    )
    INSERT INTO task_instance SELECT (jsonb_populate_record(task, jsonb_build_object('run_pk', old.id))).*
    FROM old, task_instance AS task WHERE dag_id = 'long_lived' AND task_id = 'succeeds'
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("metrics")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def web(cluster):
    return Web(cluster)


@pytest.fixture(scope="module")
def scrape(web):
    """Gives each sample under a name such as "queue_length default"."""

    def read():
        families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([each.name.removeprefix("backbeat_"), *each.labels.values()]): each.value for each in samples}

    with web.http("Viewer") as http:
        yield read


def counters(samples):
    return {name: value for name, value in samples.items() if re.match(r"task_(tries|duration)|queue_wait", name)}


def test_they_need_a_token_and_are_all_documented(web):
    assert fetch(web.port, "/metrics").status == 401
    with web.http("Viewer") as http:
        assert http.get("/metrics", headers={"Authorization": "Bearer guess"}).status_code == 401
        served = set(re.findall(r"# TYPE (\w+)", http.get("/metrics").text))
    assert served == set(re.findall(r"^\| `(backbeat_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE))
    assert set(re.findall(r"backbeat_\w+", ALERTS.read_text())) <= served


def test_tries_are_counted_once_and_removing_history_lowers_no_counter(cluster, scrape):
    cluster.add(OUTCOMES, unpause=False)
    assert scrape()["task_tries_total outcomes failed"] == 0
    cluster.client.unpause("outcomes")
    until(lambda: cluster.client.runs("outcomes"))
    cluster.client.wait(cluster.client.trigger_many("outcomes", [{}] * 2), timeout=PATIENCE)
    until(lambda: scrape()["task_duration_seconds_count default"] == 15 and scrape()["schedule_delay_seconds_count"])

    before = scrape()
    states = ("success", "skipped", "up_for_retry", "failed")
    assert [before[f"task_tries_total outcomes {state}"] for state in states] == [3, 3, 6, 3]
    assert before["task_duration_seconds_sum default"] > 0.3
    assert before["task_duration_seconds_bucket 0.1 default"] <= 12
    assert before["queue_wait_seconds_bucket +Inf default"] == 15
    assert before["schedule_delay_seconds_count"] == 1
    assert before["parse_duration_seconds_count"] >= 1
    assert before["recently_failed_runs outcomes"] == 3
    assert (before["services scheduler"], before["services worker"], before["broker_up"]) == (1, 1, 1)

    assert cluster.client.retention.clean("9000-01-01")["run"] == 1
    assert counters(scrape()) == counters(before)


def test_gauges_show_what_waits_and_why(cluster, scrape, tmp_path):
    gates, queue = Gates(tmp_path / "gates"), 'no "one"\\ here'
    cluster.client.set_pool("narrow", 1)
    cluster.add(
        gates.source(f"""
        with DAG("waiting", schedule=None, max_active_runs=1):
            gate("a", pool="narrow"), gate("b", pool="narrow"), gate("c", queue={queue!r})
        """)
    )
    runs = cluster.client.trigger_many("waiting", [{}] * 2)
    until(lambda: gates.started)

    now = scrape()
    assert (now[f"queue_length {queue}"], now[f"queue_slots {queue}"]) == (1, 0)
    assert now[f"queue_age_seconds {queue}"] > 0
    assert (now["queue_running default"], now["queue_slots default"], now["queue_age_seconds default"]) == (1, 4, 0)
    assert (now["pool_slots narrow"], now["pool_occupied_slots narrow"], now["tasks scheduled"]) == (1, 1, 1)
    assert (now["runs running"], now["runs queued"]) == (1, 1)
    for run in reversed(runs):
        cluster.client.mark_run("waiting", run.run_id, "failed")


@pytest.mark.full
def test_counts_outlive_a_worker_and_include_the_try_that_died_with_it(tmp_path):
    def tries():
        return {total.part: total.count for total in cluster.client.metrics.read().totals if total.metric == "tries"}

    gates = Gates(tmp_path / "gates")
    with Cluster(tmp_path / "home", workers=2, concurrency=1, env={"BACKBEAT_LEASE_SECONDS": 8}) as cluster:
        cluster.add(gates.source("with DAG('mortal', schedule=None): gate('a'), gate('b')"))
        cluster.client.trigger("mortal")
        gates.wait_for("a", "b")
        killed, drained = cluster.workers
        killed.kill()
        drained.send(signal.SIGTERM)
        gates.open()
        assert drained.wait() == 0
        assert tries()["success"] == 1
        until(lambda: tries() == {"success": 1, "failed": 1})


@pytest.mark.full
def test_a_scrape_reads_no_history(cluster):
    cluster.run(OUTCOMES.replace("outcomes", "long_lived").replace('"@once"', "None"))
    with cluster.client.installation.engine.database.engine.connect() as connection:

        def pages_read():
            connection.execute(sa.text("VACUUM ANALYZE"))
            explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "
            plans = [connection.scalar(sa.text(explain + each.sql))[0]["Plan"] for each in (gauges.ALL, gauges.OF_DAGS)]
            return sum(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"] for plan in plans)

        before = pages_read()
        connection.execute(sa.text(HISTORY))
        assert pages_read() < before + 20


@pytest.mark.full
def test_prometheus_scrapes_them_and_its_alerts_notice_trouble(tmp_path):
    program, port = downloaded("prometheus", major=2) / "prometheus", free_port()

    def raised():
        found = json.loads(fetch(port, "/api/v1/alerts").text)["data"]["alerts"]
        return {alert["labels"]["alertname"].removeprefix("Backbeat") for alert in found}

    def has_scraped():
        reply = fetch(port, f"/api/v1/query?{urlencode({'query': 'backbeat_services'})}")
        return reply.status == 200 and json.loads(reply.text)["data"]["result"]

    with Cluster(tmp_path / "home") as cluster:
        web = Web(cluster)
        job = {
            "job_name": "backbeat",
            "authorization": {"credentials": web.tokens["Viewer"]},
            "static_configs": [{"targets": [f"127.0.0.1:{web.port}"]}],
        }
        every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config = tmp_path / "prometheus.yml"
        config.write_text(yaml.dump({"global": every, "rule_files": [str(ALERTS)], "scrape_configs": [job]}))
        command = [program, f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
        with Program(command, {}, tmp_path / "prometheus.log", cwd=tmp_path):
            until(lambda: is_listening(port) and has_scraped(), interval=0.2)
            assert raised() - {"Unreachable"} == set()

            cluster.run(OUTCOMES)
            cluster.write("from backbeat import DAG\n1 / 0")
            until(cluster.client.import_errors)
            cluster.workers[0].stop()
            cluster.client.set_pool("default_pool", 1)
            cluster.client.trigger("outcomes")
            trouble = {"RunFailed", "ImportErrors", "ServiceMissing", "QueueUnserved", "PoolFull"}
            until(lambda: raised() == trouble, interval=0.2)
            web.program.stop()
            until(lambda: raised() == {"Unreachable"}, interval=0.2)
