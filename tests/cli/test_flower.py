"""`backbeat flower`, against a running Flower."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support.cluster import Cluster
from tests.support.network import fetch, free_port
from tests.support.wait import until

LOGIN = "admin:correct-horse"

SOURCE = """
from backbeat import dag, task

@dag(schedule=None)
def watched():
    @task
    def good():
        pass

    @task
    def bad():
        raise ValueError("no good")

    @task(queue="unserved")
    def stuck():
        pass

    good() >> bad()
    stuck()

watched()
"""


def start_flower(cluster, **env):
    port = free_port()
    program = cluster.start_cli("flower", "--port", port, env=env)
    program.wait_for("Flower is at http://127.0.0.1:")
    return program, port


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The worker comes after Flower, as it may under Compose."""
    with Cluster(tmp_path_factory.mktemp("flower"), workers=0) as cluster:
        program, port = start_flower(cluster, FLOWER_BASIC_AUTH=LOGIN)
        cluster.start_worker(queues="default,spare")
        until(lambda: api(port, "workers"))
        cluster.add(SOURCE)
        cluster.client.trigger("watched")
        yield cluster, program, port


def api(port, path):
    return json.loads(fetch(port, f"/api/{path}", login=LOGIN).text)


def test_tasks_are_named_by_dag_and_task_and_show_their_true_outcome(watched):
    _, _, port = watched

    def outcomes():
        return {task["name"]: task["state"] for task in api(port, "tasks").values()}

    until(lambda: outcomes() == {"watched.good": "SUCCESS", "watched.bad": "FAILURE"})


def test_every_queue_has_a_length_even_one_that_no_worker_serves(watched):
    _, _, port = watched

    def lengths():
        return {queue["name"]: queue["messages"] for queue in api(port, "queues/length")["active_queues"]}

    until(lambda: lengths() == {"default": 0, "spare": 0, "unserved": 1})
    assert "unserved" in fetch(port, "/broker", login=LOGIN).text


def test_no_password_shows_in_a_page_the_log_or_the_command_line(watched):
    cluster, program, port = watched
    [worker] = until(lambda: [name for name, known in api(port, "workers").items() if "conf" in known])
    shown = [fetch(port, path, login=LOGIN).text for path in ("/", "/broker", "/api/workers", f"/worker/{worker}")]
    text = "".join([*shown, program.log, command_line(program.pid)])
    assert "backbeat_web.flower" in text
    assert urlsplit(cluster.servers.broker_url).password not in text
    assert "correct-horse" not in text


def command_line(pid):
    return subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True).stdout


def test_controls_need_a_login(watched):
    cluster, _, port = watched
    revoke = "/api/task/revoke/no-such-task"
    assert fetch(port, revoke, "POST").status == 401
    assert fetch(port, revoke, "POST", login=LOGIN).status == 200

    _, open_port = start_flower(cluster, FLOWER_UNAUTHENTICATED_API="true")
    assert fetch(open_port, "/").status == 200
    assert fetch(open_port, revoke, "POST").status == 403
