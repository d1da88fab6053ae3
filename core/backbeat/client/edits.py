"""The client's changes to runs: clearing, marking, notes, XComs, asset events and deleting."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import msgspec

from backbeat.client.arguments import Moment, member, moment
from backbeat.client.history import History
from backbeat.client.operations import Operations, operation
from backbeat.engine import assets, edits
from backbeat.engine.edits import Touched
from backbeat.engine.engine import require_dag, require_run
from backbeat.engine.selection import Selection
from backbeat.engine.transition import transition
from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules import xcom
from backbeat.rules.access import Role
from backbeat.rules.graph import UNMAPPED, AssetSpec
from backbeat.rules.records import AssetEventRecord, RunQuery
from backbeat.rules.states import RunState, TaskState
from backbeat.rules.work import AssetUpdate
from backbeat.store import listed_runs, notes, xcoms
from backbeat.store.database import as_json

MAX_XCOM_KEY_LENGTH = 512
MAX_EXTRA_BYTES = xcom.MAX_XCOM_BYTES


class Which(TypedDict, total=False):
    """Which runs, and which of their tasks. Whatever is left out means all."""

    run_id: str | None
    start_date: Moment | None
    end_date: Moment | None
    task_ids: Sequence[str] | None
    pattern: str | None
    map_indexes: Sequence[int] | None
    upstream: bool
    downstream: bool
    only_failed: bool
    only_running: bool


class Edits(Operations):
    @operation(Role.USER, audited=True)
    def clear(self, dag_id: str, *, dry_run: bool = False, **which: Unpack[Which]) -> list[Touched]:
        """Run tasks again, and return them. A running one is stopped first. Earlier tries and logs are kept."""
        return edits.clear(self._engine, dag_id, *self._which(dag_id, which), dry_run=dry_run)

    @operation(Role.USER, audited=True)
    def mark(self, dag_id: str, state: str, *, dry_run: bool = False, **which: Unpack[Which]) -> list[Touched]:
        """Mark tasks as success, failed or skipped, and return those that this changes."""
        wanted = member(TaskState, state)
        return edits.mark(self._engine, dag_id, *self._which(dag_id, which), wanted, dry_run=dry_run)

    @operation(Role.USER, audited=True)
    def mark_run(self, dag_id: str, run_id: str, state: str) -> None:
        """End a run: `success` marks its tasks so, and `failed` stops the unfinished ones. Teardowns still run."""
        edits.mark_run(self._engine, dag_id, run_id, member(RunState, state))

    @operation(Role.USER, audited=True)
    def reopen_run(self, dag_id: str, run_id: str) -> None:
        """Queue a finished run again and clear none of its tasks, so that only those that are new to its DAG run."""
        with transition(self._engine, dag_id) as step:
            edits.clear_instances(step, require_run(step.tx, dag_id, run_id), [])

    @operation(Role.USER, audited=True)
    def set_note(self, dag_id: str, run_id: str, text: str, task_id: str = "", map_index: int = UNMAPPED) -> None:
        """Write a note on a run, or on one of its tasks."""
        with self._session() as session:
            notes.save(session, text, require_run(session, dag_id, run_id).id, task_id, map_index)

    @operation(Role.USER, audited=True)
    def set_xcom(self, dag_id: str, run_id: str, task_id: str, key: str, value: Any, map_index: int = UNMAPPED) -> None:
        if not 0 < len(key) <= MAX_XCOM_KEY_LENGTH:
            raise InvalidInputError(f"An XCom's key must be 1 to {MAX_XCOM_KEY_LENGTH} characters.")
        History(self._link).task(dag_id, run_id, task_id, map_index)
        write = msgspec.structs.asdict(xcom.prepare_write(key, value))
        with self._session() as session:
            run = require_run(session, dag_id, run_id)
            session.send(xcoms.SAVE, run_pk=run.id, task_id=task_id, map_index=map_index, **write)

    @operation(Role.USER, audited=True)
    def delete_xcom(self, dag_id: str, run_id: str, task_id: str, key: str, map_index: int = UNMAPPED) -> None:
        with self._session() as session:
            run = require_run(session, dag_id, run_id)
            if not session.first(listed_runs.DELETE_XCOM, run_pk=run.id, task_id=task_id, map_index=map_index, key=key):
                raise NotFoundError(f"Task {task_id!r} has no XCom {key!r} in run {run_id!r}.")

    @operation(Role.USER, audited=True)
    def emit_asset_event(self, asset: AssetSpec, extra: dict[str, Any] | None = None) -> AssetEventRecord:
        """Say that an asset has been updated, which starts the DAGs that are scheduled on it."""
        if len(as_json(extra).encode()) > MAX_EXTRA_BYTES:
            raise InvalidInputError(f"An asset event's extra is over the limit of {MAX_EXTRA_BYTES:,} bytes of JSON.")
        with self._session() as session:
            return assets.emit(session, AssetUpdate(asset, extra or {}))

    @operation(Role.USER, audited=True)
    def delete_run(self, dag_id: str, run_id: str) -> None:
        """With its tasks, logs and XComs. A run that is going is refused."""
        edits.delete_run(self._engine, dag_id, run_id)

    @operation(Role.USER, audited=True)
    def delete_dag(self, dag_id: str) -> None:
        """With all of its history. If its file is still there, it comes back as a new DAG."""
        edits.delete_dag(self._engine, dag_id)

    def _which(self, dag_id: str, which: Which) -> tuple[RunQuery, Selection]:
        with self._session() as session:
            dag = require_dag(session, dag_id)
        given: dict[str, Any] = {name: value for name, value in which.items() if value is not None}
        run_id, start, end = (given.pop(name, None) for name in ("run_id", "start_date", "end_date"))
        query = RunQuery(
            dag_ids=(dag_id,),
            run_ids=None if run_id is None else (run_id,),
            earliest=None if start is None else moment(start, dag),
            latest=None if end is None else moment(end, dag),
        )
        if query.earliest and query.latest and query.latest < query.earliest:
            raise InvalidInputError(f"The end ({end}) is before the start ({start}).")
        try:
            return query, msgspec.convert(given, Selection)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"These tasks cannot be selected: {error}.") from None
