"""Running totals of what services have done. They are not derived from history, so removing it lowers none."""

from enum import StrEnum

from msgspec import Struct

from backbeat.store.database import Command, Statement


class Metric(StrEnum):
    TRIES = "tries"
    """By DAG, in a part for each state that a try has left its task in."""
    TRY_DURATION = "try_duration"
    """By queue. Here and below, a part is the upper bound of a histogram's bucket."""
    QUEUE_WAIT = "queue_wait"
    """By queue."""
    SCHEDULE_DELAY = "schedule_delay"
    PARSE_DURATION = "parse_duration"


BOUNDS = {
    Metric.TRY_DURATION: (0.01, 0.1, 1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14400.0),
    Metric.QUEUE_WAIT: (0.001, 0.01, 0.1, 1.0, 10.0, 60.0, 300.0, 3600.0),
    Metric.SCHEDULE_DELAY: (0.01, 0.1, 1.0, 10.0, 60.0, 300.0, 3600.0),
    Metric.PARSE_DURATION: (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0),
}


class Total(Struct):
    metric: str
    subject: str
    part: str
    count: int = 0
    seconds: float = 0


# In one order, so that two services cannot each hold a row that the other waits for.
ADD = Command("""
    INSERT INTO tally AS old
    SELECT * FROM json_to_recordset(:totals) AS new (metric text, subject text, part text, count bigint, seconds float)
    ORDER BY metric, subject, part
    ON CONFLICT (metric, subject, part) DO UPDATE
    SET count = old.count + excluded.count, seconds = old.seconds + excluded.seconds
""")

ALL = Statement("SELECT * FROM tally", Total)

FORGET_DELETED_DAGS = Command(
    f"DELETE FROM tally WHERE metric = '{Metric.TRIES}' AND subject NOT IN (SELECT dag_id FROM dag)"
)
