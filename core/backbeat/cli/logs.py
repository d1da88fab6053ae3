"""`backbeat tasks logs`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import click

from backbeat.cli.common import (
    at_least,
    dag_argument,
    find_run,
    map_index_option,
    open_client,
    run_argument,
    task_argument,
)
from backbeat.cli.output import remark, write_bytes
from backbeat.errors import NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Run

POLL_SECONDS = 0.2
CHUNK_BYTES = 4 * 1024 * 1024


@click.command()
@dag_argument
@task_argument
@run_argument
@map_index_option
@click.option("--try-number", type=at_least(1), metavar="N", help="Which try.  [default: the last]")
@click.option("-f", "--follow", is_flag=True, help="Go on printing, through any retries, until the task ends.")
def logs(dag_id: str, task_id: str, when: str | None, map_index: int, try_number: int | None, follow: bool) -> None:
    """Print a task's log.

    RUN is a run id or a logical date, by default the latest run.

    \b
    backbeat tasks logs etl load -f
    backbeat tasks logs etl load 2024-01-15 --try-number 1
    """
    run = find_run(open_client(), dag_id, when)
    if follow:
        _await_start(run, task_id, map_index)
    task = run.task(task_id, map_index)
    if try_number and try_number > task.try_number:
        raise NotFoundError(f"Task {task_id!r} has no try {try_number}. Its last is {task.try_number}.")
    if not task.try_number:
        remark(f"Task {task_id!r} has not run in {run.run_id}, so it has no log. Its state is {task.state}.")
        return
    log = _Log(run, task_id, map_index, try_number or task.try_number)
    if follow:
        log.follow()
    else:
        log.catch_up()


def _await_start(run: Run, task_id: str, map_index: int) -> None:
    from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES

    said = None
    while run.state not in FINISHED_RUN_STATES:
        tasks = [task for task in run.tasks() if task.task_id == task_id]
        asked = [task for task in tasks if task.map_index == map_index] or tasks
        if any(task.try_number or task.state in FINISHED_TASK_STATES for task in asked):
            return
        if (reason := run.why(task_id)) != said:
            remark(said := reason)
        time.sleep(POLL_SECONDS)


class _Log:
    def __init__(self, run: Run, task_id: str, map_index: int, try_number: int) -> None:
        self._run = run
        self._task = (task_id, map_index)
        self._try_number = try_number
        self._printed = 0

    def catch_up(self) -> None:
        while True:
            data, self._printed = self._run.read_log(*self._task, self._try_number, self._printed, CHUNK_BYTES)
            write_bytes(data)
            if len(data) < CHUNK_BYTES:
                return

    def follow(self) -> None:
        from backbeat.cli.follow import let_callbacks_end
        from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES

        while True:
            # The state is read first, so that nothing printed before the end is missed.
            run_is_over, task = self._run.state in FINISHED_RUN_STATES, self._run.task(*self._task)
            self.catch_up()
            if task.try_number > self._try_number:
                self._try_number, self._printed = self._try_number + 1, 0
                remark(f"Try {self._try_number}:")
            elif run_is_over or task.state in FINISHED_TASK_STATES:
                # They print to the try's log after its state is recorded.
                let_callbacks_end(self._run)
                self.catch_up()
                remark(f"Task {task.task_id!r} has ended: {task.state}.")
                return
            else:
                time.sleep(POLL_SECONDS)
