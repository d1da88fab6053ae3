"""Long lists, a page at a time."""

from collections.abc import Callable
from typing import TypeVar

from backbeat.client.operations import Operations, operation
from backbeat.rules.access import Role
from backbeat.rules.records import AssetEventRecord
from backbeat.store import assets, listed_dags, listed_runs, listed_tasks
from backbeat.store.database import Session
from backbeat.store.listed_dags import ListedBackfill, ListedDag, ListedVersion
from backbeat.store.listed_runs import LastEvent, ListedAssetEvent, ListedRun, ListedXCom, PoolUse, RunCounts
from backbeat.store.listed_tasks import ListedTask
from backbeat.store.paging import Page, Paging

Item = TypeVar("Item")


class Listing(Operations):
    @operation(Role.VIEWER)
    def dags(self, paging: Paging) -> Page[ListedDag]:
        return self._page(listed_dags.dags, paging)

    @operation(Role.VIEWER)
    def versions(self, paging: Paging) -> Page[ListedVersion]:
        return self._page(listed_dags.versions, paging)

    @operation(Role.VIEWER)
    def backfills(self, paging: Paging) -> Page[ListedBackfill]:
        return self._page(listed_dags.backfills, paging)

    @operation(Role.VIEWER)
    def runs(self, paging: Paging) -> Page[ListedRun]:
        return self._page(listed_runs.runs, paging)

    @operation(Role.VIEWER)
    def tasks(self, paging: Paging) -> Page[ListedTask]:
        return self._page(listed_tasks.tasks, paging)

    @operation(Role.VIEWER)
    def xcoms(self, paging: Paging) -> Page[ListedXCom]:
        """Without their values."""
        return self._page(listed_runs.xcoms, paging)

    @operation(Role.VIEWER)
    def asset_events(self, paging: Paging) -> Page[ListedAssetEvent]:
        return self._page(listed_runs.asset_events, paging)

    @operation(Role.VIEWER)
    def triggering_events(self, dag_id: str, run_id: str) -> list[AssetEventRecord]:
        with self._session() as session:
            return session.all(assets.OF_RUN, dag_id=dag_id, run_id=run_id)

    @operation(Role.VIEWER)
    def last_asset_events(self, keys: list[str]) -> list[LastEvent]:
        with self._session() as session:
            return session.all(listed_runs.LAST_EVENTS, keys=keys)

    @operation(Role.VIEWER)
    def run_counts(self, dag_ids: list[str] | None = None) -> list[RunCounts]:
        with self._session() as session:
            return listed_runs.run_counts(session, dag_ids)

    @operation(Role.VIEWER)
    def pool_use(self) -> list[PoolUse]:
        with self._session() as session:
            return session.all(listed_runs.POOL_USE)

    def _page(self, find: Callable[[Session, Paging], Page[Item]], paging: Paging) -> Page[Item]:
        with self._session() as session:
            return find(session, paging)
