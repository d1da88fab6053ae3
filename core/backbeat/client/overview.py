"""The whole installation at a glance. Every role may see it."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from backbeat.client.operations import Operations
from backbeat.errors import UnavailableError
from backbeat.rules.records import AssetEventRecord
from backbeat.rules.states import TaskState
from backbeat.store import changes, dags, overview, services
from backbeat.store.overview import Culprit, LateDag, LateTask, ListedDag, QueueLoad, Showing, SomeRuns

FAILED_WITHIN_SECONDS = 24 * 60 * 60
LATE_AFTER_SECONDS = 60


class Watched(NamedTuple):
    dag_id: str
    run_id: str | None = None


class Queue(QueueLoad, frozen=True):
    workers: int


class Health(Struct, frozen=True):
    schedulers: list[services.ServiceRecord]
    workers: list[services.ServiceRecord]
    queues: list[Queue]
    broker_error: str | None


class Activity(Struct, frozen=True):
    failed: SomeRuns
    culprits: dict[int, Culprit]
    """By run, like `progress`."""
    running: SomeRuns
    progress: dict[int, Counter[TaskState]]
    overdue: SomeRuns
    """Runs that were made and have not started."""
    late: list[LateDag]
    """DAGs whose next run is due and has not been made."""
    past_sla: list[LateTask]
    import_errors: list[dags.ImportErrorRecord]
    has_dags: bool


class AssetSummary(Struct):
    name: str
    uri: str | None
    producers: list[str] = []
    consumers: list[str] = []
    """DAG ids, like `producers`."""

    @property
    def key(self) -> str:
        return f"uri:{self.uri}" if self.uri else f"name:{self.name}"


class Overview(Operations):
    def activity(self, limit: int) -> Activity:
        """`limit` applies to each list of runs."""
        with self._session() as session:
            failed = session.one(overview.FAILED_LATELY, seconds=FAILED_WITHIN_SECONDS, limit=limit)
            culprits = session.all(overview.CULPRITS, run_pks=[run.id for run in failed.runs])
            running = session.one(overview.RUNNING, limit=limit)
            progress = {run.id: Counter[TaskState]() for run in running.runs}
            for part in session.all(overview.PROGRESS, run_pks=list(progress)):
                progress[part.run_pk][part.state] = part.count
            return Activity(
                failed=failed,
                culprits={culprit.run_pk: culprit for culprit in culprits},
                running=running,
                progress=progress,
                overdue=session.one(overview.OVERDUE, seconds=LATE_AFTER_SECONDS, limit=limit),
                late=session.all(overview.LATE_DAGS, seconds=LATE_AFTER_SECONDS, limit=limit),
                past_sla=session.all(overview.LATE_TASKS, limit=limit),
                import_errors=session.all(dags.IMPORT_ERRORS),
                has_dags=session.one(overview.ANY_DAG),
            )

    def health(self) -> Health:
        with self._session() as session:
            live = [service for service in session.all(services.LIVE) if not service.scope]
            loads = {load.name: load for load in session.all(overview.QUEUES)}
        workers = [service for service in live if service.kind == "worker"]
        served = Counter(queue for worker in workers for queue in worker.queues)
        every = (loads.get(name, QueueLoad(name, 0, 0)) for name in sorted(served.keys() | loads.keys()))
        return Health(
            schedulers=[service for service in live if service.kind == "scheduler"],
            workers=workers,
            queues=[Queue(load.name, load.queued, load.running, served[load.name]) for load in every],
            broker_error=self._broker_error(),
        )

    def dags(self, *, text: str, tag: str, showing: Showing, offset: int, limit: int, runs: int) -> list[ListedDag]:
        """Each with its latest `runs`. `text` is looked for in ids, names, descriptions and tags."""
        with self._session() as session:
            return session.all(
                overview.LIST, text=text, tag=tag, showing=showing, offset=offset, limit=limit, runs=runs
            )

    def tags(self) -> list[str]:
        with self._session() as session:
            return session.all(overview.TAGS)

    def assets(self) -> list[AssetSummary]:
        """Those that a task updates or that a DAG is scheduled on."""
        with self._session() as session:
            outlets, subscribers = session.all(overview.OUTLETS), session.all(overview.SUBSCRIBERS)
        by_key: dict[str, AssetSummary] = {}
        for use in outlets:
            asset = by_key.setdefault(f"uri:{use.asset.uri}", AssetSummary(use.asset.name, use.asset.uri))
            by_key[f"name:{asset.name}"] = asset
            asset.producers.append(use.dag_id)
        for subscriber in subscribers:
            kind, _, name = subscriber.key.partition(":")
            unproduced = AssetSummary(name, name if kind == "uri" else None)
            by_key.setdefault(subscriber.key, unproduced).consumers.append(subscriber.dag_id)
        return sorted({asset.key: asset for asset in by_key.values()}.values(), key=lambda asset: asset.name)

    def asset_events(self, key: str, limit: int) -> list[AssetEventRecord]:
        """Newest first. An empty `key` means those of every asset."""
        with self._session() as session:
            return session.all(overview.RECENT_ASSET_EVENTS, key=key, limit=limit)

    def fingerprint(self) -> str:
        """A text that changes whenever anything does."""
        with self._session() as session:
            return session.one(changes.OF_EVERYTHING)

    def fingerprints(self, watched: Collection[Watched]) -> dict[Watched, str]:
        """For each, a text that changes when the DAG, the run or the recent runs, their tasks or their logs do."""
        dag_ids, run_ids = [each.dag_id for each in watched], [each.run_id for each in watched]
        with self._session() as session:
            return dict(zip(watched, session.all(changes.OF_SUBJECTS, dag_ids=dag_ids, run_ids=run_ids), strict=True))

    def _broker_error(self) -> str | None:
        try:
            self._engine.broker.ping()
        except UnavailableError as error:
            return str(error)
        return None
