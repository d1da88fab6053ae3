"""Questions for a worker. Taking one empties it, so each is carried out at most once."""

from backbeat.store.database import Command, Statement

# Those whose asker died before it could tidy up go with the next.
ASK = Statement(
    """
    WITH abandoned AS (DELETE FROM errand WHERE asked_at < now() - interval '1 hour')
    INSERT INTO errand (question) VALUES (:question) RETURNING id
    """,
    int,
)

TAKE = Statement(
    """
    WITH taken AS (SELECT id, question FROM errand WHERE id = :id AND question IS NOT NULL FOR UPDATE)
    UPDATE errand SET question = NULL FROM taken WHERE errand.id = taken.id RETURNING taken.question
    """,
    str,
)

SAVE_ANSWER = Command("UPDATE errand SET answer = :answer WHERE id = :id")

ANSWER = Statement("SELECT answer FROM errand WHERE id = :id AND answer IS NOT NULL", str)

FORGET = Command("DELETE FROM errand WHERE id = :id")
