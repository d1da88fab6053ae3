"""The client's backfills."""

from typing import Any, TypedDict, Unpack

from backbeat.client.arguments import Moment, member, moment
from backbeat.client.operations import Operations, operation
from backbeat.client.run import Run
from backbeat.engine import backfills as backfilling
from backbeat.engine.backfills import Action, BackfillRequest, PlannedDate, Reprocess
from backbeat.rules.access import Role
from backbeat.store import backfills
from backbeat.store.backfills import BackfillRecord


class BackfillOptions(TypedDict, total=False):
    max_active_runs: int | None
    run_backwards: bool
    reprocess_behavior: str
    """Which finished dates run again: "none", "failed" or "completed"."""
    conf: dict[str, Any] | None


class Backfills(Operations):
    def backfill(self, dag_id: str, start: Moment, end: Moment, **options: Unpack[BackfillOptions]) -> list[Run]:
        """The run of every scheduled date from `start` to `end`, made if need be. It does not wait for them."""
        return self.start_backfill(dag_id, start, end, **options)[1]

    @operation(Role.USER, audited=True)
    def start_backfill(
        self, dag_id: str, start: Moment, end: Moment, **options: Unpack[BackfillOptions]
    ) -> tuple[BackfillRecord, list[Run]]:
        """Like `backfill`, with the record by whose id it can be paused or cancelled."""
        record, planned = backfilling.start(self._engine, dag_id, self._backfill_request(dag_id, start, end, options))
        return record, [Run(self._link, each.run, created=each.action is Action.CREATE) for each in planned if each.run]

    @operation(Role.USER)
    def preview_backfill(
        self, dag_id: str, start: Moment, end: Moment, **options: Unpack[BackfillOptions]
    ) -> list[PlannedDate]:
        """What `backfill` would do with each date. It changes nothing."""
        return backfilling.preview(self._engine, dag_id, self._backfill_request(dag_id, start, end, options))

    @operation(Role.VIEWER)
    def backfills(self, dag_id: str | None = None) -> list[BackfillRecord]:
        with self._session() as session:
            return session.all(backfills.ALL, dag_id=dag_id)

    @operation(Role.USER, audited=True)
    def pause_backfill(self, backfill_id: int, paused: bool = True) -> None:
        """Start no more of its runs, until it is called with `paused=False`."""
        backfilling.update(self._engine, backfill_id, paused=paused)

    @operation(Role.USER, audited=True)
    def cancel_backfill(self, backfill_id: int) -> None:
        """Drop its runs that have not started. The others go on to their end."""
        backfilling.cancel(self._engine, backfill_id)

    def _backfill_request(self, dag_id: str, start: Moment, end: Moment, options: BackfillOptions) -> BackfillRequest:
        dag = self._folder.dag(dag_id)
        return BackfillRequest(
            start=moment(start, dag),
            end=moment(end, dag),
            max_active_runs=options.get("max_active_runs"),
            run_backwards=options.get("run_backwards", False),
            reprocess=member(Reprocess, options.get("reprocess_behavior", "none")),
            conf=options.get("conf"),
        )
