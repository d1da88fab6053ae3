"""How long a DAG's runs, or one of its tasks, have taken over time."""

from statistics import median

from fastapi import APIRouter, Response

from backbeat.rules.states import RunState
from backbeat.store.overview import RunSummary
from backbeat_web.pages import states
from backbeat_web.pages.addresses import DAG
from backbeat_web.pages.bars import Timing, axis_end, bars, run_bars
from backbeat_web.pages.subject import Subject

RUNS = 60
TASKS = 25

router = APIRouter()


@router.get(DAG + "/durations")
def durations(subject: Subject, task: str = "") -> Response:
    summaries = subject.visit.client.summaries
    runs = [run for run in reversed(summaries.runs(subject.dag_id, limit=RUNS)) if run.start_date]
    shown = bars(_of_task(subject, runs, task)) if task else run_bars(runs)
    successes = [bar.seconds for bar in shown if bar.state == RunState.SUCCESS]
    return subject.dag_page(
        "dag/durations.html",
        bars=shown,
        top=axis_end(max((bar.seconds for bar in shown), default=0)),
        median=median(successes) if successes else None,
        slowest=summaries.slowest((run.id for run in runs), TASKS),
        task_ids=summaries.graph(subject.dag.version_id).by_id,
        task=task,
    )


def _of_task(subject: Subject, runs: list[RunSummary], task_id: str) -> list[Timing]:
    summaries, run_pks = subject.visit.client.summaries, [run.id for run in runs]
    spans = {span.run_pk: span for span in summaries.spans(run_pks, task_id)}
    tallies = summaries.tallies(run_pks, [task_id])
    return [
        (run, states.overall(states.totals(t for t in tallies if t.run_pk == run.id)), span.start_date, span.end_date)
        for run in runs
        if (span := spans.get(run.id))
    ]
