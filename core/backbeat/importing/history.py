"""Reading DAGs, runs and tasks from Airflow's database, a bounded number at a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from backbeat.errors import InvalidInputError
from backbeat.importing.database import AirflowDatabase, select
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.schedule import Interval
from backbeat.rules.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, RunState, RunType, TaskState
from backbeat.store.database import as_json
from backbeat.store.imported import PastRun, PastTask

RUNS_AT_ONCE = 200
TASKS_AT_ONCE = 5000
"""A single run that has more still comes whole."""

_EMPTY_PICKLE_BYTES = 6
_RUN_TYPES = {**{kind.value: kind for kind in RunType}, "dataset_triggered": RunType.ASSET_TRIGGERED}


class AirflowDag(NamedTuple):
    dag_id: str
    filepath: str
    is_paused: bool
    is_current: bool
    """Airflow still finds it in a file."""
    finished_runs: int


class UnfinishedRun(NamedTuple):
    dag_id: str
    run_id: str
    logical_date: datetime | None
    is_automated: bool


class History:
    def __init__(self, database: AirflowDatabase) -> None:
        self._database = database
        self._run = run = database.table("dag_run")
        self._dag, self._task = database.table("dag"), database.table("task_instance")
        if not self._task.has("run_id"):
            raise InvalidInputError(f"{database.address} is from before Airflow 2.2. Upgrade a copy, and import that.")
        self.version = 3 if run.has("run_after") else 2
        self._date = run.time("logical_date execution_date")
        self._is_finished = run["state"].in_(sorted(map(str, FINISHED_RUN_STATES)))
        self._is_automated = run["run_type"].in_(["scheduled", "backfill"])

    def dags(self) -> list[AirflowDag]:
        """A SubDAG is left out: here it is a group in its parent."""
        dag, run = self._dag, self._run
        counting = select(run, dag_id=run["dag_id"], runs=sa.func.count()).where(self._is_finished)
        counts = dict(self._database.all(counting.group_by(run["dag_id"])))
        columns = {name: dag[name] for name in ("dag_id", "fileloc", "is_paused", "is_stale", "is_active", "is_subdag")}
        return sorted(
            AirflowDag(
                row.dag_id,
                row.fileloc or "",
                bool(row.is_paused),
                is_current=bool(not row.is_stale if dag.has("is_stale") else row.is_active),
                finished_runs=counts.get(row.dag_id, 0),
            )
            for row in self._database.rows(dag, **columns)
            if not row.is_subdag
        )

    def last_interval(self, dag_id: str) -> Interval | None:
        """Of the latest finished run that the schedule or a backfill made, as Airflow counts it."""
        query = self._finished(dag_id).where(self._is_automated, self._date.is_not(None))
        for row in self._database.all(query.order_by(self._date.desc()).limit(1)):
            return Interval(row.interval_start or row.logical_date, row.interval_end or row.logical_date)
        return None

    def unfinished_runs(self, dag_id: str) -> list[UnfinishedRun]:
        run = self._run
        columns = {"run_id": run["run_id"], "date": self._date, "type": run["run_type"]}
        rows = self._database.rows(run, run["dag_id"] == dag_id, ~self._is_finished, **columns)
        return [UnfinishedRun(dag_id, row.run_id, row.date, row.type in ("scheduled", "backfill")) for row in rows]

    def count_pickled_confs(self, dag_id: str) -> int:
        if self.version != 2:
            return 0
        has_conf = sa.func.length(self._run["conf"]) > _EMPTY_PICKLE_BYTES
        conditions = (self._run["dag_id"] == dag_id, self._is_finished, has_conf)
        return int(self._database.rows(self._run, *conditions, runs=sa.func.count())[0].runs)

    def finished_runs(self, dag_id: str) -> Iterator[list[PastRun]]:
        query = self._finished(dag_id).order_by(self._run["run_id"]).limit(RUNS_AT_ONCE)
        rows = self._database.all(query)
        while rows:
            yield list(map(_past_run, rows))
            rows = self._database.all(query.where(self._run["run_id"] > rows[-1].run_id))

    def with_tasks(self, dag_id: str, runs: Sequence[PastRun]) -> Iterator[tuple[list[PastRun], list[PastTask]]]:
        task = self._task
        counting = select(task, run_id=task["run_id"], tasks=sa.func.count()).where(*self._tasks_of(dag_id, runs))
        counts = dict(self._database.all(counting.group_by(task["run_id"])))
        batch: list[PastRun] = []
        size = 0
        for run in runs:
            batch.append(run)
            size += counts.get(run.run_id, 0)
            if size >= TASKS_AT_ONCE or run is runs[-1]:
                yield batch, self._tasks(dag_id, batch)
                batch, size = [], 0

    def _finished(self, dag_id: str) -> sa.Select[Any]:
        run = self._run
        return select(
            run,
            **{name: run[name] for name in ("run_id", "run_type", "state")},
            **{name: run.time(name) for name in ("run_after", "queued_at", "start_date", "end_date")},
            logical_date=self._date,
            interval_start=run.time("data_interval_start"),
            interval_end=run.time("data_interval_end"),
            conf=sa.type_coerce(run["conf"], sa.JSON) if self.version == 3 else sa.null(),
        ).where(run["dag_id"] == dag_id, self._is_finished)

    def _tasks_of(self, dag_id: str, runs: Sequence[PastRun]) -> tuple[sa.ColumnElement[bool], ...]:
        task = self._task
        is_present = sa.func.coalesce(task["state"], "") != "removed"
        return task["dag_id"] == dag_id, task["run_id"].in_([run.run_id for run in runs]), is_present

    def _tasks(self, dag_id: str, runs: Sequence[PastRun]) -> list[PastTask]:
        task = self._task
        times = {name: task.time(name) for name in ("start_date", "end_date")} | {"queued_at": task.time("queued_dttm")}
        columns = {name: task[name] for name in PastTask.__struct_fields__} | times
        return list(map(_past_task, self._database.rows(task, *self._tasks_of(dag_id, runs), **columns)))


def _past_run(row: Any) -> PastRun:
    run_type = _RUN_TYPES.get(row.run_type, RunType.MANUAL)
    due = row.interval_end if run_type in (RunType.SCHEDULED, RunType.BACKFILL) else None
    run_after = row.run_after or due or row.logical_date
    return PastRun(
        run_id=row.run_id,
        run_type=run_type,
        state=RunState(row.state),
        run_after=run_after,
        logical_date=row.logical_date,
        data_interval_start=row.interval_start or row.logical_date,
        data_interval_end=row.interval_end or row.logical_date,
        conf=as_json(row.conf if isinstance(row.conf, dict) else {}),
        queued_at=row.queued_at or row.start_date or run_after,
        start_date=row.start_date,
        end_date=row.end_date or row.start_date or run_after,
    )


def _past_task(row: Any) -> PastTask:
    """A task that its run's end cut off counts as not run."""
    return PastTask(
        row.run_id,
        row.task_id,
        UNMAPPED if row.map_index is None else row.map_index,
        TaskState(row.state) if row.state in FINISHED_TASK_STATES else TaskState.NONE,
        row.try_number or 0,
        max(row.max_tries or 0, 0),
        row.hostname or None,
        row.queued_at,
        row.start_date,
        row.end_date,
        row.rendered_map_index,
    )
