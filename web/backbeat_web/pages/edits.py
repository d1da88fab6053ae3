"""Clearing, marking, notes and deleting. The same fields make the preview and, when posted, the change."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel

from backbeat.client.edits import Which
from backbeat.engine.edits import Touched
from backbeat.rules.access import Role
from backbeat.rules.graph import UNMAPPED
from backbeat.rules.states import FINISHED_TASK_STATES, TaskState
from backbeat.store.runs import RunRow
from backbeat_web.pages.addresses import RUN, dag_url, run_url, task_url
from backbeat_web.pages.forms import Text, as_typed
from backbeat_web.pages.rendering import go_to
from backbeat_web.pages.subject import Subject

MAX_LISTED = 200

router = APIRouter()


class Edit(BaseModel):
    """Without a task, it is about the whole run."""

    action: Literal["clear", "success", "failed", "skipped"] = "clear"
    task: str = ""
    index: int | None = None
    upstream: bool = False
    downstream: bool = False
    only_failed: bool = False
    past: bool = False
    future: bool = False

    @property
    def marks_run(self) -> bool:
        return self.action != "clear" and not self.task

    def which(self, run: RunRow) -> Which:
        other_runs = self.past or self.future
        return Which(
            run_id=None if other_runs else run.run_id,
            start_date=run.dated if other_runs and not self.past else None,
            end_date=run.dated if other_runs and not self.future else None,
            task_ids=[self.task] if self.task else None,
            map_indexes=None if self.index is None else [self.index],
            upstream=self.upstream,
            downstream=self.downstream,
            only_failed=self.only_failed,
        )

    def back(self, run: RunRow) -> str:
        if not self.task:
            return run_url(run.dag_id, run.run_id)
        return task_url(run.dag_id, run.run_id, self.task, UNMAPPED if self.index is None else self.index)


@router.get(RUN + "/edit")
def preview(subject: Subject, edit: Annotated[Edit, Query()]) -> Response:
    subject.visit.client.actor.require(Role.USER)
    touched = _touched_by_marking_run(subject, edit) if edit.marks_run else _edit_tasks(subject, edit, dry_run=True)
    return subject.visit.page(
        "edit.html",
        dag=subject.dag,
        run=subject.named_run.record,
        edit=edit,
        touched=touched[:MAX_LISTED],
        count=len(touched),
        run_count=len({(each.dag_id, each.run_id) for each in touched}),
    )


@router.post(RUN + "/edit")
def carry_out(subject: Subject, edit: Annotated[Edit, Form()]) -> Response:
    run = subject.named_run.record
    if edit.marks_run:
        subject.visit.client.mark_run(run.dag_id, run.run_id, edit.action)
    else:
        _edit_tasks(subject, edit, dry_run=False)
    return go_to(edit.back(run))


@router.post(RUN + "/note")
def write_note(
    subject: Subject, text: Text = "", task: Text = "", index: Annotated[int, Form()] = UNMAPPED, back: Text = ""
) -> Response:
    run = subject.named_run
    if task:
        run.task(task, index)
    subject.visit.client.set_note(run.dag_id, run.run_id, as_typed(text).strip(), task, index if task else UNMAPPED)
    return go_to(back or run_url(run.dag_id, run.run_id))


@router.post(RUN + "/delete")
def delete(subject: Subject) -> Response:
    subject.visit.client.delete_run(subject.dag_id, subject.named_run.run_id)
    return go_to(dag_url(subject.dag_id))


def _edit_tasks(subject: Subject, edit: Edit, *, dry_run: bool) -> list[Touched]:
    client, which = subject.visit.client, edit.which(subject.named_run.record)
    if edit.action == "clear":
        return client.clear(subject.dag_id, dry_run=dry_run, **which)
    return client.mark(subject.dag_id, edit.action, dry_run=dry_run, **which)


def _touched_by_marking_run(subject: Subject, edit: Edit) -> list[Touched]:
    left_alone = {TaskState.SUCCESS} if edit.action == "success" else FINISHED_TASK_STATES
    changed = (task for task in subject.named_run.tasks() if task.state not in left_alone)
    return [Touched(task.dag_id, task.run_id, task.task_id, task.map_index, task.state) for task in changed]
