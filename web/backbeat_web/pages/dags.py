"""The list of DAGs, and a DAG's own docs, source and switches."""

from fastapi import APIRouter, Response

from backbeat.store.overview import Showing
from backbeat_web.pages.addresses import DAG, RUN, dag_url
from backbeat_web.pages.forms import Text, Tick
from backbeat_web.pages.rendering import PageNumber, Visit, go_to
from backbeat_web.pages.subject import Subject

PAGE_SIZE = 50
RECENT_RUNS = 12

router = APIRouter()


@router.get("/dags")
def dags(visit: Visit, q: str = "", tag: str = "", show: Showing = Showing.ALL, page: PageNumber = 1) -> Response:
    overview = visit.client.overview
    found = overview.dags(
        text=q.strip(), tag=tag, showing=show, offset=(page - 1) * PAGE_SIZE, limit=PAGE_SIZE, runs=RECENT_RUNS
    )
    total = found[0].total if found else 0
    return visit.live_page(
        "dags.html",
        dags=found,
        total=total,
        tags=overview.tags(),
        showings=Showing,
        q=q,
        tag=tag,
        show=show,
        page=page,
        has_more=page * PAGE_SIZE < total,
    )


@router.get(DAG + "/docs")
def docs(subject: Subject) -> Response:
    return subject.dag_page("dag/docs.html", graph=subject.visit.client.graph(subject.dag_id))


@router.get(DAG + "/source")
def source(subject: Subject) -> Response:
    text = subject.visit.client.summaries.source(subject.dag.version_id)
    return subject.dag_page("dag/source.html", source=text, run=None, has_changed=False)


@router.get(RUN + "/source")
def source_of_run(subject: Subject) -> Response:
    read = subject.visit.client.summaries.source
    text = read(subject.version_id)
    return subject.run_page("dag/source.html", source=text, has_changed=text != read(subject.dag.version_id))


@router.post(DAG + "/pause")
def pause(visit: Visit, dag_id: str, paused: Tick, back: Text = "") -> Response:
    (visit.client.pause if paused else visit.client.unpause)(dag_id)
    return go_to(back or dag_url(dag_id))


@router.post(DAG + "/delete")
def delete(visit: Visit, dag_id: str) -> Response:
    visit.client.delete_dag(dag_id)
    return go_to("/dags")
