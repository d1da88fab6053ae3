"""The examples in examples/integrations, and other providers, against servers on loopback."""

import base64
import contextlib
import json
import sqlite3
import urllib.request

import psycopg2
import pytest

from backbeat.rules import connections
from tests.providers.examples import DATE, start_example, succeeded
from tests.providers.servers import SSH_SERVER, listening, web_server, webhdfs_over
from tests.support.wait import until
from tests.surroundings.conftest import mailbox  # noqa: F401 (a fixture)
from tests.surroundings.outcomes import result

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]


def connect(team, conn_id, uri):
    team.client.set_connection(connections.from_uri(conn_id, uri))


def install_program(team, name, script):
    path = team.home / "bin" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def warehouse(team):
    """A database of its own on the cluster's Postgres. It runs a query and returns the rows."""
    server = team.servers.database_url.rpartition("/")[0]
    with contextlib.closing(psycopg2.connect(team.servers.database_url)) as admin:
        admin.autocommit = True
        admin.cursor().execute("CREATE DATABASE warehouse")
    connect(team, "warehouse", f"{server}/warehouse")

    def query(sql):
        with contextlib.closing(psycopg2.connect(f"{server}/warehouse")) as database, database.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    return query


def test_templated_sql_reaches_postgres_through_a_connection(team, warehouse):
    run = succeeded(start_example(team, "postgres_heartbeat"))
    assert warehouse("SELECT run_at FROM heartbeat") == [(DATE,)]
    assert result(run, "count") == 1


def test_old_and_new_sql_spellings_work_on_postgres(team, warehouse):
    run = team.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.hooks.postgres_hook import PostgresHook
        from airflow.operators.sql import BranchSQLOperator, SQLValueCheckOperator
        from airflow.operators.empty import EmptyOperator
        from airflow.providers.postgres.operators.postgres import PostgresOperator

        with DAG("old_sql", schedule=None, default_args={"postgres_conn_id": "warehouse", "conn_id": "warehouse"}):
            make = PostgresOperator(task_id="make", sql="CREATE TABLE sizes (n int); INSERT INTO sizes VALUES (1)")
            add = PostgresOperator.partial(task_id="add", sql="INSERT INTO sizes VALUES (%s)").expand(
                parameters=[[2], [3]]
            )
            setting = PostgresOperator(
                task_id="setting", sql="SHOW statement_timeout", runtime_parameters={"statement_timeout": "7s"}
            )

            @task
            def by_hook():
                PostgresHook(postgres_conn_id="warehouse", schema="warehouse").insert_rows("sizes", [(4,)])

            @task.sql
            def largest():
                return "SELECT max(n) FROM sizes"

            check = SQLValueCheckOperator(task_id="check", sql="SELECT sum(n) FROM sizes", pass_value=10)
            branch = BranchSQLOperator(
                task_id="branch", sql="SELECT false", follow_task_ids_if_true=["yes"], follow_task_ids_if_false=["no"]
            )
            make >> add >> by_hook() >> [check, largest()] >> branch
            branch >> [EmptyOperator(task_id="yes"), EmptyOperator(task_id="no")]
    """)
    succeeded(run)
    assert warehouse("SELECT n FROM sizes ORDER BY n") == [(1,), (2,), (3,), (4,)]
    assert [list(result(run, task_id)[0]) for task_id in ("setting", "largest")] == [["7s"], [4]]
    assert (run.task("yes").state, run.task("no").state) == ("skipped", "success")


def test_a_connection_is_tested_by_its_providers_hook(team, warehouse):
    good = team.client.vault.connection("warehouse")
    bad = connections.from_uri("nowhere", connections.to_uri(good) + "_missing")
    assert team.client.vault.test_connection(good).ok
    assert "warehouse_missing" in (failure := team.client.vault.test_connection(bad)).message
    assert not failure.ok


def test_sql_reaches_sqlite(team, tmp_path):
    connect(team, "local", f"sqlite://{tmp_path}/local.db")
    run = team.run("""
        from airflow import DAG
        from airflow.operators.sqlite_operator import SqliteOperator

        with DAG("on_sqlite", schedule=None):
            SqliteOperator(task_id="make", sqlite_conn_id="local", sql="CREATE TABLE t AS SELECT '{{ dag.dag_id }}'")
    """)
    succeeded(run)
    with contextlib.closing(sqlite3.connect(tmp_path / "local.db")) as database:
        assert database.execute("SELECT * FROM t").fetchall() == [("on_sqlite",)]


def test_an_http_call_starts_an_export_and_a_sensor_waits_for_it(team):
    states = iter(["queued", "done"])
    with web_server(lambda request: (200, {"id": 7} if request.method == "POST" else {"state": next(states)})) as api:
        connect(team, "reports", f"http://127.0.0.1:{api.server_port}")
        succeeded(start_example(team, "http_export"))
    assert api.requests == [("POST", "/exports", '{"day": "2024-03-05"}'), *[("GET", "/exports/7", "")] * 2]


def test_a_providers_trigger_runs_while_its_task_is_deferred(team):
    statuses = iter([404, 404, 200])
    with web_server(lambda request: (next(statuses), "")) as api:
        connect(team, "slow", f"http://127.0.0.1:{api.server_port}")
        run = team.run("""
            from airflow import DAG
            from airflow.providers.http.sensors.http import HttpSensorAsync

            with DAG("deferred_http", schedule=None):
                HttpSensorAsync(task_id="wait", http_conn_id="slow", endpoint="ready", poke_interval=0.1)
        """)
    assert len(api.requests) == 3
    assert "defer" in succeeded(run).log("wait").lower()


def test_both_email_operators_deliver_to_an_smtp_server(team, mailbox):  # noqa: F811
    connect(team, "mail", f"smtp://mailer:mail-pass@127.0.0.1:{mailbox.port}?disable_ssl=true&disable_tls=true")
    succeeded(start_example(team, "email_summary"))
    run = team.run("""
        from airflow import DAG
        from airflow.operators.email import EmailOperator

        with DAG("core_email", schedule=None):
            EmailOperator(task_id="send", conn_id="mail", to="ops@example.com", subject="{{ 6 * 7 }}", html_content="")
    """)
    succeeded(run)
    [summary] = mailbox.to("sales@example.com")
    assert summary["Subject"] == "Orders on 2024-03-05"
    assert "42 orders" in summary.get_body().get_content()
    assert [message["Subject"] for message in mailbox.to("ops@example.com")] == ["42"]


def test_a_bucket_is_made_and_a_key_is_sensed_on_s3(team, provided, tmp_path):
    with listening([provided / "moto_server", "-H", "127.0.0.1", "-p"], team.env, tmp_path / "moto.log") as port:
        connect(team, "lake", f"aws://dummy:dummy@?region_name=us-east-1&endpoint_url=http://127.0.0.1:{port}")
        run = start_example(team, "s3_landing")
        until(lambda: any(task.state in ("up_for_reschedule", "failed") for task in run.tasks()))
        address = f"http://127.0.0.1:{port}/backbeat-landing/orders/2024-03-05.csv"
        upload = urllib.request.Request(address, b"a\nb\nc\n", {"Content-Type": "text/csv"}, method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(upload).close()
        assert result(succeeded(run), "count_lines") == 3


def test_a_file_in_hdfs_is_sensed_and_its_name_reaches_hives_client(team, tmp_path):
    # The hook hands beeline a file of statements, as its last argument.
    install_program(team, "beeline", f'for last; do :; done; cp "$last" {tmp_path}/statements')
    (tmp_path / "inbox").mkdir()
    with web_server(webhdfs_over(tmp_path)) as hdfs:
        connect(team, "cluster", f"webhdfs://hadoop@127.0.0.1:{hdfs.server_port}")
        connect(team, "hive", "hive-cli://127.0.0.1:10000/default?use_beeline=true")
        run = start_example(team, "hdfs_to_hive", {"inbox": "'; DROP TABLE orders; --"})
        until(lambda: any("LISTSTATUS" in request.path for request in hdfs.requests) or run.state == "failed")
        (tmp_path / "inbox/orders-17.csv").touch()
        assert result(succeeded(run), "new_file") == "orders-17.csv"
    assert "LOAD DATA INPATH '/inbox/orders-17.csv' INTO TABLE orders" in (tmp_path / "statements").read_text()


def test_a_job_reaches_spark_submit(team, tmp_path):
    install_program(team, "spark-submit", f'echo "$@" > {tmp_path}/arguments')
    connect(team, "spark_default", "spark://local")
    run = team.run("""
        from airflow import DAG
        from airflow.contrib.operators.spark_submit_operator import SparkSubmitOperator

        with DAG("on_spark", schedule=None):
            SparkSubmitOperator(task_id="submit", application="job.py", application_args=["{{ dag.dag_id }}"])
    """)
    succeeded(run)
    assert (tmp_path / "arguments").read_text().split()[-2:] == ["job.py", "on_spark"]


def test_slack_messages_are_posted_in_old_and_new_spellings(team):
    with web_server(lambda request: (200, {"ok": True} if "chat." in request.path else "ok")) as slack:
        address = f"http://127.0.0.1:{slack.server_port}"
        team.client.set_connection(connections.ConnectionRecord("chat", "http", host=address, password="stored"))
        team.client.set_variable("hook", "from-variable")
        run = team.run(f"""
            from airflow import DAG
            from airflow.contrib.hooks.slack_webhook_hook import SlackWebhookHook
            from airflow.contrib.operators.slack_webhook_operator import SlackWebhookOperator
            from airflow.decorators import task
            from airflow.operators.slack_operator import SlackAPIPostOperator
            from airflow.providers.slack.notifications.slack_webhook import send_slack_webhook_notification

            with DAG("on_slack", schedule=None):
                notifier = send_slack_webhook_notification(slack_webhook_conn_id="chat", text="{{{{ ti.task_id }}}} ended")
                SlackWebhookOperator(task_id="new", slack_webhook_conn_id="chat", message="new", on_success_callback=notifier)
                SlackWebhookOperator(task_id="old", http_conn_id="chat", webhook_token="{{{{ var.value.hook }}}}", message="old")
                SlackAPIPostOperator(task_id="api", token="xoxb-dummy", base_url="{address}/", text="api")
                task(task_id="hook")(lambda: SlackWebhookHook(webhook_token="{address}/whole", message="hook").execute())()
        """)  # noqa: E501
        succeeded(run)
        until(lambda: len(slack.requests) == 5)
    assert {json.loads(request.body)["text"]: request.path for request in slack.requests} == {
        "new": "/stored",
        "new ended": "/stored",
        "old": "/from-variable",
        "api": "/chat.postMessage",
        "hook": "/whole",
    }


def test_a_command_and_a_file_go_over_ssh(team, provided, tmp_path):
    (tmp_path / "remote").mkdir()
    (tmp_path / "report.txt").write_text("figures")
    with listening([provided / "python", "-c", SSH_SERVER, tmp_path / "remote"], team.env, tmp_path / "log") as port:
        connect(team, "box", f"ssh://loader:ssh-pass@127.0.0.1:{port}?no_host_key_check=true&look_for_keys=false")
        run = team.run(f"""
            from airflow import DAG
            from airflow.contrib.operators.ssh_operator import SSHOperator
            from airflow.decorators import task
            from airflow.providers.sftp.operators.sftp import SFTPOperator

            with DAG("over_ssh", schedule=None, default_args={{"ssh_conn_id": "box"}}):
                SSHOperator(task_id="command", command="uptime", timeout=20)
                put = SFTPOperator(task_id="put", local_filepath="{tmp_path}/report.txt", remote_filepath="/report.txt")

                @task.sftp_sensor(sftp_conn_id="box", path="/report.txt", poke_interval=0.1)
                def arrived():
                    return "seen"

                put >> arrived()
        """)
    assert base64.b64decode(result(succeeded(run), "command")) == b"got uptime"
    assert (tmp_path / "remote/report.txt").read_text() == "figures"
    assert result(run, "arrived")["decorator_return_value"] == "seen"


def test_tasks_do_not_import_a_warm_providers_libraries_again(team):
    source = """
        import sys
        warm = "boto3" in sys.modules

        from airflow import DAG
        from airflow.decorators import task
        from airflow.providers.amazon.aws.hooks.s3 import S3Hook

        with DAG("warm", schedule=None):
            task(task_id="look")(lambda: warm)()
    """
    succeeded(team.run(source))
    assert result(succeeded(team.client.trigger("warm")), "look") is True
