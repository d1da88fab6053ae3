"""When each task of a run was queued and ran, and which of them decided the run's length."""

from datetime import UTC, datetime
from typing import NamedTuple

from fastapi import APIRouter, Response

from backbeat.rules.critical_path import critical_path
from backbeat.rules.outline import outline
from backbeat.store.summaries import Span
from backbeat_web.pages import states
from backbeat_web.pages.addresses import DAG, RUN
from backbeat_web.pages.bars import axis_end
from backbeat_web.pages.rendering import PageNumber
from backbeat_web.pages.subject import Subject

ROWS = 200

router = APIRouter()


class Row(NamedTuple):
    """Times are seconds since the first task was queued."""

    task_id: str
    queued: float
    started: float
    ended: float
    is_critical: bool


@router.get(DAG + "/timeline")
@router.get(RUN + "/timeline")
def timeline(subject: Subject, critical: bool = False, page: PageNumber = 1) -> Response:
    summaries, graph = subject.visit.client.summaries, subject.graph
    run_pks = [subject.run.record.id] if subject.run else []
    spans = [span for span in summaries.spans(run_pks) if span.task_id in graph.by_id]
    now = datetime.now(UTC)
    path = critical_path(graph, {s.task_id: (s.start_date, s.end_date or now) for s in spans if s.start_date})
    everything = _rows(spans, set(path), now)
    rows = [row for row in everything if row.is_critical or not critical]
    shown = rows[(page - 1) * ROWS : page * ROWS]
    entries = outline(graph, {group.group_id for group in graph.groups})
    counts = states.by_entry(entries, summaries.tallies(run_pks, (row.task_id for row in shown)))
    return subject.run_page(
        "dag/timeline.html",
        rows=shown,
        states={entry_id: states.overall(each) for (entry_id, _), each in counts.items()},
        length=axis_end(max((row.ended for row in everything), default=0)),
        path_length=len(path),
        critical=critical,
        page=page,
        has_more=len(rows) > page * ROWS,
    )


def _rows(spans: list[Span], path: set[str], now: datetime) -> list[Row]:
    origin = min((span.queued_at for span in spans), default=now)

    def seconds(moment: datetime | None) -> float:
        return ((moment or now) - origin).total_seconds()

    rows = (
        Row(
            span.task_id,
            seconds(span.queued_at),
            seconds(span.start_date),
            seconds(span.end_date),
            span.task_id in path,
        )
        for span in spans
    )
    return sorted(rows, key=lambda row: (row.started, row.task_id))
