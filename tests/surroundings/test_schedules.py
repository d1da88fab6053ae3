from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import psycopg2

from backbeat.rules.graph import AssetSpec
from tests.support.databases import query
from tests.support.wait import PATIENCE, until
from tests.surroundings.outcomes import finished, finished_runs, result, states


def test_a_dataset_update_starts_the_dags_whose_condition_it_completes(cluster):
    cluster.add("""
        from airflow import DAG, Dataset
        from airflow.decorators import task

        orders, people = Dataset("s3://shop/orders"), Dataset("s3://shop/people")

        for name, outlet in {"orders": orders, "people": people}.items():
            with DAG(f"makes_{name}", schedule=None):
                @task(outlets=[outlet])
                def make(dag_run=None, task=None, outlet_events=None):
                    outlet_events[task.outlets[0]].extra = {"rows": 1 // dag_run.conf.get("by", 1)}
                make()

        for name, schedule in {"either": orders | people, "both": [orders, people]}.items():
            with DAG(f"needs_{name}", schedule=schedule):
                @task
                def read(triggering_dataset_events=None):
                    return {uri: [(event.extra, event.source_dag_run.dag_id) for event in events]
                            for uri, events in triggering_dataset_events.items()}
                read()
    """)
    orders = {"s3://shop/orders": [[{"rows": 1}, "makes_orders"]]}
    people = {"s3://shop/people": [[{"rows": 1}, "makes_people"]]}

    assert finished(cluster.client.trigger("makes_people", conf={"by": 0})).state == "failed"
    cluster.client.trigger("makes_orders")
    assert [result(run, "read") for run in finished_runs(cluster, "needs_either", 1)] == [orders]
    assert cluster.client.runs("needs_both") == []

    cluster.client.trigger("makes_people")
    assert [result(run, "read") for run in finished_runs(cluster, "needs_both", 1)] == [orders | people]
    assert [result(run, "read") for run in finished_runs(cluster, "needs_either", 2)] == [orders, people]


def test_an_alias_passes_on_the_assets_that_a_task_adds_to_it(cluster):
    cluster.add("""
        from airflow.sdk import DAG, Asset, AssetAlias, Metadata, task

        exports, today = AssetAlias("exports"), Asset("today", "s3://exports/today")

        with DAG("adds_to_alias"):
            @task(outlets=[exports])
            def export():
                yield Metadata(today, {"rows": 5}, alias=exports)
            export()

        with DAG("needs_alias", schedule=exports):
            @task(inlets=[exports])
            def read(triggering_asset_events, inlet_events):
                return [triggering_asset_events[today][0].extra, inlet_events[exports][-1].asset.uri]
            read()
    """)
    cluster.client.trigger("adds_to_alias")

    [run] = finished_runs(cluster, "needs_alias", 1)
    assert result(run, "read") == [{"rows": 5}, "s3://exports/today"]


def test_asset_functions_are_dags_that_start_each_other(cluster):
    cluster.add("""
        from airflow.sdk import asset

        @asset(schedule=None, uri="file:///data/raw")
        def raw_rows(self, outlet_events):
            outlet_events[self].extra = {"rows": 2}

        @asset(schedule=raw_rows)
        def clean_rows(raw_rows, context):
            return [raw_rows.uri, context["inlet_events"][raw_rows][-1].extra]
    """)
    cluster.client.trigger("raw_rows")

    [run] = finished_runs(cluster, "clean_rows", 1)
    assert result(run, "clean_rows") == ["file:///data/raw", {"rows": 2}]


def test_a_dag_on_assets_or_time_runs_for_both(cluster):
    cluster.add("""
        from datetime import datetime
        from airflow.sdk import DAG, Asset, task
        from airflow.timetables.assets import AssetOrTimeSchedule
        from airflow.timetables.trigger import CronTriggerTimetable

        with DAG("makes_rates"):
            task(task_id="make", outlets=[Asset("rates")])(lambda: None)()

        schedule = AssetOrTimeSchedule(timetable=CronTriggerTimetable("@yearly", timezone="UTC"), assets=Asset("rates"))
        with DAG("rates_or_time", schedule=schedule, start_date=datetime(2020, 1, 1)):
            task(task_id="kind")(lambda dag_run: str(dag_run.run_type))()
    """)
    finished_runs(cluster, "rates_or_time", 1)
    cluster.client.trigger("makes_rates")

    assert [result(run, "kind") for run in finished_runs(cluster, "rates_or_time", 2)] == [
        "asset_triggered",
        "scheduled",
    ]


def consumer(dag_id, schedule):
    return f"""
        from airflow.sdk import DAG, Asset, task

        with DAG({dag_id!r}, schedule={schedule}):
            task(task_id="read")(lambda triggering_asset_events: sorted(a.name for a in triggering_asset_events))()
    """


def emit(cluster, name):
    return cluster.client.emit_asset_event(AssetSpec(name, name))


def test_an_event_waits_for_a_broken_file_to_be_repaired_but_not_for_a_deleted_one(cluster):
    source = consumer("mended", "Asset('while_broken') | Asset('while_gone')")
    cluster.add(source, "mended")
    (cluster.dags_folder / "mended.py").unlink()
    cluster.sync()
    emit(cluster, "while_gone")
    cluster.write(source + "    1 / 0", "mended")
    cluster.sync()
    assert "mended.py" in [problem.filepath for problem in cluster.client.import_errors()]
    emit(cluster, "while_broken")

    cluster.add(source, "mended")

    assert [result(run, "read") for run in finished_runs(cluster, "mended", 1)] == [["while_broken"]]


def test_a_dag_gives_up_the_events_that_its_edited_schedule_does_not_name(cluster):
    cluster.add(consumer("rewired", "[Asset('dropped'), Asset('kept'), Asset('never')]"), "rewired")
    emit(cluster, "dropped")
    emit(cluster, "kept")

    cluster.add(consumer("rewired", "[Asset('kept'), Asset('added')]"), "rewired")
    emit(cluster, "added")

    assert [result(run, "read") for run in finished_runs(cluster, "rewired", 1)] == [["added", "kept"]]


def test_a_dag_that_leaves_assets_for_another_schedule_awaits_no_event(cluster):
    cluster.add(consumer("unwired", "[Asset('came'), Asset('never')]"), "unwired")
    emit(cluster, "came")

    cluster.add(consumer("unwired", None), "unwired")

    until(lambda: not query(cluster.servers.database_url, "SELECT true FROM asset_delivery WHERE dag_id = 'unwired'"))


def test_an_event_reaches_the_other_dags_while_one_is_being_deleted(cluster):
    cluster.add(consumer("leaving", "Asset('contested')"))
    cluster.add(consumer("staying", "Asset('contested')"))
    url = cluster.servers.database_url

    with ThreadPoolExecutor() as pool, closing(psycopg2.connect(url)) as deleting:
        deleting.cursor().execute("DELETE FROM dag WHERE dag_id = 'leaving'")
        emitted = pool.submit(emit, cluster, "contested")
        blocked = f"SELECT true FROM pg_locks WHERE {deleting.get_backend_pid()} = ANY(pg_blocking_pids(pid))"
        until(lambda: query(url, blocked))
        deleting.commit()
        emitted.result(PATIENCE)

    assert [result(run, "read") for run in finished_runs(cluster, "staying", 1)] == [["contested"]]


def test_a_custom_timetable_from_a_helper_module_dates_scheduled_manual_and_backfill_runs(cluster):
    cluster.write(
        """
        from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

        class Workdays(Timetable):
            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                day = last_automated_data_interval.end if last_automated_data_interval else restriction.earliest
                while day.isoweekday() > 5:
                    day = day.add(days=1)
                return None if day > restriction.latest else DagRunInfo.interval(day, day.add(days=1))

            def infer_manual_data_interval(self, run_after):
                return DataInterval(run_after.start_of("month"), run_after)
        """,
        "calendars/workdays",
    )
    cluster.add("""
        from datetime import datetime
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator
        from calendars.workdays import Workdays

        with DAG("workdays", schedule=Workdays(), start_date=datetime(2024, 1, 11), end_date=datetime(2024, 1, 16)):
            EmptyOperator(task_id="work")
    """)

    runs = finished_runs(cluster, "workdays", 4)
    manual = cluster.client.trigger("workdays", logical_date=datetime(2024, 1, 13, tzinfo=UTC))
    backfill = cluster.client.backfill("workdays", datetime(2024, 1, 5, tzinfo=UTC), datetime(2024, 1, 8, tzinfo=UTC))

    assert [(run.logical_date.day, states(run)["work"]) for run in runs] == [
        (day, "success") for day in (11, 12, 15, 16)
    ]
    assert finished(manual).data_interval_start == datetime(2024, 1, 1, tzinfo=UTC)
    assert [run.logical_date.day for run in backfill] == [5, 8]


def test_a_continuous_dag_starts_each_run_when_the_last_has_ended(cluster):
    cluster.add("""
        from datetime import datetime
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator

        with DAG("continuous", schedule="@continuous", start_date=datetime(2024, 1, 1), max_active_runs=1):
            EmptyOperator(task_id="work")
    """)
    try:
        first, second, *_ = finished_runs(cluster, "continuous", 2)
    finally:
        cluster.client.pause("continuous")

    assert second.data_interval_start == first.data_interval_end
    assert second.record.start_date >= first.record.end_date
