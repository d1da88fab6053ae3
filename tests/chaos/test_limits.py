"""Input past a limit is refused, by a command that may use little memory and little processor time."""

import contextlib
import http.client
import resource
import select
import subprocess
import sys
import textwrap

import pytest

from tests.support import programs
from tests.support.wait import PATIENCE, until
from tests.support.web import Web

pytestmark = pytest.mark.full

MOST_BYTES = 2**30
MOST_PROCESSOR_SECONDS = 20

DAGS = """
from datetime import datetime
from backbeat import DAG, task

for dag_id, schedule in (("every_minute", "* * * * *"), ("every_hour", "@hourly")):
    with DAG(dag_id, schedule=schedule, start_date=datetime(2015, 1, 1)) as globals()[dag_id]:
        task(lambda: 1, task_id="work")()
"""


def capped(env, *command):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_PROCESSOR_SECONDS, MOST_PROCESSOR_SECONDS))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 2 * PATIENCE}
    result = subprocess.run(command, env=env, preexec_fn=cap, **options)
    assert result.returncode == 1, result.stdout
    return result.stdout


def test_a_backfill_or_a_conf_past_its_limit_is_refused(cluster):
    cluster.add(DAGS, "limited", unpause=False)
    backfill = ("dags", "backfill", "every_minute", "-s", "2015-01-01", "-e", "2025-01-01")
    assert "about 5,260,321 runs, over the limit of 100,000" in capped(cluster.env, programs.BACKBEAT, *backfill)

    deep = '{"a":' * 65 + "1" + "}" * 65
    assert "more than 64 levels" in capped(
        cluster.env, programs.BACKBEAT, "dags", "trigger", "every_hour", "--conf", deep
    )

    large = "import backbeat; backbeat.Client().trigger('every_hour', {'text': 'x' * 10**8})"
    assert "over the limit of 1,048,576" in capped(cluster.env, sys.executable, "-c", large)
    assert cluster.client.runs("every_minute") == cluster.client.runs("every_hour") == []


@pytest.mark.parametrize(
    ("endless", "parse_timeout", "refusal"),
    [
        ("EmptyOperator(task_id=f't{number}', dag=dag)", 100, "over the limit of 50,000 tasks"),
        ("pass", 1, "Still loading after 1 s"),
    ],
    ids=["tasks", "parse time"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, endless, parse_timeout, refusal):
    source = f"""
        import itertools
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator

        dag = DAG("endless", schedule=None)
        for number in itertools.count():
            {endless}
    """
    (tmp_path / "endless.py").write_text(textwrap.dedent(source))
    env = programs.environment(tmp_path / "home", BACKBEAT_PARSE_TIMEOUT=parse_timeout)
    assert refusal in capped(env, programs.BACKBEAT, "check", tmp_path)


def test_an_expansion_or_an_xcom_past_its_limit_fails_its_task_on_a_capped_worker(stage):
    with stage.under(["prlimit", f"--data={MOST_BYTES}", f"--cpu={MOST_PROCESSOR_SECONDS}"]):
        stage.start_worker()
    run = stage.run("""
        from backbeat import DAG, task

        with DAG("excessive", schedule=None):
            side = task(lambda: [0] * 10_000, task_id="side")()
            task(lambda x, y, z: None, task_id="cube").expand(x=side, y=side, z=side)
            task(lambda: "x" * 10**8, task_id="large")()
    """)
    assert "1,000,000,000,000 instances, over the limit of 100,000" in run.task("cube").error
    assert "over the limit of 49,152" in run.task("large").error


def test_an_endless_request_is_refused_by_a_capped_web_server(stage):
    web = Web(stage)
    resource.prlimit(web.program.pid, resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.prlimit(web.program.pid, resource.RLIMIT_CPU, (MOST_PROCESSOR_SECONDS, MOST_PROCESSOR_SECONDS))
    connection = http.client.HTTPConnection("127.0.0.1", web.port, timeout=PATIENCE)

    def until_answered():
        while not select.select([connection.sock], [], [], 0)[0]:
            yield b" " * 2**16

    with contextlib.closing(connection):
        connection.request(
            "POST", "/api/v2/variables", until_answered(), {"Authorization": f"Bearer {web.tokens['Admin']}"}
        )
        assert b"over the limit of 8,388,608 bytes" in connection.getresponse().read()
    with web.http("Admin") as api:
        assert api.get("/api/v2/variables").status_code == 200


def test_a_backfill_of_every_hour_for_ten_years_is_accepted_and_gets_going(stage):
    stage.start_worker()
    stage.add(DAGS, unpause=False)
    runs = stage.client.backfill("every_hour", "2015-01-01", "2025-01-01")
    assert len(runs) == 87_673
    until(lambda: runs[200].state == "success")
