"""Values that JSON lacks, after a trip through XCom, in Airflow 3."""
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pendulum
from airflow.sdk import DAG, task

SAMPLES = {
    "set": {3},
    "date": date(2024, 1, 5),
    "aware": datetime(2024, 1, 5, 8, tzinfo=timezone.utc),
    "pendulum": pendulum.datetime(2024, 1, 5, 8, tz="Europe/Paris"),
    "span": timedelta(hours=2),
    "decimal": Decimal("1.5"),
    "tuples": (1, (2, [(3,)])),
}

with DAG("sdk_xcom_rich_types", start_date=datetime(2024, 1, 1), schedule=None):

    @task
    def round_trip(name, ti=None):
        ti.xcom_push(key="value", value=SAMPLES[name])
        back = ti.xcom_pull(task_ids=ti.task_id, key="value")
        ti.xcom_push(key="value", value="replaced, so that the result is plain JSON")
        return [type(back).__name__, str(back)]

    for name in SAMPLES:
        round_trip.override(task_id=name)(name)
