"""TLS, keys, and where secrets must not show."""

import contextlib
import json
import re
import shutil
import subprocess

import psutil
import pytest
import yaml

import backbeat
from backbeat.engine.broker import Broker
from backbeat.errors import BackbeatError
from backbeat.ports import is_listening
from backbeat.rules import xcom
from backbeat.rules.records import ConnectionRecord
from backbeat.settings import Settings
from tests.chaos.stage import Stage
from tests.support import programs
from tests.support.gates import states
from tests.support.network import fetch, free_port
from tests.support.wait import PATIENCE, until

DIAMOND = """
with DAG("diamond", schedule=None):
    gate("a") >> gate("b") >> [gate("c"), gate("d")] >> gate("e")
"""


def make_certificate(stem):
    options = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-newkey", "rsa:2048", "-nodes"]
    files = ["-keyout", f"{stem}.key", "-out", f"{stem}.crt"]
    subprocess.run(["openssl", "req", "-x509", *options, *files], check=True, capture_output=True)
    return f"{stem}.crt"


def require_tls(stage):
    """Have both servers listen with TLS. Returns their certificate and Redis's new port."""
    data, port = stage.home / "servers" / "postgres", free_port()
    certificate = make_certificate(data / "server")
    shutil.chown(data / "server.key", data.owner())
    (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
    (data / "postgresql.auto.conf").write_text("ssl = on\n")
    stage.postgres.stop()
    stage.postgres.start()
    options = ("tls-cert-file", certificate, "tls-key-file", str(data / "server.key"), "tls-auth-clients", "no")
    stage.broker.config_set(*options)
    stage.broker.config_set("tls-port", port)
    return certificate, port


@pytest.mark.full
def test_both_stores_are_reached_over_tls_and_their_certificates_are_checked(tmp_path, gates):
    with Stage(tmp_path / "home", schedulers=0, workers=0) as stage:
        certificate, port = require_tls(stage)
        rediss = stage.redis.url.replace("redis:", "rediss:").replace(f":{stage.redis.port}/", f":{port}/")

        def trusting(trusted):
            return {
                "BACKBEAT_DATABASE_URL": f"{stage.postgres.url}?sslmode=verify-full&sslrootcert={trusted}",
                "BACKBEAT_BROKER_URL": f"{rediss}?ssl_ca_certs={trusted}",
            }

        stage.env |= trusting(certificate)
        stage.start_scheduler()
        stage.start_worker()
        stage.add(gates.source(DIAMOND))
        gates.open()
        assert stage.client.trigger("diamond").wait(PATIENCE).state == "success"
        assert stage.broker.keys("celery-taskset-meta-*.c")

        flower = stage.start_cli("flower", "--port", flower_port := free_port())
        flower.wait_for("Flower is at")
        stage.broker.lpush("unserved", "message")
        assert "unserved" in fetch(flower_port, "/broker").text

        stranger = trusting(make_certificate(tmp_path / "stranger"))
        assert (
            "certificate verify failed"
            in programs.backbeat("dags", "list", env=stage.env | stranger, check=False).stderr
        )
        for url in (stranger["BACKBEAT_BROKER_URL"], rediss):
            with contextlib.closing(Broker(url)) as broker, pytest.raises(BackbeatError, match="verify failed"):
                broker.publish_callback(1, "unserved")


@pytest.mark.full
def test_after_a_rotation_the_new_key_alone_opens_everything_and_the_old_one_nothing(tmp_path, gates):
    with Stage(tmp_path / "home", env={"BACKBEAT_SECRET_KEY": "old"}) as stage:
        stage.client.set_variable("colour", "green")
        stage.client.set_connection(ConnectionRecord(conn_id="shop", conn_type="generic", password="sesame"))
        stage.add(
            gates.source("""
            from airflow.hooks.base import BaseHook
            from airflow.models import Variable
            from airflow.sensors.filesystem import FileSensor

            with DAG("rotated", schedule=None):
                wait = FileSensor(task_id="wait", filepath=str(GATES / "all"), deferrable=True, poke_interval=0.1)
                wait >> task(lambda: note(Variable.get("colour") + BaseHook.get_connection("shop").password),
                             task_id="read")()
            """)
        )
        run = stage.client.trigger("rotated")
        until(lambda: states(run)["wait"] == "deferred")
        stage.workers[0].stop()
        stage.query("UPDATE task_instance SET lease_until = now()")
        assert "only one key" in stage.cli("rotate-fernet-key", check=False).stderr

        programs.backbeat("rotate-fernet-key", env=stage.env | {"BACKBEAT_SECRET_KEY": "new,old"})
        assert "secret key is not the one" in stage.cli("dags", "list", check=False).stderr
        stage.start_worker(env={"BACKBEAT_SECRET_KEY": "new"})
        gates.open()
        assert run.wait(PATIENCE).state == "success"
        assert gates.ledger == ["greensesame"]


@pytest.mark.full
def test_no_secret_conf_or_xcom_reaches_redis_a_service_log_or_a_command_line(stage, gates):
    stage.client.set_variable("api_token", "variable-canary")
    stage.add(
        gates.source("""
        from airflow.models import Variable

        @task(on_failure_callback=lambda context: 1 / 0)
        def leaky(value, dag_run=None):
            hold("leaky")
            raise ValueError(value, dag_run.conf, Variable.get("api_token"))

        with DAG("leaky", schedule=None, on_failure_callback=lambda context: note("called back")):
            first = task(lambda: "xcom-canary", task_id="first")()
            [leaky(first), first >> gate("other")] >> gate("join", trigger_rule="all_done") >> leaky(first)
        """)
    )
    with stage.broker.monitor() as monitor:
        worker = stage.start_worker()
        run = stage.client.trigger("leaky", {"note": "conf-canary"})
        gates.wait_for("leaky")
        ours = [*(psutil.Process(each.pid) for each in stage.programs), *stage.descendants()]
        shown = []
        for process in (*ours, *stage.postgres.processes, *stage.redis.processes):
            with contextlib.suppress(psutil.NoSuchProcess):
                shown += process.cmdline()
        gates.open()
        assert run.wait(PATIENCE).state == "failed"
        until(lambda: "called back" in gates.ledger)
        worker.stop()
        stage.broker.echo("the end")
        shown += iter(lambda: monitor.next_command()["command"], "ECHO the end")

    shown = "\n".join([*shown, *(program.log for program in stage.programs)])
    assert "LPUSH default" in shown and "celeryev" in shown
    password = (stage.home / "servers" / "password").read_text().rstrip("=")
    assert [secret for secret in ("canary", password, stage.servers.secret_key) if secret in shown] == []


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("DATABASE_URL", "postgresql://me:canary@127.0.0.1:{port}/work"),
        ("DATABASE_URL", "postgresql://me@127.0.0.1:{port}/work?password=canary"),
        ("DATABASE_URL", "postgresql://me:un@canary@127.0.0.1:{port}/work"),
        ("DATABASE_URL", "postgres:me:canary"),
        ("BROKER_URL", "redis://:canary@127.0.0.1:{port}/0"),
        ("BROKER_URL", "redis://127.0.0.1:{port}/0?password=canary"),
        ("BROKER_URL", "redis://:canary/un@127.0.0.1:{port}/0"),
        ("BROKER_URL", "redis://:canary#un@127.0.0.1:{port}/0"),
        ("BROKER_URL", "amqp://me:canary@127.0.0.1:{port}"),
    ],
)
def test_an_error_about_a_url_does_not_show_its_password(cluster, variable, url):
    settings = Settings.load(cluster.env | {f"BACKBEAT_{variable}": url.format(port=free_port())})
    with pytest.raises(BackbeatError) as caught, backbeat.Client(settings=settings) as client:
        client.installation.engine.broker.ping()
    assert "canary" not in str(caught.value)


@pytest.mark.full
def test_with_default_settings_nothing_listens_beyond_loopback(cluster):
    ports = {"webserver": free_port(), "flower": free_port()}
    with contextlib.ExitStack() as stack:
        pages = [stack.enter_context(cluster.start_cli(name, "--port", port)) for name, port in ports.items()]
        until(lambda: all(map(is_listening, ports.values())))
        pids = [program.pid for program in (*pages, cluster.schedulers[0], cluster.workers[0])]
        pids += [int(file.read_text()) for file in (cluster.home / "servers").glob("*.pid")]
        sockets = [each for pid in pids for each in psutil.Process(pid).net_connections()]
    addresses = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    assert [address.ip for address in addresses] == ["127.0.0.1"] * 4


def test_no_container_runs_as_root():
    [image_user] = re.findall(r"^USER (\S+)", (programs.ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    services = yaml.safe_load((programs.ROOT / "compose.yml").read_text())["services"].values()
    users = {each.get("user", image_user if "build" in each else "root") for each in services}
    assert users == {"backbeat", "postgres", "redis"}


def test_reading_an_xcom_imports_no_class_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "named_in_an_xcom.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    # Airflow's two ways to name a class.
    for value in ({"__classname__": "named_in_an_xcom.Trap", "__data__": {}}, {"__type": "named_in_an_xcom.Trap"}):
        assert xcom.decode(xcom.encode(value)) == value == xcom.decode(json.dumps(value))


def test_conf_stays_text_in_the_example_that_hands_it_to_a_shell(cluster, tmp_path):
    name = f"""$(touch {tmp_path}/ran); "' `touch {tmp_path}/ran`"""
    run = cluster.run((programs.ROOT / "examples/dags/example_greeting.py").read_text(), conf={"name": name})
    assert run.xcoms("greet")["return_value"] == f"Hello, {name}!"
    assert not (tmp_path / "ran").exists()
