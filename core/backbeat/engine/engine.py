"""One process's handle on an installation."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from backbeat.errors import NotFoundError
from backbeat.rules import timetables
from backbeat.rules.records import DagRecord
from backbeat.rules.schedule import Custom, Timetable
from backbeat.rules.topology import Topology
from backbeat.store import dags, runs, secrets
from backbeat.store.database import Database, Session
from backbeat.store.migrate import require_current

if TYPE_CHECKING:
    from backbeat.engine.broker import Broker

CACHED_GRAPHS = 2048


class Engine:
    """`custom_timetable` gives the timetable of a DAG whose schedule is user code, which cannot run in here."""

    def __init__(
        self,
        database_url: str,
        broker_url: str,
        secret_key: str,
        custom_timetable: Callable[[DagRecord], Timetable],
        *,
        connections: int = 8,
        direct_database_url: str | None = None,
    ) -> None:
        self.database = Database(database_url, connections=connections, direct_url=direct_database_url)
        self.cipher = secrets.Cipher(secret_key)
        self._broker_url = broker_url
        self._custom_timetable = custom_timetable
        self._topologies: dict[int, Topology] = {}

    @functools.cached_property
    def broker(self) -> "Broker":
        # Commands that only read need not pay for importing Celery.
        from backbeat.engine.broker import Broker

        return Broker(self._broker_url)

    def check_key(self) -> None:
        with self.database.session() as session:
            if stored := session.first(secrets.KEY_CHECK, key_check=self.cipher.encrypt(b"backbeat")):
                self.cipher.decrypt(stored)

    def check(self) -> None:
        """Raise unless the database answers, has this release's schema, and was set up with this key."""
        require_current(self.database)
        self.check_key()

    def topology(self, session: Session, version_id: int) -> Topology:
        if (topology := self._topologies.get(version_id)) is None:
            topology = Topology(session.one(dags.GRAPH, version_id=version_id))
            if len(self._topologies) >= CACHED_GRAPHS:
                self._topologies.clear()
            self._topologies[version_id] = topology
        return topology

    def cached_topology(self, version_id: int) -> Topology:
        """For callers that hold no session."""
        if topology := self._topologies.get(version_id):
            return topology
        with self.database.session() as session:
            return self.topology(session, version_id)

    def timetable(self, dag: DagRecord) -> Timetable:
        schedule = dag.spec.schedule
        return self._custom_timetable(dag) if isinstance(schedule, Custom) else timetables.timetable(schedule)

    def close(self) -> None:
        self.database.close()
        if "broker" in vars(self):
            self.broker.close()


def require_dag(session: Session, dag_id: str) -> dags.DagRow:
    if dag := session.first(dags.GET, dag_id=dag_id):
        return dag
    raise NotFoundError.among("DAG", dag_id, session.all(dags.LIVE_IDS))


def require_run(session: Session, dag_id: str, run_id: str) -> runs.RunRow:
    if run := session.first(runs.NAMED, dag_id=dag_id, run_id=run_id):
        return run
    require_dag(session, dag_id)
    raise NotFoundError(f"There is no run {run_id!r} in DAG {dag_id!r}.")
