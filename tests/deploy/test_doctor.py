"""`backbeat doctor`."""

import json

import pytest
import redis

from backbeat.store.migrate import VERSION_TABLE, migrate
from tests.production.pgbouncer import pgbouncer
from tests.support.cluster import Cluster
from tests.support.command_line import CommandLine
from tests.support.databases import new_database, query
from tests.support.network import free_port
from tests.support.wait import until

ON_GPU = """
from backbeat import DAG, task

with DAG("on_gpu", schedule=None):
    task(lambda: None, task_id="train", queue="gpu")()
"""


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("patient"), schedulers=0, workers=0) as cluster:
        yield cluster


def doctor(cluster, *options, **settings):
    """Its exit status, and its findings by check."""
    env = {f"BACKBEAT_{name.upper()}": str(value) for name, value in settings.items()}
    result = CommandLine(cluster.env)("doctor -o json", *options, env=env, check=False)
    findings = {row.pop("check"): row for row in json.loads(result.stdout)}
    assert all(bool(each["remedy"]) == (each["status"] != "ok") for each in findings.values())
    return result.returncode, findings


def with_status(status, findings):
    return {check for check, finding in findings.items() if finding["status"] == status}


def test_it_follows_an_installation_from_empty_through_broken_to_healthy(tmp_path):
    with Cluster(tmp_path, schedulers=0, workers=0) as cluster:
        status, findings = doctor(cluster)
        assert (status, with_status("warning", findings)) == (0, {"DAG files", "schedulers", "queue default"})
        assert doctor(cluster, "--strict")[0] == 1

        cluster.add(ON_GPU)
        cluster.write("import backbeat.dag(", "broken.py")
        cluster.start_scheduler()
        cluster.client.trigger("on_gpu")
        until(lambda: any(queue.queued for queue in cluster.client.overview.health().queues))
        cluster.client.sync()
        status, findings = doctor(cluster)
        assert (status, with_status("problem", findings)) == (1, {"DAG files", "queue gpu"})
        assert "broken.py" in findings["DAG files"]["detail"]
        assert "Start `backbeat worker --queues gpu`." in CommandLine(cluster.env)("doctor", check=False).stdout

        (cluster.dags_folder / "broken.py").unlink()
        cluster.start_worker(queues="gpu")
        until(lambda: len(cluster.client.services()) == 2 and not cluster.client.import_errors())
        status, findings = doctor(cluster, "--strict")
        assert (status, with_status("ok", findings)) == (0, findings.keys())


def test_servers_that_do_not_answer_are_both_named_without_their_passwords(idle):
    address = f"me:hunter2@127.0.0.1:{free_port()}"
    status, findings = doctor(idle, database_url=f"postgresql://{address}/x", broker_url=f"redis://{address}/0")
    assert (status, with_status("problem", findings)) == (1, {"database", "broker"})
    assert "hunter2" not in str(findings)


@pytest.mark.parametrize("setting", ["database_url", "broker_url"])
def test_a_url_that_is_none_is_a_finding_too(idle, setting):
    status, findings = doctor(idle, **{setting: "localhost"})
    assert status == 1
    assert f"BACKBEAT_{setting.upper()} must look like" in findings["installation"]["detail"]


def test_external_servers_need_tables_the_key_services_and_no_newer_schema(idle):
    url = new_database(idle.servers.database_url)
    external = {"database_url": url, "broker_url": idle.servers.broker_url}
    assert "db migrate" in doctor(idle, **external)[1]["schema"]["remedy"]

    migrate(url)
    assert with_status("problem", doctor(idle, **external)[1]) == {"schedulers", "queue default"}
    assert with_status("problem", doctor(idle, **external, secret_key="another")[1]) == {"secret key"}

    query(url, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    assert "Upgrade Backbeat" in doctor(idle, **external)[1]["schema"]["remedy"]


@pytest.mark.parametrize(
    ("change", "check", "status"),
    [
        ("CONNECTION LIMIT 5", "connections", "warning"),
        ("SET synchronous_commit = off", "database", "warning"),
        ("SET default_transaction_read_only = on", "database", "problem"),
    ],
)
def test_it_notices_how_postgres_is_set_up(idle, change, check, status):
    url = new_database(idle.servers.database_url)
    query(idle.servers.database_url, f"ALTER DATABASE {url.rpartition('/')[2]} {change}")
    assert doctor(idle, database_url=url)[1][check]["status"] == status


def test_it_warns_of_a_redis_that_evicts_and_of_a_missing_dag_folder(idle, tmp_path):
    with redis.from_url(idle.servers.broker_url) as broker:
        broker.config_set("maxmemory-policy", "allkeys-lru")
        findings = doctor(idle, dags_folder=tmp_path / "gone")[1]
        broker.config_set("maxmemory-policy", "noeviction")
    assert "allkeys-lru" in findings["broker"]["detail"]
    assert findings["DAG folder"]["status"] == "warning"


def test_a_redis_that_hides_its_settings_is_not_taken_to_be_down(idle):
    with redis.from_url(idle.servers.broker_url) as broker:
        broker.execute_command("ACL", "SETUSER", "limited", "on", ">secret", "~*", "+@all", "-info")
    url = f"redis://limited:secret@{idle.servers.broker_url.partition('@')[2]}"
    assert doctor(idle, broker_url=url)[1]["broker"]["status"] == "warning"


@pytest.mark.full
def test_behind_a_pooler_it_asks_for_a_direct_url(idle, tmp_path):
    with pgbouncer(direct := idle.servers.database_url, tmp_path) as pooled:
        assert doctor(idle, database_url=pooled)[1]["pooler"]["status"] == "warning"
        assert doctor(idle, database_url=pooled, direct_database_url=direct)[1]["pooler"]["status"] == "ok"
