"""Pushing and pulling XComs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.dialects import AIRFLOW2, Dialect
from backbeat.authoring.helpers import as_tuple
from backbeat.authoring.moments import in_utc
from backbeat.authoring.no_database import Model
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.sequences import LazySequence
from backbeat.authoring.unset import NOTSET, ArgNotSet
from backbeat.rules.graph import RETURN_VALUE, UNMAPPED
from backbeat.rules.records import XComQuery, XComRecord
from backbeat.rules.work import XComWrite
from backbeat.rules.xcom import decode, prepare_write

if TYPE_CHECKING:
    from backbeat.authoring.task_instance import TaskInstance, TaskInstanceKey

XCOM_RETURN_KEY = RETURN_VALUE

PAGE_ROWS = 500
"""Rows fetched at a time: few round trips for small values, and at most 24 MB for the largest."""


class LazyXComSequence(LazySequence):
    """The values that the instances of a mapped task stored, fetched a page at a time."""

    def __init__(self, query: XComQuery) -> None:
        self._query = query
        self._page_start = 0
        self._page: list[XComRecord] = []

    def __repr__(self) -> str:
        return f"<XComs of {', '.join(self._query.task_ids or ())}>"

    def __str__(self) -> str:
        return str(list(self))

    @cached_property
    def _length(self) -> int:
        return current_runtime().count_xcoms(self._query)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        for offset in range(0, len(self), PAGE_ROWS):
            yield from (decode(row.value) for row in self._fetch(offset, PAGE_ROWS))

    def _item_at(self, index: int) -> Any:
        page_end = self._page_start + len(self._page)
        if not self._page_start <= index < page_end:
            # An instance mapped over these wants one row; a loop over the indexes is about to want the next ones.
            rows = PAGE_ROWS if self._page and index == page_end else 1
            self._page_start, self._page = index, self._fetch(index, rows)
        return decode(self._page[index - self._page_start].value)

    def _fetch(self, offset: int, limit: int) -> list[XComRecord]:
        return current_runtime().find_xcoms(replace(self._query, offset=offset, limit=limit))


class XComs:
    """The XComs as one task instance sees them."""

    def __init__(self, ti: TaskInstance, dialect: Dialect = AIRFLOW2) -> None:
        """`dialect` is for an instance whose DAG this process has not loaded."""
        self._ti = ti
        self._dialect = ti.task.dag.dialect if ti.task else dialect
        self._inputs = (
            {(row.task_id, row.map_index): row.value for row in ti.assignment.inputs} if ti.assignment else {}
        )

    def prepare(self, key: str, value: Any) -> XComWrite:
        if not isinstance(key, str):
            raise TypeError(f"An XCom key is a string, not {key!r}.")
        return prepare_write(key, value, nested_tuples=self._dialect.keeps_nested_tuples)

    def push(self, key: str, value: Any) -> None:
        if self._ti.assignment is None:
            raise RuntimeError(f"Only the running task can push an XCom, and {self._ti!r} is not it.")
        current_runtime().push_xcom(self.prepare(key, value))

    def of_task(self, task_id: str, key: str, map_index: int) -> Any:
        """One instance's value in this run, or NOTSET."""
        if key == RETURN_VALUE and (task_id, map_index) in self._inputs:
            return decode(self._inputs[task_id, map_index])
        rows = current_runtime().find_xcoms(self._query(task_ids=(task_id,), key=key, map_indexes=(map_index,)))
        return decode(rows[0].value) if rows else NOTSET

    def of_instances(self, task_id: str, key: str) -> LazyXComSequence | None:
        """The values of a mapped task. In Airflow 2, a reducer gets None when there are none."""
        values = LazyXComSequence(self._query(task_ids=(task_id,), key=key))
        return values if self._dialect.pulls_by_task or self._ti.map_index != UNMAPPED or values else None

    def pull(
        self,
        task_ids: str | Iterable[str] | None,
        dag_id: str | None,
        run_id: str | None,
        key: str | None,
        include_prior_dates: bool,
        map_indexes: int | Iterable[int] | ArgNotSet | None,
        default: Any,
    ) -> Any:
        if map_indexes is NOTSET:
            map_indexes = None
        elif map_indexes is None and self._dialect.pulls_by_task:
            map_indexes = UNMAPPED
        if task_ids is None and self._dialect.pulls_by_task:
            task_ids = self._ti.task_id
        dag_id, prefix = self._locate(dag_id)
        query = XComQuery(
            dag_id=dag_id,
            run_id=run_id or self._ti.run_id,
            task_ids=None if task_ids is None else tuple(prefix + name for name in as_tuple(task_ids)),
            map_indexes=None if map_indexes is None else as_tuple(map_indexes),
            key=key,
            up_to=self._ti.dag_run.date if include_prior_dates else None,
        )
        if self._dialect.pulls_by_task and map_indexes is None:
            default = None
        if isinstance(task_ids, str | None) and isinstance(map_indexes, int | None):
            return self._pull_one(query, default)
        return self._pull_many(query, default)

    def _query(self, **conditions: Any) -> XComQuery:
        return XComQuery(dag_id=self._ti.dag_id, run_id=self._ti.run_id, **conditions)

    def _locate(self, dag_id: str | None) -> tuple[str, str]:
        """The DAG to look in, and what goes before its task ids. A sub-DAG `parent.child` is a group of its parent."""
        own, task = self._ti.dag_id, self._ti.task
        if dag_id is None:
            return own, task.subdag_prefix if task else ""
        if task and dag_id.startswith(f"{own}.") and task.dag.has_task_group(group_id := dag_id[len(own) + 1 :]):
            return own, f"{group_id}."
        return dag_id, ""

    def _pull_one(self, query: XComQuery, default: Any) -> Any:
        rows = current_runtime().find_xcoms(replace(query, newest_first=True, limit=1))
        if not rows:
            return default
        if rows[0].map_index == UNMAPPED or query.map_indexes is not None:
            return decode(rows[0].value)
        values = LazyXComSequence(query)
        if self._dialect.pulls_by_task:
            return list(values) if len(values) > 1 else decode(rows[0].value)
        return values

    def _pull_many(self, query: XComQuery, default: Any) -> list[Any]:
        """In the order that the tasks and indexes were named."""
        stored: dict[str, list[XComRecord]] = {task_id: [] for task_id in query.task_ids or ()}
        for row in current_runtime().find_xcoms(query):
            stored.setdefault(row.task_id, []).append(row)
        gap = [default] if self._dialect.pulls_by_task else []
        values = []
        for rows in stored.values():
            by_index: dict[int | None, list[Any]] = {}
            for row in rows:
                by_index.setdefault(row.map_index if query.map_indexes else None, []).append(decode(row.value))
            for index in (None,) if query.map_indexes is None else query.map_indexes:
                values += by_index.get(index, gap)
        return values


class XCom(metaclass=Model):
    """Any run's XComs, by their full address."""

    @staticmethod
    def get_one(
        execution_date: datetime | None = None,
        key: str | None = None,
        task_id: str | None = None,
        dag_id: str | None = None,
        include_prior_dates: bool = False,
        session: object = None,
        *,
        run_id: str | None = None,
        map_index: int | None = None,
    ) -> Any:
        """The newest value that matches, in the runs with that id or logical date."""
        if (run_id is None) == (execution_date is None):
            raise ValueError("XCom.get_one needs either run_id or execution_date.")
        query = XComQuery(
            dag_id=dag_id or "",
            run_id="",
            task_ids=None if task_id is None else (task_id,),
            map_indexes=None if map_index is None else (map_index,),
            key=key,
            newest_first=True,
            limit=1,
        )
        if dag_id and execution_date and include_prior_dates:
            queries = [replace(query, up_to=in_utc(execution_date))]
        else:
            queries = [
                replace(query, dag_id=run.dag_id, run_id=run.run_id, up_to=run.date if include_prior_dates else None)
                for run in DagRun.find(dag_id, run_id, execution_date)
            ]
        return next((decode(row.value) for each in queries for row in current_runtime().find_xcoms(each)), None)

    @staticmethod
    def set(
        key: str,
        value: Any,
        task_id: str,
        dag_id: str,
        execution_date: datetime | None = None,
        session: object = None,
        *,
        run_id: str | None = None,
        map_index: int = UNMAPPED,
    ) -> None:
        """Store a value as if that task had pushed it. Only a running task may."""
        if (run_id is None) == (execution_date is None):
            raise ValueError("XCom.set needs either run_id or execution_date.")
        if not (runs := DagRun.find([dag_id], run_id, execution_date)):
            raise ValueError(f"The DAG {dag_id} has no run {run_id or f'dated {execution_date}'}.")
        if not (ti := runs[0].get_task_instance(task_id, map_index=map_index)):
            raise ValueError(f"The run {runs[0].run_id} has no task {task_id!r} with the map index {map_index}.")
        current_runtime().set_xcom(ti.record, ti.xcoms.prepare(key, value))

    @classmethod
    def get_value(cls, *, ti_key: TaskInstanceKey, key: str | None = None) -> Any:
        dag_id, task_id, run_id, _, map_index = ti_key
        return cls.get_one(key=key, dag_id=dag_id, task_id=task_id, run_id=run_id, map_index=map_index)
