"""User code that belongs to no live try. Taking a row deletes it, so each runs at most once."""

from msgspec import Struct

from backbeat.rules.work import CallbackJob
from backbeat.store.dags import IS_BROKEN
from backbeat.store.database import Command, Statement

CALLBACK_WAIT_SECONDS = 30
"""How long a command waits for the callbacks of a run that has ended."""


class Taken(Struct, frozen=True):
    job: CallbackJob
    filepath: str


class Pending(Struct, frozen=True):
    id: int
    queue: str
    age: float = 0


CREATE = Statement(
    "INSERT INTO callback (run_pk, job, queue) VALUES (:run_pk, :job, :queue) RETURNING id, queue", Pending
)

# One whose file is broken could not run, and waits for the repair.
TAKE = Statement(
    f"""
    DELETE FROM callback
    WHERE id = :id AND NOT EXISTS (SELECT FROM run JOIN dag USING (dag_id) WHERE run.id = run_pk AND {IS_BROKEN})
    RETURNING job, (SELECT filepath FROM dag WHERE dag_id = (SELECT dag_id FROM run WHERE id = run_pk))
    """,
    Taken,
)

# Taking is idempotent, so one that has lain about is simply sent again.
UNTAKEN = Statement(
    """
    SELECT id, queue, extract(epoch FROM now() - published_at)::float AS age FROM callback
    WHERE published_at < now() - make_interval(secs => :grace)
    """,
    Pending,
)

REPUBLISH = Command("UPDATE callback SET published_at = now(), queue = :queue WHERE id = :id")

ANY_ON_QUEUE = Statement("SELECT EXISTS (SELECT FROM callback WHERE queue = :queue)", bool)

ANY_OF_RUN = Statement("SELECT EXISTS (SELECT FROM callback WHERE run_pk = :run_pk)", bool)

MOVE = Command("UPDATE callback SET queue = :target WHERE queue = :queue")
