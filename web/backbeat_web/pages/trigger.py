"""Starting a run from a form built from the DAG's params."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from backbeat.errors import ConflictError
from backbeat.rules.access import Role
from backbeat_web.pages import forms, params
from backbeat_web.pages.addresses import DAG, run_url
from backbeat_web.pages.forms import Text, Tick
from backbeat_web.pages.rendering import go_to
from backbeat_web.pages.subject import Subject

router = APIRouter()


async def _answers(request: Request) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}


@router.get(DAG + "/trigger")
def form(subject: Subject, like: str = "") -> Response:
    """`like` names a run whose conf fills the form."""
    subject.visit.client.actor.require(Role.USER)
    specs, conf = subject.dag.spec.params, _conf_of(subject, like)
    return subject.visit.page(
        "trigger.html",
        dag=subject.dag,
        fields=params.fields(specs, conf),
        other_conf={name: value for name, value in conf.items() if name not in specs},
    )


@router.post(DAG + "/trigger")
def trigger(
    subject: Subject,
    answers: Annotated[dict[str, str], Depends(_answers)],
    like: str = "",
    conf: Text = "",
    run_id: Text = "",
    logical_date: Text = "",
    unpause: Tick = False,
) -> Response:
    client, fields = subject.visit.client, params.fields(subject.dag.spec.params, _conf_of(subject, like))
    whole = params.conf_from(fields, answers) | forms.json_object(conf, "The conf")
    run = client.trigger(subject.dag_id, whole, run_id=run_id or None, logical_date=logical_date or None)
    if not run.created:
        raise ConflictError(f"Run {run.run_id!r} has that id or logical date already. Clear it to run it again.")
    if unpause:
        client.unpause(subject.dag_id)
    return go_to(run_url(run.dag_id, run.run_id))


def _conf_of(subject: Subject, run_id: str) -> dict[str, Any]:
    return subject.visit.client.run(subject.dag_id, run_id).conf if run_id else {}
