"""The operations that a `Run` is made of."""

from backbeat.client.operations import Operations, operation
from backbeat.engine import waiting
from backbeat.engine.engine import require_run
from backbeat.errors import NotFoundError
from backbeat.rules.access import Role
from backbeat.rules.graph import TaskKey
from backbeat.rules.records import RunQuery, TaskQuery, TaskRecord, XComQuery, XComRecord
from backbeat.store import callbacks, claims, logs, runs, tasks, xcoms
from backbeat.store.runs import RunRow


class History(Operations):
    @operation(Role.VIEWER)
    def record(self, dag_id: str, run_id: str) -> RunRow:
        with self._session() as session:
            return require_run(session, dag_id, run_id)

    @operation(Role.VIEWER)
    def records(self, run_pks: list[int]) -> list[RunRow]:
        """Those that have not been deleted."""
        with self._session() as session:
            return session.all(runs.SEVERAL, run_pks=run_pks)

    @operation(Role.VIEWER)
    def why(self, dag_id: str, run_id: str, task_id: str | None = None, map_index: int | None = None) -> str:
        return waiting.why(self._engine, dag_id, run_id, task_id, map_index)

    @operation(Role.VIEWER)
    def tasks(self, dag_id: str, run_id: str) -> list[TaskRecord]:
        with self._session() as session:
            return tasks.find(session, TaskQuery(runs=RunQuery(dag_ids=(dag_id,), run_ids=(run_id,))))

    @operation(Role.VIEWER)
    def task(self, dag_id: str, run_id: str, task_id: str, map_index: int) -> TaskRecord:
        this = RunQuery(dag_ids=(dag_id,), run_ids=(run_id,))
        with self._session() as session:
            found = tasks.find(session, TaskQuery(runs=this, task_ids=(task_id,), map_indexes=(map_index,)))
        if found:
            return found[0]
        self.record(dag_id, run_id)
        known = self.tasks(dag_id, run_id)
        if indexes := [task.map_index for task in known if task.task_id == task_id]:
            has = f"map indexes 0 to {max(indexes)}" if max(indexes) >= 0 else "no map indexes"
            raise NotFoundError(f"Task {task_id!r} has {has} in run {run_id!r}, and {map_index} was asked for.")
        raise NotFoundError.among("task", task_id, (task.task_id for task in known), where=f"run {run_id!r}")

    @operation(Role.VIEWER)
    def tries(self, run_pk: int, task_id: str, map_index: int) -> list[claims.TryRecord]:
        with self._session() as session:
            return session.all(claims.TRIES, **TaskKey(run_pk, task_id, map_index)._asdict())

    @operation(Role.VIEWER)
    def is_calling_back(self, run_pk: int) -> bool:
        with self._session() as session:
            return session.one(callbacks.ANY_OF_RUN, run_pk=run_pk) or self._engine.broker.is_calling_back(run_pk)

    @operation(Role.VIEWER)
    def xcoms(self, query: XComQuery) -> list[XComRecord]:
        with self._session() as session:
            return xcoms.find(session, query)

    @operation(Role.VIEWER)
    def read_log(
        self, run_pk: int, task_id: str, map_index: int, try_number: int, start: int, limit: int
    ) -> tuple[bytes, int]:
        where = {**TaskKey(run_pk, task_id, map_index)._asdict(), "try_number": try_number}
        with self._session() as session:
            size = session.one(logs.SIZE, **where)
            start = max(size + start, 0) if start < 0 else min(start, size)
            end = min(start + max(limit, 0), size)
            return session.one(logs.READ, **where, start=start, end=end), end
