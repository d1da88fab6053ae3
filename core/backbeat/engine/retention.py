"""Removing old history, in transactions so short that work goes on beside them. It can be cut short anywhere."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, TypeVar

from msgspec import Struct

from backbeat.engine.engine import Engine, require_dag
from backbeat.engine.transition import transition
from backbeat.errors import InvalidInputError
from backbeat.rules import timetables
from backbeat.rules.records import RunQuery
from backbeat.rules.schedule import Custom
from backbeat.store import dags, locks, retention, runs, tallies
from backbeat.store.database import Session, Statement, as_json
from backbeat.store.retention import OldRow, OldRun, Sweep

BATCH_SIZE = 1000
LARGEST_BATCH = 100_000

_ALWAYS, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(microsecond=0, tzinfo=UTC)

Old = TypeVar("Old", OldRun, OldRow)

Removed = Counter[str]
"""Rows, by table."""


class Table(StrEnum):
    RUN = "run"
    """With their tasks, tries, logs, XComs and notes."""
    TASK_LOG = "task_log"
    XCOM = "xcom"
    ASSET_EVENT = "asset_event"
    BACKFILL = "backfill"
    DAG_VERSION = "dag_version"
    AUDIT = "audit"


class Cleaning(Struct, frozen=True, kw_only=True):
    before: datetime
    tables: frozenset[Table] = frozenset(Table)
    dag_ids: tuple[str, ...] | None = None
    excluded_dag_ids: tuple[str, ...] = ()
    batch_size: int = BATCH_SIZE
    """About how many rows of a table go in one transaction. A run is never split."""


def clean(engine: Engine, cleaning: Cleaning, *, dry_run: bool = False) -> Iterator[Removed]:
    """Yields after each batch, with no lock held."""
    if not 1 <= cleaning.batch_size <= LARGEST_BATCH:
        raise InvalidInputError(f"The batch size must be between 1 and {LARGEST_BATCH:,}, not {cleaning.batch_size}.")
    cleaner, tables = _Cleaner(engine, cleaning, dry_run), cleaning.tables
    # Runs first, as they are what keeps the rest in use.
    if tables & {Table.RUN, Table.TASK_LOG, Table.XCOM}:
        yield from cleaner.runs()
    if Table.ASSET_EVENT in tables:
        yield from cleaner.asset_events()
    if Table.BACKFILL in tables:
        yield from cleaner.sweep(Table.BACKFILL, retention.BACKFILLS)
    if Table.DAG_VERSION in tables:
        yield from cleaner.versions()
    if Table.AUDIT in tables:
        yield from cleaner.sweep(Table.AUDIT, retention.AUDIT)


class _Cleaner:
    def __init__(self, engine: Engine, cleaning: Cleaning, dry_run: bool) -> None:
        self._engine = engine
        self._database = engine.database
        self._dry_run = dry_run
        self._size = cleaning.batch_size
        self._tables = cleaning.tables | ({Table.TASK_LOG, Table.XCOM} if Table.RUN in cleaning.tables else set())
        with self._database.session() as session:
            self._frontiers = {dag.dag_id: _frontier(session, dag) for dag in _chosen_dags(session, cleaning)}
        self._given: dict[str, Any] = {
            "before": cleaning.before,
            "frontiers": as_json(self._frontiers),
            "only": None if cleaning.dag_ids is None else list(cleaning.dag_ids),
            "excluded": list(cleaning.excluded_dag_ids),
            "limit": self._size,
            "as_if_runs_were_gone": dry_run and Table.RUN in self._tables,
        }

    def runs(self) -> Iterator[Removed]:
        for dag_id, found in self._found(retention.OLD_RUNS_AFTER):
            assert dag_id is not None
            for batch in _batches(found, self._size):
                given = self._given_for(dag_id, batch)
                if self._dry_run:
                    logs = sum(run.log_chunks for run in batch) if Table.TASK_LOG in self._tables else 0
                    yield self._contents(batch) + Removed({Table.TASK_LOG: logs})
                    continue
                # Logs may be gigabytes, so they go first, and outside the lock.
                if Table.TASK_LOG in self._tables and any(run.log_chunks for run in batch):
                    yield from self._remove_logs(given)
                if self._contents(batch):
                    yield self._remove_runs_or_xcoms(dag_id, given)

    def asset_events(self) -> Iterator[Removed]:
        """Each asset keeps its latest, which tasks read through `inlet_events`."""
        with self._database.session() as session:
            latest = set(session.all(retention.LATEST_ASSET_EVENTS))
        yield from self.sweep(Table.ASSET_EVENT, retention.ASSET_EVENTS, spared=latest)

    def versions(self) -> Iterator[Removed]:
        yield from self.sweep(Table.DAG_VERSION, retention.VERSIONS)
        more = not self._dry_run
        while more:
            with self._database.transaction() as tx:
                tx.send(locks.CATALOG)
                tx.send(tallies.FORGET_DELETED_DAGS)
                more = bool(tx.all(retention.DELETE_SOME_SOURCES, limit=self._size))
            yield Removed()

    def sweep(self, table: Table, sweep: Sweep, spared: Container[int] = ()) -> Iterator[Removed]:
        for dag_id, found in self._found(sweep.after):
            batch = [row for row in found if row.id not in spared]
            count = len(batch)
            if batch and not self._dry_run:
                with self._database.transaction() as tx:
                    if table is Table.DAG_VERSION:
                        # A parse may be about to make it current again, or a run that has read it about to start.
                        tx.send(locks.CATALOG)
                        tx.send(locks.DAG, dag_id=dag_id)
                    count = len(tx.all(sweep.delete, **self._given_for(dag_id, batch)))
            yield Removed({table: count})

    def _found(self, statement: Statement[Old]) -> Iterator[tuple[str | None, list[Old]]]:
        """One pass over a table, a page at a time, and each page DAG by DAG."""
        after = 0
        while True:
            with self._database.session() as session:
                page = session.all(statement, **self._given, after=after)
            by_dag: dict[str | None, list[Old]] = defaultdict(list)
            for row in page:
                by_dag[row.dag_id].append(row)
            yield from by_dag.items()
            if len(page) < self._size:
                return
            after = page[-1].id

    def _given_for(self, dag_id: str | None, batch: Iterable[Old]) -> dict[str, Any]:
        """The parameters for one DAG's rows, without the frontiers of what may be thousands of others."""
        frontier = {dag_id: self._frontiers[dag_id]} if dag_id in self._frontiers else {}
        return self._given | {"frontiers": as_json(frontier), "ids": [row.id for row in batch]}

    def _remove_logs(self, given: dict[str, Any]) -> Iterator[Removed]:
        count = self._size
        while count == self._size:
            with self._database.session() as session:
                count = session.one(retention.DELETE_SOME_LOGS, **given)
            yield Removed({Table.TASK_LOG: count})

    def _remove_runs_or_xcoms(self, dag_id: str, given: dict[str, Any]) -> Removed:
        """Someone may have cleared one of them since it was found, so they are judged again under the lock."""
        with transition(self._engine, dag_id) as step:
            batch = step.tx.all(retention.STILL_OLD_RUNS, **given)
            delete = retention.DELETE_RUNS if Table.RUN in self._tables else retention.DELETE_XCOMS
            step.tx.send(delete, ids=[run.id for run in batch])
        return self._contents(batch)

    def _contents(self, batch: list[OldRun]) -> Removed:
        """What is to go of these runs, but for their logs."""
        rows = Removed()
        if Table.RUN in self._tables:
            rows.update({Table.RUN: len(batch), "task_instance": sum(run.tasks for run in batch)})
        if Table.XCOM in self._tables:
            rows[Table.XCOM] = sum(run.xcoms for run in batch)
        return +rows


def _chosen_dags(session: Session, cleaning: Cleaning) -> list[dags.DagRow]:
    # A misspelt exclusion would lose just what it was meant to keep.
    excluded = {require_dag(session, dag_id).dag_id for dag_id in cleaning.excluded_dag_ids}
    if cleaning.dag_ids is None:
        return [dag for dag in session.all(dags.ALL) if dag.dag_id not in excluded]
    return [require_dag(session, dag_id) for dag_id in cleaning.dag_ids if dag_id not in excluded]


def _frontier(session: Session, dag: dags.DagRow) -> datetime:
    """The date from which a DAG's runs are needed, however old they are."""
    frontier = _next_scheduled_date(dag)
    if count := dag.spec.max_consecutive_failed_dag_runs:
        latest = runs.find(session, RunQuery(dag_ids=(dag.dag_id,), newest_first=True, limit=count))
        return min([frontier, *(run.dated for run in latest)])
    return frontier


def _next_scheduled_date(dag: dags.DagRow) -> datetime:
    """The schedule passes over a date that has a run already, and would run it again if that were gone."""
    schedule, bounds = dag.spec.schedule, dag.spec.bounds
    if isinstance(schedule, Custom):
        # Only the user's code knows. It is no earlier than this.
        return dag.last_interval.start if dag.last_interval else bounds.earliest or _ALWAYS
    coming = timetables.timetable(schedule).next_run(dag.last_interval, bounds, dag.now)
    return coming.interval.start if coming else _NEVER


def _batches(found: list[OldRun], size: int) -> Iterator[list[OldRun]]:
    batch: list[OldRun] = []
    rows = 0
    for run in found:
        weight = max(run.tasks, run.xcoms, 1)
        if batch and rows + weight > size:
            yield batch
            batch, rows = [], 0
        batch.append(run)
        rows += weight
    yield batch
