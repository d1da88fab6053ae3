"""All that differs between a DAG written for Airflow 2, one for Airflow 3 and one for Backbeat."""

from datetime import timedelta
from typing import Literal

from msgspec import Struct, structs


class Dialect(Struct, frozen=True, kw_only=True):
    name: Literal["airflow2", "airflow3", "backbeat"]
    default_schedule: timedelta | None
    default_catchup: bool
    create_cron_data_intervals: bool
    """A cron run covers the time since the tick before its own, and is dated there."""
    create_delta_data_intervals: bool
    has_execution_date: bool
    """The context holds `execution_date`, `next_ds`, `yesterday_ds`, `conf` and their like."""
    pulls_by_task: bool
    """`xcom_pull` asks task by task: no id means the caller, and a task that stored nothing leaves None in a list."""
    keeps_nested_tuples: bool
    stores_result_when_skipping: bool
    """A branch or short circuit that skips tasks still has a return value. A mapped one always has."""
    stores_result_before_post_execute: bool
    runs_hooks_beside_methods: bool
    """The arguments `pre_execute` and `post_execute` run even if a subclass has such a method, which gets no result."""
    keeps_callbacks_in_lists: bool
    """A task's callbacks read as a list, which a policy or a loop over the tasks may append to."""
    renders_constants_by_name: bool
    """`{{ dag_run.run_type }}` gives `DagRunType.MANUAL`, not `manual`."""
    exit_zero_succeeds: bool
    retries_deferred_sensor_after_timeout: bool


AIRFLOW2 = Dialect(
    name="airflow2",
    default_schedule=timedelta(days=1),
    default_catchup=True,
    create_cron_data_intervals=True,
    create_delta_data_intervals=True,
    has_execution_date=True,
    pulls_by_task=False,
    keeps_nested_tuples=False,
    stores_result_when_skipping=True,
    stores_result_before_post_execute=True,
    runs_hooks_beside_methods=False,
    keeps_callbacks_in_lists=False,
    renders_constants_by_name=False,
    exit_zero_succeeds=True,
    retries_deferred_sensor_after_timeout=True,
)

AIRFLOW3 = Dialect(
    name="airflow3",
    default_schedule=None,
    default_catchup=False,
    create_cron_data_intervals=False,
    create_delta_data_intervals=False,
    has_execution_date=False,
    pulls_by_task=True,
    keeps_nested_tuples=True,
    stores_result_when_skipping=False,
    stores_result_before_post_execute=False,
    runs_hooks_beside_methods=True,
    keeps_callbacks_in_lists=True,
    renders_constants_by_name=True,
    exit_zero_succeeds=False,
    retries_deferred_sensor_after_timeout=False,
)

BACKBEAT = structs.replace(AIRFLOW2, name="backbeat", default_catchup=False)
