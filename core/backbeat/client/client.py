"""Everything that can be asked of an installation."""

import atexit
import contextlib
import dataclasses
import getpass
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, cast

from backbeat.client.accounts import Accounts
from backbeat.client.arguments import Moment, moment
from backbeat.client.backfills import BackfillOptions, Backfills
from backbeat.client.edits import Edits, Which
from backbeat.client.folder import Folder
from backbeat.client.history import History
from backbeat.client.listing import Listing
from backbeat.client.logins import Logins
from backbeat.client.metrics import Metrics
from backbeat.client.operations import Direct, Operations, operation
from backbeat.client.overview import Overview
from backbeat.client.retention import Retention
from backbeat.client.run import Run, wait_for
from backbeat.client.summaries import Summaries
from backbeat.client.vault import Vault
from backbeat.engine import catalog, edits, triggering, waiting
from backbeat.engine import pools as pooling
from backbeat.engine.backfills import MAX_RUNS
from backbeat.engine.pools import PoolSize
from backbeat.engine.vault import VariableRecord
from backbeat.errors import ConflictError, InvalidInputError
from backbeat.installation import open_installation
from backbeat.rules.access import Actor, Role
from backbeat.rules.graph import Graph
from backbeat.rules.records import ConnectionRecord, DagRecord, RunQuery, RunRequest, Triggered
from backbeat.rules.schedule import Interval, RunInfo
from backbeat.rules.work import Outcome
from backbeat.settings import Settings
from backbeat.store import audit, dags, pools, runs, services
from backbeat.store.audit import AuditQuery, AuditRecord
from backbeat.store.dags import DagRow, ImportErrorRecord
from backbeat.store.database import Session
from backbeat.store.paging import Page
from backbeat.store.pools import PoolRecord
from backbeat.store.runs import RunRow
from backbeat.store.services import ServiceRecord

__all__ = ["BackfillOptions", "Client", "Moment", "Which"]

log = logging.getLogger("backbeat")


class Client(Backfills, Edits):
    """Uses the same settings as the CLI or, given a `url` and a `token`, a web server. Threads may share it."""

    def __init__(self, *, settings: Settings | None = None, url: str | None = None, token: str | None = None) -> None:
        with contextlib.ExitStack() as stack:
            if url is None and token is None:
                super().__init__(_connect(stack, settings or Settings.load()))
            elif url is None or token is None or settings is not None:
                raise InvalidInputError("A client takes either settings, or both a url and a token.")
            else:
                from backbeat.client.remote import WebServer

                super().__init__(stack.enter_context(contextlib.closing(WebServer(url, token))))
            self._close = stack.pop_all().close
        atexit.register(self._close)

    @classmethod
    def over(cls, link: Direct) -> Self:
        """A client on connections that somebody else has opened, and will close."""
        client = cls.__new__(cls)
        Operations.__init__(client, link)
        client._close = lambda: None
        return client

    def telling(self, notice: Callable[[str], object]) -> Self:
        """This client, with its warnings given to `notice`."""
        return self.over(dataclasses.replace(self._direct, notice=notice))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connections, and of the embedded servers. It happens by itself when the program ends."""
        atexit.unregister(self._close)
        self._close()

    @property
    def vault(self) -> Vault:
        """Variables and Connections."""
        return Vault(self._link)

    @property
    def accounts(self) -> Accounts:
        """Users and tokens."""
        return Accounts(self._link)

    @property
    def retention(self) -> Retention:
        """Removing old history."""
        return Retention(self._link)

    @property
    def metrics(self) -> Metrics:
        """The figures that Prometheus reads."""
        return Metrics(self._link)

    @property
    def overview(self) -> Overview:
        """What failed, runs or is late, across all DAGs."""
        return Overview(self._link)

    @property
    def summaries(self) -> Summaries:
        """A DAG's runs and tasks, summed up."""
        return Summaries(self._link)

    @property
    def listing(self) -> Listing:
        """Long lists, filtered and a page at a time."""
        return Listing(self._link)

    @operation(Role.USER)
    def sync(self) -> None:
        """Return once the stored DAGs and import errors are those of the folder as it is now."""
        self._folder.sync()

    @operation(Role.VIEWER)
    def dags(self) -> list[DagRecord]:
        """Those that the folder defines now, paused or not."""
        self._folder.sync_unless_scheduled()
        with self._session() as session:
            return [dag for dag in session.all(dags.ALL) if not dag.is_stale]

    @operation(Role.VIEWER)
    def dag(self, dag_id: str) -> DagRecord:
        """Also one whose file is gone or broken, with `is_stale` true. Raises NotFoundError."""
        return self._folder.dag(dag_id)

    @operation(Role.VIEWER)
    def graph(self, dag_id: str) -> Graph:
        """The tasks and edges of its current version."""
        return self._engine.cached_topology(self.dag(dag_id).version_id).graph

    @operation(Role.VIEWER)
    def import_errors(self) -> list[ImportErrorRecord]:
        """One for each file that does not load."""
        self._folder.sync_unless_scheduled()
        with self._session() as session:
            return session.all(dags.IMPORT_ERRORS)

    @operation(Role.USER, audited=True)
    def pause(self, dag_id: str) -> None:
        catalog.set_paused(self._engine, self.dag(dag_id).dag_id, True)

    @operation(Role.USER, audited=True)
    def unpause(self, dag_id: str) -> None:
        catalog.set_paused(self._engine, self.dag(dag_id).dag_id, False)

    def coming_runs(self, dag_id: str) -> Iterator[RunInfo]:
        """The runs that the schedule will make next, paused or not. Those whose `run_after` has passed are catch-up."""
        if not isinstance(self._link, Direct):
            seen = 0
            while batch := self._coming_runs(dag_id, seen, 2 * seen + 10):
                yield from batch
                seen += len(batch)
            return
        dag = self._folder.dag(dag_id)
        timetable = self._engine.timetable(dag)
        info = timetable.next_run(dag.last_interval, dag.spec.bounds, dag.now)
        while info is not None:
            yield info
            info = timetable.next_run(info.interval, dag.spec.bounds, max(dag.now, info.run_after))

    @operation(Role.VIEWER)
    def _coming_runs(self, dag_id: str, start: int, stop: int) -> list[RunInfo]:
        if not 0 <= start < min(stop, MAX_RUNS):
            raise InvalidInputError(f"A web server looks at most {MAX_RUNS:,} runs ahead.")
        return list(itertools.islice(self.coming_runs(dag_id), start, min(stop, MAX_RUNS)))

    @operation(Role.USER)
    def trigger(
        self,
        dag_id: str,
        conf: dict[str, Any] | None = None,
        *,
        logical_date: Moment | None = None,
        run_id: str | None = None,
        run_after: Moment | None = None,
        data_interval: Interval | None = None,
        note: str | None = None,
    ) -> Run:
        """Start a run. If there is one with that `run_id` already, return it, with `created` false."""
        dag = self._folder.dag(dag_id)
        if data_interval and (logical_date is None or data_interval.end < data_interval.start):
            raise InvalidInputError("A data_interval needs a logical_date, and cannot end before it starts.")
        request = RunRequest(
            run_id=run_id,
            interval=data_interval,
            logical_date=None if logical_date is None else moment(logical_date, dag),
            run_after=None if run_after is None else moment(run_after, dag),
            conf={} if conf is None else conf,
            note=note,
        )
        [run] = self._trigger(dag, [request])
        if run_id is not None and run.run_id != run_id:
            raise ConflictError(f"DAG {dag_id!r} already has a run for that logical date: {run.run_id!r}.")
        return run

    @operation(Role.USER)
    def trigger_many(self, dag_id: str, confs: Iterable[dict[str, Any] | None]) -> list[Run]:
        """A run for each conf, each with its own id and date: all of them or, if one is refused, none."""
        requests = [RunRequest(conf={} if conf is None else conf) for conf in confs]
        if len(requests) > MAX_RUNS:
            raise InvalidInputError(f"{len(requests):,} runs are over the limit of {MAX_RUNS:,} for one call.")
        return self._trigger(self._folder.dag(dag_id), requests, always_dated=True)

    @operation(Role.USER, audited=True)
    def test(self, dag_id: str, logical_date: Moment | None = None, conf: dict[str, Any] | None = None) -> Run:
        """Start a run at once, paused or not. A run that has that date already is cleared and run again."""
        dag, conf = self._folder.dag(dag_id), {} if conf is None else conf
        request = RunRequest(logical_date=None if logical_date is None else moment(logical_date, dag), conf=conf)
        [run] = self._trigger(dag, [request], always_dated=True, ignores_pause=True)
        if not run.created:
            edits.rerun_regardless(self._engine, run.record, conf)
        return run.refresh()

    def test_task(
        self,
        dag_id: str,
        task_id: str,
        date_or_run_id: str | None = None,
        *,
        conf: dict[str, Any] | None = None,
        map_index: int | None = None,
        output: Callable[[bytes], object] = lambda _data: None,
        render_only: bool = False,
    ) -> Outcome:
        """Run one task on this machine, whatever it depends on, and record nothing. `output` gets what it prints."""
        from backbeat.client.task_test import TaskTest, assignment_for

        dag = triggering.require_runnable(self._folder.dag(dag_id))
        assignment = assignment_for(self._engine, dag, task_id, date_or_run_id, conf, map_index)
        return TaskTest(self.installation, dag.filepath, assignment, output).run(render_only=render_only)

    def run(self, dag_id: str, run_id: str) -> Run:
        """Raises NotFoundError."""
        return Run(self._link, History(self._link).record(dag_id, run_id))

    def runs(self, dag_id: str) -> list[Run]:
        """All of them, by date."""
        found = self.find_runs(RunQuery(dag_ids=(dag_id,)))
        if not found:
            self.dag(dag_id)
        return found

    @operation(Role.VIEWER)
    def find_runs(self, query: RunQuery) -> list[Run]:
        with self._session() as session:
            return [Run(self._link, record) for record in runs.find(session, query)]

    def wait(
        self,
        awaited: Iterable[Run],
        *,
        timeout: float | None = None,
        on_end: Callable[[Run], object] = lambda _run: None,
        on_notice: Callable[[str], object] = log.warning,
    ) -> None:
        """`Run.wait` for many. `on_notice` hears of what holds them up and needs a person, such as having no worker."""
        by_key = {run.record.id: run for run in awaited}

        def ended(record: RunRow) -> None:
            by_key[record.id].record = record
            on_end(by_key[record.id])

        wait_for(self._link, (run.record for run in by_key.values()), timeout, ended, on_notice)

    @operation(Role.VIEWER)
    def pools(self) -> list[PoolRecord]:
        with self._session() as session:
            return session.all(pools.ALL, scope="")

    def set_pool(
        self, name: str, slots: int, description: str | None = None, *, include_deferred: bool = False
    ) -> None:
        """Make or resize it. -1 slots is unlimited."""
        self.set_pools([PoolSize(name, slots, description, include_deferred)])

    @operation(Role.OP, audited=True)
    def set_pools(self, sizes: Sequence[PoolSize]) -> None:
        """All of them or, if one is refused, none."""
        pooling.save(self._engine, sizes)

    @operation(Role.OP, audited=True)
    def delete_pool(self, name: str) -> None:
        """Any but the default pool."""
        pooling.delete(self._engine, name)

    def set_variable(self, key: str, value: str, description: str | None = None) -> None:
        """Make or replace it. `vault` has the other calls on Variables."""
        self.vault.set_variables([VariableRecord(key, value, description)])

    def set_connection(self, connection: ConnectionRecord) -> None:
        """Make or replace it. `vault` has the other calls on Connections."""
        self.vault.set_connections([connection])

    @operation(Role.VIEWER)
    def services(self) -> list[ServiceRecord]:
        """The schedulers and workers that are alive."""
        with self._session() as session:
            return session.all(services.LIVE)

    @operation(Role.ADMIN)
    def audit_log(self, query: AuditQuery) -> Page[AuditRecord]:
        with self._session() as session:
            return audit.find(session, query)

    def _trigger(
        self, dag: DagRow, requests: Sequence[RunRequest], *, always_dated: bool = False, ignores_pause: bool = False
    ) -> list[Run]:
        def audit(tx: Session, made: list[Triggered]) -> None:
            """In the trigger's own transaction, where it costs no round trip and no commit."""
            new = [each.run.run_id for each in made if each.created]
            if len(new) == 1:
                self._audit_in(tx, "trigger", dag.dag_id, new[0])
            elif new:
                self._audit_in(tx, "trigger_many", dag.dag_id, count=len(new), first=new[0], last=new[-1])

        made = triggering.trigger(
            self._engine, dag, requests, always_dated=always_dated, ignores_pause=ignores_pause, also=audit
        )
        if dag.is_paused and not ignores_pause:
            self._direct.notice(waiting.paused_message(dag.dag_id))
        return [Run(self._link, cast(RunRow, each.run), created=each.created) for each in made]


def _connect(stack: contextlib.ExitStack, settings: Settings) -> Direct:
    installation = stack.enter_context(open_installation(settings))
    installation.engine.check()
    folder = stack.enter_context(contextlib.closing(Folder(installation)))
    actor = Actor(_system_user(), Role.ADMIN, "local")
    return Direct(installation, folder, Logins(installation.engine.database), actor, log.warning)


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return str(os.getuid())
