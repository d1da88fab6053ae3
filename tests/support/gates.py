"""Lets a test hold tasks at a chosen point, and see what they did and in which order."""

import textwrap

from tests.support.wait import until

_PRELUDE = """
import os, pathlib, time
from datetime import datetime, timedelta
from backbeat import DAG, task

GATES = pathlib.Path({folder!r})

def note(event):
    with open(GATES / "ledger", "a") as ledger:
        ledger.write(event + "\\n")

def hold(name):
    note("start " + name)
    while not ((GATES / name).exists() or (GATES / "all").exists()):
        time.sleep(0.01)
    note("end " + name)

@task
def held(ti=None, dag_run=None):
    hold(dag_run.conf.get("as", "") + ti.task_id + ("" if ti.map_index < 0 else str(ti.map_index)))

def gate(task_id, **options):
    return held.override(task_id=task_id, **options)()
"""


class Gates:
    """In a file made by `source`, `gate("a")` is a task that runs until the test calls `open("a")`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "ledger").touch()

    def source(self, body):
        return _PRELUDE.format(folder=str(self.folder)) + textwrap.dedent(body)

    def open(self, *names):
        for name in names or ["all"]:
            (self.folder / name).touch()

    @property
    def ledger(self):
        return (self.folder / "ledger").read_text().splitlines()

    @property
    def started(self):
        return [event.removeprefix("start ") for event in self.ledger if event.startswith("start ")]

    def wait_for(self, *names):
        until(lambda: set(names) <= set(self.started))

    @property
    def most_at_once(self):
        going = most = 0
        for event in self.ledger:
            going += event.startswith("start ") - event.startswith("end ")
            most = max(most, going)
        return most


def states(run):
    return {task.task_id + ("" if task.map_index < 0 else str(task.map_index)): task.state for task in run.tasks()}
