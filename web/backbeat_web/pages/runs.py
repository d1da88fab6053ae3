"""Lists: a DAG's runs, and a run's task instances."""

from fastapi import APIRouter, Response

from backbeat.rules.states import RunState, TaskState
from backbeat_web.pages import states
from backbeat_web.pages.addresses import DAG, RUN
from backbeat_web.pages.rendering import PageNumber
from backbeat_web.pages.subject import Subject

PAGE_SIZE = 50

router = APIRouter()


@router.get(DAG + "/runs")
def runs(subject: Subject, state: RunState | None = None, page: PageNumber = 1) -> Response:
    offset = (page - 1) * PAGE_SIZE
    found = subject.visit.client.summaries.runs(subject.dag_id, state=state, offset=offset, limit=PAGE_SIZE + 1)
    return subject.dag_page(
        "dag/runs.html",
        runs=found[:PAGE_SIZE],
        notes=subject.visit.client.summaries.run_notes(run.id for run in found),
        run_states=RunState,
        state=state,
        page=page,
        has_more=len(found) > PAGE_SIZE,
    )


@router.get(DAG + "/tasks")
@router.get(RUN + "/tasks")
def instances(
    subject: Subject, task: str | None = None, state: TaskState | None = None, page: PageNumber = 1
) -> Response:
    """With `task`, the instances of that mapped task."""
    summaries, offset = subject.visit.client.summaries, (page - 1) * PAGE_SIZE
    run_pk = subject.run.record.id if subject.run else 0
    found = summaries.instances(run_pk, task_id=task, state=state, offset=offset, limit=PAGE_SIZE + 1)
    return subject.run_page(
        "dag/instances.html",
        instances=found[:PAGE_SIZE],
        notes=summaries.task_notes(run_pk, {each.task_id for each in found}),
        totals=states.totals(summaries.tallies([run_pk], [task] if task else subject.graph.by_id)),
        task=task,
        state=state,
        page=page,
        has_more=len(found) > PAGE_SIZE,
    )
