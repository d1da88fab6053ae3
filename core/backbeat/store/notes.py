"""What people write about runs and tasks. A run's own note has an empty task id."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from backbeat.errors import InvalidInputError
from backbeat.rules.graph import UNMAPPED
from backbeat.store.database import Command, Session, Statement
from backbeat.store.tables import note

MAX_NOTE_LENGTH = 1000


class Note(Struct, frozen=True):
    run_pk: int
    task_id: str
    map_index: int
    text: str


OF_RUNS = Statement(
    "SELECT * FROM note WHERE run_pk = ANY(:run_pks) AND task_id = ANY(:task_ids) AND text <> ''",
    Note,
)

_SAVE = Command("""
    INSERT INTO note SELECT id, :task_id::text, :map_index::int, :text::text FROM run WHERE id = :run_pk
    ON CONFLICT (run_pk, task_id, map_index) DO UPDATE SET text = excluded.text
""")


def save(session: Session, text: str, run_pk: int, task_id: str = "", map_index: int = UNMAPPED) -> None:
    if len(text) > MAX_NOTE_LENGTH:
        raise InvalidInputError(f"A note is at most {MAX_NOTE_LENGTH:,} characters.")
    session.send(_SAVE, run_pk=run_pk, task_id=task_id, map_index=map_index, text=text)


def column(run_pk: Any, task_id: Any = "", map_index: Any = UNMAPPED) -> sa.Label[Any]:
    key = (note.c.run_pk == run_pk, note.c.task_id == task_id, note.c.map_index == map_index)
    return sa.select(note.c.text).where(*key, note.c.text != "").scalar_subquery().label("note")
