"""Writing what was read from Airflow into an installation, and noting what stays behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from backbeat.client import Client
from backbeat.engine import adoption, catalog
from backbeat.engine.pools import PoolSize
from backbeat.importing.history import AirflowDag, History
from backbeat.importing.report import Report
from backbeat.importing.resources import Resources
from backbeat.rules.graph import DEFAULT_POOL
from backbeat.rules.schedule import CronInterval, CronTrigger, DeltaInterval, DeltaTrigger
from backbeat.store import dags, imported, pools
from backbeat.store.dags import DagRow
from backbeat.store.database import as_json

Thing = TypeVar("Thing")


@dataclass(frozen=True, kw_only=True)
class Options:
    fernet_key: str | None = None
    dag_ids: tuple[str, ...] = ()
    """Empty means all."""
    dry_run: bool = False
    overwrite: bool = False
    """Airflow's values also replace Variables, Connections, pools and pauses that differ here."""
    keep_paused: bool = False


class Transfer:
    def __init__(self, history: History, options: Options, client: Client, on_runs: Callable[[int], object]) -> None:
        self._options = options
        self._writes = not options.dry_run
        self._history = history
        self._client = client
        self._engine = client.installation.engine
        self._on_runs = on_runs
        self.report = Report(history.version)

    def resources(self, theirs: Resources) -> None:
        self.report.locked = theirs.locked
        vault = self._client.vault
        variables = self._news("Variable", theirs.variables, {each.key: each for each in vault.variables()})
        connections = self._news("Connection", theirs.connections, {each.conn_id: each for each in vault.connections()})
        sizes = {
            pool.name: PoolSize(pool.name, pool.slots, pool.description, pool.include_deferred)
            for pool in self._client.pools()
            if (pool.name, pool.slots) != (DEFAULT_POOL, pools.UNLIMITED)
        }
        new_pools = self._news("pool", theirs.pools, sizes)
        if self._writes:
            vault.set_variables(variables)
            vault.set_connections(connections)
            self._client.set_pools(new_pools)

    def dag(self, theirs: AirflowDag) -> None:
        """It is paused first and unpaused last, so that its schedule never sees half of its past."""
        ours = self._stored(theirs.dag_id)
        graph = ours and self._engine.cached_topology(ours.version_id).graph
        is_loaded = bool(ours and graph and (graph.tasks or not ours.is_stale))
        if not (is_loaded or theirs.is_current):
            self.report.runs_of_deleted_dags += theirs.finished_runs
            self._on_runs(theirs.finished_runs)
            return
        if ours is None and self._writes:
            adoption.reserve(self._engine, theirs.dag_id, theirs.filepath)
        paused = self._pause_to_set(theirs, ours)
        if paused and self._writes:
            catalog.set_paused(self._engine, theirs.dag_id, True)
        self._take_place(theirs.dag_id)
        if ours and is_loaded:
            self._runs(ours)
            self._compare_rules(ours)
        else:
            self.report.not_loaded.append(theirs.dag_id)
            self._on_runs(theirs.finished_runs)
        if paused is False:
            self.report.unpaused.append(theirs.dag_id)
            if self._writes:
                catalog.set_paused(self._engine, theirs.dag_id, False)

    def _news(self, noun: str, theirs: Mapping[str, Thing], ours: Mapping[str, Thing]) -> list[Thing]:
        news = []
        for name, thing in theirs.items():
            if ours.get(name) == thing:
                self.report.present[noun] += 1
            elif name in ours and not self._options.overwrite:
                self.report.kept[noun].append(name)
            else:
                news.append(thing)
        self.report.brought[noun] += len(news)
        return news

    def _stored(self, dag_id: str) -> DagRow | None:
        with self._engine.database.session() as session:
            return session.first(dags.GET, dag_id=dag_id)

    def _pause_to_set(self, theirs: AirflowDag, ours: DagRow | None) -> bool | None:
        """None if it stays as it is. A DAG that has run here has moved, and Airflow no longer speaks for it."""
        paused = theirs.is_paused or self._options.keep_paused
        with self._engine.database.session() as session:
            has_moved = session.one(imported.HAS_RUN_HERE, dag_id=theirs.dag_id)
        if paused == (ours is None or ours.is_paused):
            return None
        if has_moved and not self._options.overwrite:
            self.report.kept["paused flag"].append(theirs.dag_id)
            return None
        return paused

    def _take_place(self, dag_id: str) -> None:
        last = self._history.last_interval(dag_id)
        if last and self._writes:
            adoption.continue_after(self._engine, dag_id, last)
        for run in self._history.unfinished_runs(dag_id):
            self.report.unfinished.append(run)
            if last and run.is_automated and run.logical_date and run.logical_date < last.start:
                self.report.passed_over.append(run)

    def _runs(self, dag: DagRow) -> None:
        known = self._engine.cached_topology(dag.version_id).tasks
        self.report.pickled_confs += self._history.count_pickled_confs(dag.dag_id)
        for page in self._history.finished_runs(dag.dag_id):
            with self._engine.database.session() as session:
                wanted = set(session.all(imported.WANTED, dag_id=dag.dag_id, runs=as_json(page)))
            self.report.present["run"] += len(page) - len(wanted)
            for runs, tasks in self._history.with_tasks(dag.dag_id, [run for run in page if run.run_id in wanted]):
                placed = [task for task in tasks if task.task_id in known]
                self.report.unknown_tasks |= {f"{dag.dag_id}.{t.task_id}" for t in tasks if t.task_id not in known}
                if self._writes:
                    adoption.add_runs(self._engine, dag.dag_id, dag.version_id, runs, placed)
                self.report.brought.update({"run": len(runs), "task state": len(placed)})
            self._on_runs(len(page))

    def _compare_rules(self, dag: DagRow) -> None:
        """Under one version's rules a scheduled run covers a span, and under the other's a moment."""
        last = self._history.last_interval(dag.dag_id)
        schedule = dag.spec.schedule
        if last and isinstance(schedule, CronInterval | DeltaInterval | CronTrigger | DeltaTrigger):
            sample = self._engine.timetable(dag).manual_interval(last.end)
            if (sample.start == sample.end) != (last.start == last.end):
                self.report.other_rules.append(dag.dag_id)
