"""Printing a run's logs and outcomes while it goes on."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

import click

from backbeat.cli.runs import task_label
from backbeat.client import Run
from backbeat.errors import NotFoundError, UnavailableError
from backbeat.rules.records import TaskRecord
from backbeat.rules.states import TaskState
from backbeat.store.callbacks import CALLBACK_WAIT_SECONDS

POLL_SECONDS = 0.2

_BEFORE_START = (TaskState.NONE, TaskState.SCHEDULED, TaskState.QUEUED)


@contextlib.contextmanager
def following(run: Run) -> Iterator[None]:
    follower, done = _Follower(run), threading.Event()

    def poll() -> None:
        while not done.wait(POLL_SECONDS):
            # Whoever waits for the run reports an outage, or that the run was deleted.
            with contextlib.suppress(UnavailableError, NotFoundError):
                follower.catch_up()

    thread = threading.Thread(target=poll, name="follow", daemon=True)
    thread.start()
    try:
        yield
        let_callbacks_end(run)
    finally:
        done.set()
        thread.join()
    follower.catch_up(last_time=True)
    _print("callback", run.callback_log().encode())


def let_callbacks_end(run: Run) -> None:
    deadline = time.monotonic() + CALLBACK_WAIT_SECONDS
    with contextlib.suppress(UnavailableError):
        while run.is_calling_back() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


class _Follower:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._printed: dict[tuple[str, int], int] = defaultdict(int)
        self._said: dict[str, tuple[int, TaskState]] = {}

    def catch_up(self, *, last_time: bool = False) -> None:
        """The last time, finished tasks are read again: their callbacks print after their state is recorded."""
        for task in self._run.tasks():
            label, now = task_label(task.task_id, task.map_index), (task.try_number, task.state)
            changed = self._said.get(label) != now
            if task.state in _BEFORE_START or not (changed or last_time or task.state is TaskState.RUNNING):
                continue
            self._print_logs(label, task)
            self._said[label] = now
            if changed and task.state is not TaskState.RUNNING:
                click.echo(f"[{label}] {click.style(task.state, bold=True)}")

    def _print_logs(self, label: str, task: TaskRecord) -> None:
        started = self._run.refresh().record.start_date
        for attempt in self._run.tries(task.task_id, task.map_index):
            # A run that is run again keeps its earlier tries.
            if started and attempt.start_date and attempt.start_date >= started:
                key = (label, attempt.try_number)
                text, _ = self._run.read_log(task.task_id, task.map_index, attempt.try_number, self._printed[key])
                if task.state is TaskState.RUNNING:
                    text = text[: text.rfind(b"\n") + 1]
                self._printed[key] += len(text)
                _print(label, text)


def _print(label: str, text: bytes) -> None:
    for line in text.decode(errors="replace").splitlines():
        click.echo(f"[{label}] {line}")
