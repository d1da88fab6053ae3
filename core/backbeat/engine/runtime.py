"""The supervisor's side of `authoring.runtime.Runtime`: the answers to what user code asks."""

import msgspec

from backbeat.engine import catalog, edits, triggering
from backbeat.engine.engine import Engine, require_dag, require_run
from backbeat.engine.selection import Selection
from backbeat.engine.transition import transition
from backbeat.engine.tries import Claim
from backbeat.engine.vault import VariableRecord, Vault
from backbeat.errors import ConflictError
from backbeat.rules.graph import Graph, TaskKey
from backbeat.rules.masking import Masker
from backbeat.rules.records import (
    AssetEventRecord,
    ConnectionRecord,
    DagRecord,
    RunQuery,
    RunRecord,
    RunRemarks,
    RunRequest,
    TaskQuery,
    TaskRecord,
    Triggered,
    XComQuery,
    XComRecord,
)
from backbeat.rules.states import RunState, TaskState
from backbeat.rules.work import XComWrite
from backbeat.store import assets, claims, dags, listed_runs, runs, tasks, xcoms
from backbeat.store.database import Session

_NOT_HELD = "this try has ended, or was cleared or marked."


class EngineRuntime:
    """Serves one process: a try (give its claim), a callback, the triggers, or a DAG file being parsed."""

    def __init__(self, engine: Engine, claim: Claim | None = None) -> None:
        self.masker = Masker()
        self._engine = engine
        self._session = engine.database.session
        self._claim = claim
        self.ended_as: TaskState | None = None
        """Set once the try's outcome is recorded. Its callbacks then act without a lease."""
        self._has_ended_itself = False

    def push_xcom(self, write: XComWrite) -> None:
        if self._claim is None:
            raise ConflictError("Only a running task can push an XCom.")
        if self.ended_as:
            self.set_xcom(self._claim.details.task, write)
            return
        with self._session() as session:
            held = {**self._claim.key._asdict(), "token": self._claim.token}
            if not session.first(xcoms.SAVE_IF_HELD, **held, **msgspec.structs.asdict(write)):
                raise ConflictError(f"XCom {write.key!r} was not stored: {_NOT_HELD}")

    def set_xcom(self, task: TaskRecord, write: XComWrite) -> None:
        if (claim := self._claim) is None:
            raise ConflictError("Only a running task can set an XCom.")
        # A token is taken away only under the lock of its DAG, so no write lands after that.
        with transition(self._engine, claim.details.run.dag_id) as step:
            key = TaskKey(require_run(step.tx, task.dag_id, task.run_id).id, task.task_id, task.map_index)
            if self._may_write(step.tx, claim):
                step.tx.send(xcoms.SAVE, **key._asdict(), **msgspec.structs.asdict(write))
            # A retry may begin before the last try's callback is done, and would have wiped its own XComs anyway.
            elif not (self.ended_as is TaskState.UP_FOR_RETRY and key == claim.key):
                raise ConflictError(f"XCom {write.key!r} was not stored: {_NOT_HELD}")

    def find_xcoms(self, query: XComQuery) -> list[XComRecord]:
        with self._session() as session:
            return xcoms.find(session, query)

    def count_xcoms(self, query: XComQuery) -> int:
        with self._session() as session:
            return xcoms.count(session, query)

    def get_variable(self, key: str) -> str | None:
        variable = Vault(self._engine).variable(key)
        return variable.value if variable else None

    def set_variable(self, key: str, value: str, description: str | None) -> None:
        Vault(self._engine).set_variables([VariableRecord(key, value, description)])

    def delete_variable(self, key: str) -> bool:
        return Vault(self._engine).delete_variable(key)

    def get_connection(self, conn_id: str) -> ConnectionRecord | None:
        return Vault(self._engine).connection(conn_id)

    def get_dag(self, dag_id: str) -> DagRecord | None:
        with self._session() as session:
            return session.first(dags.GET, dag_id=dag_id)

    def get_graph(self, version_id: int) -> Graph:
        return self._engine.cached_topology(version_id).graph

    def find_runs(self, query: RunQuery) -> list[RunRecord]:
        with self._session() as session:
            return list(runs.find(session, query))

    def get_run_remarks(self, dag_id: str, run_id: str) -> RunRemarks:
        with self._session() as session:
            return listed_runs.remarks(session, dag_id, run_id)

    def find_tasks(self, query: TaskQuery) -> list[TaskRecord]:
        with self._session() as session:
            return tasks.find(session, query)

    def trigger(self, dag_id: str, request: RunRequest) -> Triggered:
        self._require_lease()
        with self._session() as session:
            dag = require_dag(session, dag_id)
        return triggering.trigger(self._engine, dag, [request], scope=self._scope)[0]

    def clear_run(self, dag_id: str, run_id: str) -> None:
        self._require_right_to_edit()
        self._clear(dag_id, RunQuery(dag_ids=(dag_id,), run_ids=(run_id,)), Selection())

    def clear_tasks(
        self,
        dag_id: str,
        run_ids: tuple[str, ...],
        task_ids: tuple[str, ...],
        map_indexes: tuple[int, ...] | None,
        only_failed: bool,
        only_running: bool,
    ) -> int:
        self._require_lease()
        query = RunQuery(dag_ids=(dag_id,), run_ids=run_ids)
        selection = Selection(
            task_ids=task_ids, map_indexes=map_indexes, only_failed=only_failed, only_running=only_running
        )
        return len(self._clear(dag_id, query, selection))

    def mark_run(self, dag_id: str, run_id: str, state: RunState) -> None:
        self._require_right_to_edit()
        edits.mark_run(self._engine, dag_id, run_id, state)
        self._note_edit_of(dag_id, run_id)

    def set_task_state(self, task: TaskRecord, state: TaskState) -> None:
        query = RunQuery(dag_ids=(task.dag_id,), run_ids=(task.run_id,))
        selection = Selection(task_ids=(task.task_id,), map_indexes=(task.map_index,))
        self._require_right_to_edit()
        if state is TaskState.NONE:
            self._clear(task.dag_id, query, selection)
        else:
            edits.mark(self._engine, task.dag_id, query, selection, state, dry_run=False)
            self._note_edit_of(task.dag_id, task.run_id, task.task_id, task.map_index)

    def set_paused(self, dag_id: str, paused: bool) -> None:
        self._require_lease()
        catalog.set_paused(self._engine, dag_id, paused)

    def find_asset_events(self, key: str) -> list[AssetEventRecord]:
        with self._session() as session:
            return session.all(assets.WITH_KEY, key=key)

    def find_triggering_events(self, dag_id: str, run_id: str) -> list[AssetEventRecord]:
        with self._session() as session:
            return session.all(assets.OF_RUN, dag_id=dag_id, run_id=run_id)

    def mask(self, secrets: list[str]) -> None:
        self.masker.add(secrets)

    def _clear(self, dag_id: str, query: RunQuery, selection: Selection) -> list[edits.Touched]:
        cleared = edits.clear(self._engine, dag_id, query, selection, dry_run=False, scope=self._scope)
        for each in cleared:
            self._note_edit_of(each.dag_id, each.run_id, each.task_id, each.map_index)
        return cleared

    def _may_write(self, session: Session, claim: Claim) -> bool:
        if self.ended_as is None:
            return _is_held(session, claim)
        ending = {"try_number": claim.details.task.try_number, "state": self.ended_as}
        return bool(session.first(claims.IS_AS_RECORDED, **claim.key._asdict(), **ending))

    def _require_right_to_edit(self) -> None:
        """A loop that marks or clears a run's tasks may come to its own, and is allowed to finish."""
        if not self._has_ended_itself:
            self._require_lease()

    def _note_edit_of(self, *subject: object) -> None:
        """`subject` is a run or an instance."""
        if own := self._claim and self._claim.details.task:
            self._has_ended_itself |= subject == (own.dag_id, own.run_id, own.task_id, own.map_index)[: len(subject)]

    def _require_lease(self) -> None:
        if self._claim and not self.ended_as:
            with self._session() as session:
                if not _is_held(session, self._claim):
                    raise ConflictError(f"Nothing was changed: {_NOT_HELD}")

    @property
    def _scope(self) -> str:
        """A run that a task starts is served by whoever serves the task."""
        return self._claim.details.run.scope if self._claim else ""


def _is_held(session: Session, claim: Claim) -> bool:
    return bool(session.all(claims.STILL_HELD, **claims.columns({claim.token: claim.key})))
