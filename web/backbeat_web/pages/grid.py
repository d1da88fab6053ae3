"""A DAG's runs side by side, with a row for each task."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Response
from markupsafe import Markup

from backbeat.rules.outline import Entry, outline
from backbeat_web.pages import formats, states
from backbeat_web.pages.addresses import DAG, run_url, segment, with_query
from backbeat_web.pages.bars import run_bars
from backbeat_web.pages.rendering import PageNumber
from backbeat_web.pages.subject import Subject

RUNS = 30
ROWS = 100

router = APIRouter()


@router.get(DAG)
@router.get(DAG + "/grid")
def grid(
    subject: Subject,
    fold: Annotated[frozenset[str], Query()] = frozenset(),
    q: str = "",
    page: PageNumber = 1,
    rows: PageNumber = 1,
) -> Response:
    """`page` goes back through the runs, and `rows` down through the tasks."""
    summaries = subject.visit.client.summaries
    graph = summaries.graph(subject.dag.version_id)
    found = summaries.runs(subject.dag_id, offset=(page - 1) * RUNS, limit=RUNS + 1)
    runs = found[:RUNS][::-1]

    everything = outline(graph, {group.group_id for group in graph.groups} - fold)
    matching = [entry for entry in everything if entry.matches(q)]
    entries = matching[(rows - 1) * ROWS : rows * ROWS]
    task_ids = {task_id for entry in entries for task_id in entry.task_ids}
    counts = states.by_entry(entries, summaries.tallies((run.id for run in runs), task_ids))

    columns = [(run.id, run_url(run.dag_id, run.run_id)) for run in runs]
    return subject.dag_page(
        "dag/grid.html",
        bars=run_bars(runs),
        grid=[(entry, Markup("".join(_cells(entry, columns, counts)))) for entry in entries],
        legend=[state for state in states.MOST_TELLING_FIRST if any(state in each for each in counts.values())],
        specs=graph.by_id,
        fold=fold,
        q=q,
        page=page,
        has_older=len(found) > RUNS,
        rows=rows,
        has_more_rows=len(matching) > rows * ROWS,
    )


def _cells(entry: Entry, columns: list[tuple[int, str]], counts: states.ByEntry) -> Iterator[str]:
    """There are thousands, for which a template is too slow. They hold only states, numbers and encoded addresses."""
    ending = with_query("", open=entry.id) if entry.is_group else f"/tasks/{segment(entry.id)}"
    for run_pk, address in columns:
        if cell := counts.get((entry.id, run_pk)):
            attributes = f'class="cell {states.overall(cell)}" title="{formats.tally(cell)}" tabindex="-1"'
            yield f'<td><a {attributes} href="{address}{ending}"></a></td>'
        else:
            yield "<td></td>"
