"""What a page under /dags is about: a DAG and, on most pages, one of its runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, Response

from backbeat.client import Run
from backbeat.rules.graph import Graph
from backbeat.rules.records import DagRecord
from backbeat.rules.states import FINISHED_RUN_STATES
from backbeat.store import logs
from backbeat_web.pages.addresses import run_of
from backbeat_web.pages.rendering import Visit

_CALLBACK_LOG_BYTES = 16 * 1024


@dataclass
class _Subject:
    visit: Visit
    dag_id: str
    run_id: str | None

    @cached_property
    def dag(self) -> DagRecord:
        return self.visit.client.dag(self.dag_id)

    @cached_property
    def run(self) -> Run | None:
        """The one that the address names, or else the latest."""
        run_id = self.run_id or self.visit.client.summaries.latest_run_id(self.dag_id)
        return None if run_id is None else self.visit.client.run(self.dag_id, run_id)

    @cached_property
    def named_run(self) -> Run:
        assert self.run_id and self.run
        return self.run

    @property
    def version_id(self) -> int:
        """Of the DAG as it was when the run started."""
        return (self.run and self.run.record.version_id) or self.dag.version_id

    @property
    def graph(self) -> Graph:
        return self.visit.client.summaries.graph(self.version_id)

    def dag_page(self, template: str, **context: Any) -> Response:
        return self.visit.live_page(template, dag=self.dag, chosen_run_id=self.run_id, **context)

    def run_page(self, template: str, **context: Any) -> Response:
        """One that has the run's own bar under the DAG's heading."""
        if (run := self.run) is None:
            return self.dag_page(template, run=None, **context)
        return self.dag_page(
            template,
            run=run.record,
            neighbours=self.visit.client.summaries.neighbours(run.record),
            note=self.visit.client.summaries.run_notes([run.record.id]).get(run.record.id),
            why=None if run.record.state in FINISHED_RUN_STATES else run.why(),
            callback_log=run.read_log(logs.RUN_LOG, try_number=0, start=-_CALLBACK_LOG_BYTES)[0],
            **context,
        )


async def _subject(visit: Visit, dag_id: str) -> _Subject:
    return _Subject(visit, dag_id, run_of(visit.path))


Subject = Annotated[_Subject, Depends(_subject)]
