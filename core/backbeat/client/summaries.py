"""One DAG's past, summed up. Every role may see it."""

from collections.abc import Iterable

from backbeat.client.operations import Operations
from backbeat.rules.graph import Graph
from backbeat.rules.states import RunState, TaskState
from backbeat.store import backfills, dags, notes, summaries
from backbeat.store.overview import RunSummary
from backbeat.store.runs import RunRow

_SAMPLE = 25_000
"""How many of the latest instances typical durations are taken from."""


class Summaries(Operations):
    def graph(self, version_id: int) -> Graph:
        return self._engine.cached_topology(version_id).graph

    def source(self, version_id: int) -> str:
        with self._session() as session:
            return session.one(dags.SOURCE, version_id=version_id)

    def runs(self, dag_id: str, *, limit: int, offset: int = 0, state: RunState | None = None) -> list[RunSummary]:
        """Newest first."""
        with self._session() as session:
            return session.all(summaries.RUNS, dag_id=dag_id, state=state, offset=offset, limit=limit)

    def latest_run_id(self, dag_id: str) -> str | None:
        """Of the latest run to have started or, if none has, of the latest."""
        with self._session() as session:
            return session.one(summaries.LATEST_RUN_ID, dag_id=dag_id) or None

    def neighbours(self, run: RunRow) -> tuple[str | None, str | None]:
        """The ids of the runs just before and just after it."""
        where = {"dag_id": run.dag_id, "dated": run.dated, "run_pk": run.id}
        with self._session() as session:
            return session.first(summaries.RUN_BEFORE, **where), session.first(summaries.RUN_AFTER, **where)

    def tallies(self, run_pks: Iterable[int], task_ids: Iterable[str]) -> list[summaries.Tally]:
        with self._session() as session:
            return session.one(summaries.TALLIES, run_pks=list(run_pks), task_ids=list(task_ids))

    def spans(self, run_pks: Iterable[int], task_id: str | None = None) -> list[summaries.Span]:
        with self._session() as session:
            return session.all(summaries.SPANS, run_pks=list(run_pks), task_id=task_id)

    def slowest(self, run_pks: Iterable[int], limit: int) -> list[summaries.Typical]:
        with self._session() as session:
            return session.all(summaries.SLOWEST, run_pks=list(run_pks), sample=_SAMPLE, limit=limit)

    def instances(
        self,
        run_pk: int,
        *,
        limit: int,
        offset: int = 0,
        task_id: str | None = None,
        state: TaskState | None = None,
        first: Iterable[str] = (),
    ) -> list[summaries.InstanceSummary]:
        """Those whose state is among `first` come first, in its order."""
        which = {"run_pk": run_pk, "task_id": task_id, "state": state}
        with self._session() as session:
            return session.all(summaries.INSTANCES, **which, first=list(first), offset=offset, limit=limit)

    def run_notes(self, run_pks: Iterable[int]) -> dict[int, str]:
        with self._session() as session:
            found = session.all(notes.OF_RUNS, run_pks=list(run_pks), task_ids=[""])
        return {note.run_pk: note.text for note in found}

    def task_notes(self, run_pk: int, task_ids: Iterable[str]) -> dict[tuple[str, int], str]:
        """By task id and map index."""
        with self._session() as session:
            found = session.all(notes.OF_RUNS, run_pks=[run_pk], task_ids=list(task_ids))
        return {(note.task_id, note.map_index): note.text for note in found}

    def backfill_progress(self, backfill_id: int) -> dict[RunState, int]:
        with self._session() as session:
            return {part.state: part.count for part in session.all(backfills.TALLY, id=backfill_id)}
