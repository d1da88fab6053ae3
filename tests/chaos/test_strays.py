"""Processes that leave their task's group, and tasks that have lost their fork server."""

import contextlib
import signal
import sys

import psutil
import pytest

from tests.chaos.stage import frozen, is_running, send
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, only a task's process group is killed.")

ESCAPES = """
import subprocess

def escape(command="exec sleep 600"):
    '''Into a session of its own, through a parent that ends, and with nothing in its environment.'''
    script = f"({command}) >/dev/null 2>&1 & echo $!"
    return int(subprocess.check_output(["bash", "-c", script], env={}, start_new_session=True))

def is_there(pid):
    try:
        return ") Z " not in pathlib.Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
"""


def test_what_a_task_started_ends_with_it_and_what_a_running_task_started_does_not(cluster, gates):
    source = """
@task
def brief():
    if not (daemon := os.fork()):
        os.setsid()
        time.sleep(600)
    released = escape("ulimit -x unlimited; exec sleep 600")
    while b"sleep\\0" not in pathlib.Path(f"/proc/{released}/cmdline").read_bytes():
        time.sleep(0.01)
    return {"strays": [daemon, escape()], "released": released}

@task
def lasting(ti=None):
    ti.xcom_push("helper", escape())
    hold("lasting")

with DAG("escaping", schedule=None):
    brief(), lasting()
"""
    cluster.add(gates.source(ESCAPES + source))
    run = cluster.client.trigger("escaping")
    gates.wait_for("lasting")
    left = until(lambda: run.xcoms("brief"))["return_value"]
    helper, released = run.xcoms("lasting")["helper"], psutil.Process(left["released"])
    until(lambda: not any(map(is_alive, left["strays"])))
    assert is_alive(helper)
    gates.open()
    until(lambda: not is_alive(helper))
    assert is_running(released)
    released.kill()


def test_what_a_failed_try_started_is_killed_before_the_next_try(cluster, gates):
    source = """
@task(retries=1, retry_delay=0)
def failing(ti=None):
    if ti.try_number == 1:
        (GATES / "pid").write_text(str(escape()))
        raise ValueError
    return is_there((GATES / "pid").read_text())

with DAG("escaping_and_failing", schedule=None):
    failing()
"""
    assert cluster.run(gates.source(ESCAPES + source)).xcoms("failing") == {"return_value": False}


ORPHANED = """
@task(retries=1, retry_delay=0)
def orphaned(ti=None):
    if ti.try_number == 1:
        (GATES / "pids").write_text(f"{os.getpid()} {escape()}")
        hold("try1")
    return [pid for pid in (GATES / "pids").read_text().split() if is_there(pid)]

with DAG("orphaned", schedule=None):
    orphaned()
"""


def guards_of(worker):
    with contextlib.suppress(psutil.NoSuchProcess):
        children = filter(is_running, psutil.Process(worker.pid).children())
        return [child for child in children if "marks.py" in " ".join(child.cmdline())]


@pytest.mark.full
@pytest.mark.parametrize("fate", ["frozen", "killed"])
def test_a_task_that_lost_its_fork_server_is_stopped_before_a_retry_when_its_worker_is_lost(hasty_stage, gates, fate):
    stage = hasty_stage
    stage.add(gates.source(ESCAPES + ORPHANED))
    worker = stage.start_worker()
    run = stage.client.trigger("orphaned")
    gates.wait_for("try1")
    task = psutil.Process(int((gates.folder / "pids").read_text().split()[0]))

    [guard] = until(lambda: guards_of(worker))
    send([task.parent(), guard], signal.SIGKILL)
    until(lambda: not is_running(guard) and guards_of(worker))
    assert is_running(task) and run.task("orphaned").state == "running"

    with frozen([worker]):
        if fate == "killed":
            worker.send(signal.SIGKILL)
        stage.start_worker()
        assert run.wait(PATIENCE).xcoms("orphaned") == {"return_value": []}
    assert [each.state for each in run.tries("orphaned")] == ["failed", "success"]
