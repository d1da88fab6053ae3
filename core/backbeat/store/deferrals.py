"""Deferred tasks. A worker holds the trigger of one as it holds a try: under a token and a lease."""

from backbeat.store.agenda import TaskAt
from backbeat.store.database import Statement
from backbeat.store.tasks import KEY


class Deferred(TaskAt, frozen=True):
    token: str | None
    deferral: str


ADOPT_UNHELD = Statement(
    """
    UPDATE task_instance SET token = gen_random_uuid(), lease_until = now() + make_interval(secs => :lease)
    WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM task_instance
        WHERE scope = :scope AND state = 'deferred' AND (queue = ANY(:queues) OR scope <> '')
          AND (token IS NULL OR lease_until < now())
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING dag_id, run_pk, task_id, map_index, token, deferral
    """,
    Deferred,
)

OVERDUE = Statement(
    """
    SELECT dag_id, run_pk, task_id, map_index, NULL AS token, deferral FROM task_instance
    WHERE scope = :scope AND wake_at <= now() AND dag_id = :dag_id AND deferral IS NOT NULL
    """,
    Deferred,
)

# The scheduler, which ends a deferral at its time limit, names no token. The task keeps its old turn.
RESUME_IF_HELD = Statement(
    f"""
    UPDATE task_instance
    SET state = 'scheduled', resumption = :resumption, deferral = NULL, token = NULL, wake_at = NULL
    WHERE {KEY} AND (:token::text IS NULL OR token = :token) RETURNING scope
    """,
    str,
)
