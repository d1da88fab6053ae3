"""Asset events, and their delivery to the DAGs that are scheduled on them."""

from msgspec import Struct

from backbeat.rules.records import AssetEventRecord
from backbeat.rules.schedule import Interval
from backbeat.store.dags import IS_BROKEN
from backbeat.store.database import Command, Statement
from backbeat.store.signals import Channel

_COLUMNS = ", ".join(AssetEventRecord.__struct_fields__)


class Delivery(Struct, frozen=True):
    event_id: int
    keys: list[str]


# As in Airflow, a paused DAG misses the event. One whose file is broken gets its run after the repair.
# The row lock passes over a DAG that is being deleted, where the foreign key would fail the producer's transaction.
CREATE = Statement(
    f"""
    WITH event AS (
        INSERT INTO asset_event (asset, aliases, keys, extra, source_dag_id, source_run_id, source_task_id,
                                 source_map_index)
        VALUES (:asset, :aliases, :keys, :extra, :dag_id, :run_id, :task_id, :map_index) RETURNING *
    ), delivered AS (
        INSERT INTO asset_delivery (dag_id, event_id)
        SELECT dag_id, event.id FROM dag, event
        WHERE asset_keys && keys AND NOT is_paused AND (NOT is_stale OR {IS_BROKEN})
        FOR KEY SHARE OF dag
        RETURNING pg_notify('{Channel.SCHEDULER}', '')
    )
    SELECT {_COLUMNS} FROM event
    """,
    AssetEventRecord,
)

WITH_KEY = Statement(
    f"SELECT {_COLUMNS} FROM asset_event WHERE keys @> ARRAY[:key::text] ORDER BY id", AssetEventRecord
)

OF_RUN = Statement(
    f"""
    SELECT {_COLUMNS} FROM asset_event
    WHERE id = ANY(ARRAY(SELECT event_id FROM asset_delivery
                         WHERE run_pk = (SELECT id FROM run WHERE dag_id = :dag_id AND run_id = :run_id)))
    ORDER BY id
    """,
    AssetEventRecord,
)

PENDING = Statement(
    """
    SELECT event_id, (SELECT keys FROM asset_event WHERE id = event_id) FROM asset_delivery
    WHERE dag_id = :dag_id AND run_pk IS NULL
    """,
    Delivery,
)

AWAITING_DAGS = Statement("SELECT DISTINCT dag_id FROM asset_delivery WHERE run_pk IS NULL", str)

CONSUME = Command("UPDATE asset_delivery SET run_pk = :run_pk WHERE dag_id = :dag_id AND event_id = ANY(:event_ids)")

WITHDRAW = Command("DELETE FROM asset_delivery WHERE dag_id = :dag_id AND event_id = ANY(:event_ids)")

# From the earliest start to the latest end of the runs that made the events.
PERIOD = Statement(
    """
    SELECT min(coalesce(data_interval_start, timestamp)) AS start, max(coalesce(data_interval_end, timestamp)) AS end
    FROM asset_event LEFT JOIN LATERAL (
        SELECT data_interval_start, data_interval_end FROM run
        WHERE dag_id = source_dag_id AND run_id = source_run_id LIMIT 1
    ) AS source ON true
    WHERE id = ANY(:event_ids)
    """,
    Interval,
)
