"""What people write about runs and tasks. A run's own note has an empty task id."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from backbeat.rules.graph import UNMAPPED
from backbeat.store.database import Command, Statement
from backbeat.store.tables import note


class Note(Struct, frozen=True):
    run_pk: int
    task_id: str
    map_index: int
    text: str


OF_RUNS = Statement(
    "SELECT * FROM note WHERE run_pk = ANY(:run_pks) AND task_id = ANY(:task_ids) AND text <> ''",
    Note,
)

SAVE = Command("""
    INSERT INTO note SELECT id, :task_id::text, :map_index::int, :text::text FROM run WHERE id = :run_pk
    ON CONFLICT (run_pk, task_id, map_index) DO UPDATE SET text = excluded.text
""")


def column(run_pk: Any, task_id: Any = "", map_index: Any = UNMAPPED) -> sa.Label[Any]:
    key = (note.c.run_pk == run_pk, note.c.task_id == task_id, note.c.map_index == map_index)
    return sa.select(note.c.text).where(*key, note.c.text != "").scalar_subquery().label("note")
