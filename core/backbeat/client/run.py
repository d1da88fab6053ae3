"""A run, as a program sees it."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from backbeat.client import watching
from backbeat.client.history import History
from backbeat.client.operations import Direct
from backbeat.client.polling import Polling
from backbeat.rules import xcom
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.records import TaskRecord, XComQuery
from backbeat.rules.states import FINISHED_RUN_STATES, RunState
from backbeat.store import claims, logs
from backbeat.store.runs import RunRow

if TYPE_CHECKING:
    from backbeat.client.remote import WebServer

log = logging.getLogger("backbeat")


class Run:
    def __init__(self, link: "Direct | WebServer", record: RunRow, *, created: bool = False) -> None:
        self.record = record
        """All of its fields, as they were when it was last read."""
        self.created = created
        """Whether the call that returned it made it. False for the second trigger of one `run_id`."""
        self._link = link

    def __repr__(self) -> str:
        return f"<Run {self.dag_id} {self.run_id} {self.record.state}>"

    @property
    def dag_id(self) -> str:
        return self.record.dag_id

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def conf(self) -> dict[str, Any]:
        return self.record.conf

    @property
    def logical_date(self) -> datetime | None:
        """None for a run that was made without one, as Airflow 3's rules allow."""
        return self.record.logical_date

    @property
    def data_interval_start(self) -> datetime | None:
        return self.record.data_interval_start

    @property
    def data_interval_end(self) -> datetime | None:
        return self.record.data_interval_end

    @property
    def state(self) -> RunState:
        """Read afresh until the run has ended."""
        return self.record.state if self.record.state in FINISHED_RUN_STATES else self.refresh().record.state

    def refresh(self) -> Self:
        """Read `record` again."""
        self.record = self._history.record(self.dag_id, self.run_id)
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Return when the run has ended, failed or not. Raises TimeoutError, or ConflictError if its DAG is paused."""
        wait_for(self._link, [self.record], timeout, lambda _record: None, log.warning)
        return self.refresh()

    def why(self, task_id: str | None = None, map_index: int | None = None) -> str:
        """One sentence on what the run, or one of its tasks, is waiting for."""
        return self._history.why(self.dag_id, self.run_id, task_id, map_index)

    def tasks(self) -> list[TaskRecord]:
        """Its task instances, which it has from the moment that it starts."""
        return self._history.tasks(self.dag_id, self.run_id)

    def task(self, task_id: str, map_index: int = UNMAPPED) -> TaskRecord:
        return self._history.task(self.dag_id, self.run_id, task_id, map_index)

    def tries(self, task_id: str, map_index: int = UNMAPPED) -> list[claims.TryRecord]:
        self.task(task_id, map_index)
        return self._history.tries(self.record.id, task_id, map_index)

    def xcoms(self, task_id: str, map_index: int = UNMAPPED) -> dict[str, Any]:
        """By key. What the task returned is under `return_value`."""
        return {key: xcom.decode(text) for key, text in self.xcom_texts(task_id, map_index).items()}

    def xcom_texts(self, task_id: str, map_index: int = UNMAPPED) -> dict[str, str]:
        """The stored JSON, which takes no package such as pandas to read."""
        query = XComQuery(
            dag_id=self.dag_id, run_id=self.run_id, task_ids=(task_id,), map_indexes=(map_index,), key=None
        )
        if not (rows := self._history.xcoms(query)):
            self.task(task_id, map_index)
        return {row.key: row.value for row in rows}

    def log(self, task_id: str, map_index: int = UNMAPPED, try_number: int | None = None) -> str:
        """What a try has printed so far. By default, the last try."""
        return self.read_log(task_id, map_index, try_number)[0].decode(errors="replace")

    def is_calling_back(self) -> bool:
        """Whether a callback, of the DAG or of a task, is still to end. They outlast the run."""
        return self._history.is_calling_back(self.record.id)

    def callback_log(self) -> str:
        """What the DAG's own callbacks have printed."""
        return self.log(logs.RUN_LOG, try_number=0)

    def read_log(
        self, task_id: str, map_index: int = UNMAPPED, try_number: int | None = None, start: int = 0, limit: int = 2**30
    ) -> tuple[bytes, int]:
        """Up to `limit` bytes from `start`, which counts from the end if negative, and the offset after them."""
        try_number = self.task(task_id, map_index).try_number if try_number is None else try_number
        return self._history.read_log(self.record.id, task_id, map_index, try_number, start, limit)

    @property
    def _history(self) -> History:
        return History(self._link)


def wait_for(
    link: "Direct | WebServer",
    awaited: Iterable[RunRow],
    timeout: float | None,
    on_end: Callable[[RunRow], object],
    on_notice: Callable[[str], object],
) -> None:
    if isinstance(link, Direct):
        watching.wait(link.installation, awaited, timeout=timeout, on_end=on_end, on_notice=on_notice)
    else:
        Polling(link).wait(awaited, timeout, on_end, on_notice)
