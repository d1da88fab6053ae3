"""`backbeat db clean`, and the scheduler's policy."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from backbeat.engine.retention import Cleaning, clean
from backbeat.rules.graph import AssetSpec
from backbeat.store import retention
from backbeat.store.audit import AuditQuery
from tests.support.cluster import Cluster
from tests.support.command_line import CommandLine
from tests.support.gates import Gates
from tests.support.wait import PATIENCE, until

EVERYTHING = "9000-01-01"

DAG = """
from datetime import datetime
from backbeat import DAG, task

@task(depends_on_past={past})
def work(dag_run=None):
    print("working")
    assert not dag_run.conf.get("fail")
    return 1

with DAG({dag_id!r}, {options}):
    work()
"""

FIVE_DAYS = "schedule='@daily', catchup=True, start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 5)"


@pytest.fixture(scope="module")
def cli(cluster):
    return CommandLine(cluster.env)


def add(cluster, dag_id, options="schedule=None", *, past=False, unpause=True):
    cluster.add(DAG.format(dag_id=dag_id, options=options, past=past), dag_id, unpause=unpause)


def run_on(client, dag_id, *dates, **conf):
    runs = [client.trigger(dag_id, logical_date=f"2024-01-{day}", conf=conf) for day in dates]
    client.wait(runs, timeout=PATIENCE)
    return runs


def days(client, dag_id):
    return [run.logical_date.day for run in client.runs(dag_id)]


def clean_up(client, *dag_ids, **options):
    """A dry run must foretell it exactly."""
    foretold = client.retention.clean(EVERYTHING, dag_ids=dag_ids, dry_run=True, **options)
    removed = client.retention.clean(EVERYTHING, dag_ids=dag_ids, **options)
    assert foretold == removed
    return removed


def count(client, rows):
    with client.installation.engine.database.engine.connect() as connection:
        return connection.scalar(sa.text(f"SELECT count(*) FROM {rows}"))


def test_the_command_asks_first_and_removes_only_what_ended_before_the_time(cluster, cli):
    client = cluster.client
    add(cluster, "aging")
    first, second, *_ = [run_on(client, "aging", day)[0] for day in (1, 2, 3, 4)]
    line = f"db clean --dag-ids aging --skip-archive --clean-before-timestamp {second.record.end_date.isoformat()}"

    assert {row["table"]: row["would_remove"] for row in cli.rows(line, "--dry-run")}["run"] == 1
    assert "--yes" in cli(line, check=False).stderr
    assert cli.rows(line, "--exclude-dag-ids", "aging", "--yes") == []
    assert days(client, "aging") == [1, 2, 3, 4]

    cli(line, stdin="y\n")
    assert days(client, "aging") == [2, 3, 4]
    for table in ("task_instance", "task_try", "task_log", "xcom"):
        assert count(client, f"{table} WHERE run_pk = {first.record.id}") == 0
        assert count(client, f"{table} WHERE run_pk = {second.record.id}") > 0
    assert [entry.run_id for entry in client.audit_log(AuditQuery(dag_id="aging")).items] == [
        run.run_id for run in client.runs("aging")[:0:-1]
    ]
    assert client.audit_log(AuditQuery(event="clean")).items[0].details["dag_ids"] == ["aging"]

    assert clean_up(client, "aging", tables=["task_log"], batch_size=1).keys() == {"task_log"}
    assert (second.log("work"), second.xcoms("work")) == ("", {"return_value": 1})
    assert clean_up(client, "aging", tables=["xcom"]) == {"xcom": 2}
    assert days(client, "aging") == [2, 3, 4]


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ("--clean-before-timestamp yesterday", "is not a date"),
        ("--tables variable", "'variable' cannot be cleaned"),
        ("--exclude-dag-ids mispelt", "There is no DAG 'mispelt'"),
        ("--dag-ids ''", "names nothing"),
        ("--batch-size 0", "between 1 and 100,000"),
    ],
)
def test_what_might_remove_the_wrong_thing_is_refused(cli, options, refusal):
    assert refusal in cli.refusal(f"db clean --yes --clean-before-timestamp 1990-01-01 {options}")


def test_catch_up_repeats_neither_its_own_dates_nor_those_that_were_backfilled_ahead_of_it(cluster):
    client = cluster.client
    add(cluster, "catching_up", FIVE_DAYS, unpause=False)
    client.wait(client.backfill("catching_up", "2024-01-02", "2024-01-04"), timeout=PATIENCE)
    assert "run" not in clean_up(client, "catching_up")

    client.unpause("catching_up")
    until(lambda: [run.state for run in client.runs("catching_up")] == ["success"] * 5)
    removed = clean_up(client, "catching_up")
    assert (removed["run"], removed["backfill"]) == (4, 1)

    add(cluster, "catching_up", FIVE_DAYS.replace("1, 5)", "1, 6)"))
    until(lambda: 6 in days(client, "catching_up"))
    assert days(client, "catching_up") == [5, 6]


def test_a_run_that_waits_for_a_failed_past_goes_on_waiting(cluster):
    client = cluster.client
    add(cluster, "dependent", past=True)
    run_on(client, "dependent", 1, 2)
    [failed] = run_on(client, "dependent", 3, fail=True)
    waiting = client.trigger("dependent", logical_date="2024-01-04")
    later = client.trigger("dependent", logical_date="2024-01-05")
    client.mark_run("dependent", later.run_id, "failed")

    clean_up(client, "dependent")
    assert days(client, "dependent") == [2, 3, 4, 5], "the last success, the awaited, the unfinished and the latest"
    assert [task.state for task in waiting.tasks()] == ["none"]
    client.mark("dependent", "success", run_id=failed.run_id)
    waiting.wait(timeout=PATIENCE)
    assert waiting.state == "success"


def test_a_run_that_is_cleared_between_two_batches_is_spared(cluster):
    client = cluster.client
    add(cluster, "reprieved")
    first, *_ = run_on(client, "reprieved", 1, 2, 3)
    cleaning = Cleaning(before=datetime(9000, 1, 1, tzinfo=UTC), dag_ids=("reprieved",))
    batches = clean(client.installation.engine, cleaning)
    assert next(batches).keys() == {"task_log"}

    client.pause("reprieved")
    client.clear("reprieved", run_id=first.run_id)
    list(batches)
    assert days(client, "reprieved") == [1, 3]
    client.unpause("reprieved")
    until(lambda: [run.state for run in client.runs("reprieved")] == ["success"] * 2)


def test_asset_events_that_a_dag_still_awaits_stay_with_the_runs_that_made_them(cluster):
    client = cluster.client
    cluster.add("""
        from backbeat import DAG, Asset, task

        with DAG("old_producer", schedule=None):
            task(lambda: None, task_id="make", outlets=[Asset("old_left")])()
        with DAG("old_consumer", schedule=Asset("old_left") & Asset("old_right")):
            task(lambda: None, task_id="use")()
    """)

    def consume(runs):
        client.emit_asset_event(AssetSpec(name="old_right", uri="old_right"))
        until(lambda: [run.state for run in client.runs("old_consumer")] == ["success"] * runs)

    made = run_on(client, "old_producer", 1, 2)
    assert clean_up(client, "old_producer", "old_consumer").keys() == {"audit"}
    consume(runs=1)
    assert client.runs("old_consumer")[0].data_interval_start == made[0].data_interval_start

    run_on(client, "old_producer", 3)
    consume(runs=2)
    assert clean_up(client, "old_producer", "old_consumer")["asset_event"] == 2
    assert count(client, "asset_event WHERE source_dag_id = 'old_producer'") == 1


def test_the_run_that_made_an_event_stays_until_the_run_that_it_started_has_ended(cluster, tmp_path):
    client, gates = cluster.client, Gates(tmp_path / "gates")
    source = gates.source("""
        from backbeat import Asset

        @task
        def read(triggering_asset_events):
            return [event.source_dag_run.logical_date.day for event in triggering_asset_events[Asset("slowly_read")]]

        with DAG("quick_producer", schedule=None):
            task(lambda: None, task_id="make", outlets=[Asset("slowly_read")])()
        with DAG("slow_consumer", schedule=Asset("slowly_read")):
            gate("first") >> read()
    """)
    cluster.add(source)
    run_on(client, "quick_producer", 1)
    gates.wait_for("first")
    client.pause("slow_consumer")
    run_on(client, "quick_producer", 2)

    clean_up(client, "quick_producer")
    client.unpause("slow_consumer")
    gates.open()

    [run] = client.runs("slow_consumer")
    assert run.wait(PATIENCE).xcoms("read") == {"return_value": [1]}
    clean_up(client, "quick_producer")
    assert days(client, "quick_producer") == [2]


@pytest.mark.full
def test_a_version_and_its_source_go_with_the_last_run_that_used_them(cluster):
    client = cluster.client
    for day in (1, 2, 3):
        add(cluster, "reissued", f"schedule=None, description='edition {day}'")
        if day < 3:
            run_on(client, "reissued", day)

    assert clean_up(client, "reissued")["dag_version"] == 1
    assert [count(client, f"source WHERE text LIKE '%edition {day}%'") for day in (1, 2, 3)] == [0, 1, 1]
    add(cluster, "reissued", "schedule=None, description='edition 1'")
    assert run_on(client, "reissued", 4)[0].state == "success"


@pytest.mark.full
def test_finding_a_batch_costs_no_more_in_a_long_history(cluster):
    client, statement = cluster.client, retention.OLD_RUNS_AFTER
    add(cluster, "ancient")
    given = {"before": EVERYTHING, "frontiers": '{"ancient": "9999-01-01"}', "limit": 10}
    with client.installation.engine.database.engine.connect() as connection:
        given["after"] = connection.scalar(sa.text("SELECT coalesce(max(id), 0) FROM run"))
        connection.exec_driver_sql("""
            INSERT INTO run (dag_id, run_id, run_type, state, run_after, end_date)
            SELECT 'ancient', n, 'manual', 'success', to_timestamp(n), to_timestamp(n) FROM generate_series(1, 5000) n
        """)
        connection.exec_driver_sql("DEALLOCATE ALL; " + statement.prepare)
        explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) " + statement.execute
        plan = connection.exec_driver_sql(explain, given).scalar()
        connection.invalidate()
    assert plan[0]["Plan"]["Actual Rows"] == 10
    assert plan[0]["Plan"]["Shared Hit Blocks"] < 1000
    assert clean_up(client, "ancient")["run"] == 4999


@pytest.mark.full
def test_the_scheduler_removes_history_only_under_a_policy(tmp_path):
    with Cluster(tmp_path) as cluster:
        client = cluster.client
        add(cluster, "kept")
        run_on(client, "kept", 1, 2, 3)
        with client.installation.engine.database.engine.connect() as connection:
            connection.execute(sa.text("UPDATE run SET end_date = end_date - interval '29 days'"))
            connection.execute(sa.text("UPDATE run SET end_date = '2024-01-02' WHERE logical_date = '2024-01-01'"))
        cluster.start_scheduler().wait_for("The scheduler is running")
        run_on(client, "kept", 4)
        assert days(client, "kept") == [1, 2, 3, 4]

        cluster.start_scheduler(env={"BACKBEAT_RETENTION_DAYS": "30"}).wait_for("Removed history older than 30 days")
        assert days(client, "kept") == [2, 3, 4]


BUSY = """
from backbeat import Asset

@task(depends_on_past=True, outlets=[Asset("busy_day")])
def step(ds=None):
    note(ds)

@task
def part(number):
    print(number)
    return number

@task
def total(numbers):
    assert sum(numbers) == 6

with DAG("days", schedule="@daily", catchup=True, start_date=datetime(2024, 1, 1), end_date=datetime(2024, 4, 29)):
    step() >> total(part.expand(number=[1, 2, 3]))

@task
def receive(triggering_dataset_events=None):
    for event in triggering_dataset_events["busy_day"]:
        note("got " + event.source_run_id)

with DAG("follower", schedule=[Asset("busy_day")], max_active_runs=1):
    receive()
"""


@pytest.mark.full
def test_two_cleaners_that_take_all_they_can_leave_a_catch_up_and_its_follower_undisturbed(tmp_path):
    gates, done = Gates(tmp_path / "gates"), threading.Event()

    def keep_cleaning(batch_size):
        runs = 0
        while not done.wait(0.02):
            runs += client.retention.clean(EVERYTHING, batch_size=batch_size).get("run", 0)
        return runs

    with Cluster(tmp_path / "home", schedulers=2, workers=2) as cluster, ThreadPoolExecutor() as pool:
        client = cluster.client
        cluster.add(gates.source(BUSY), unpause=False)
        cleaners = [pool.submit(keep_cleaning, size) for size in (2, 1000)]
        try:
            client.unpause("follower")
            client.unpause("days")
            until(lambda: len(gates.ledger) >= 240 and not count(client, "run WHERE end_date IS NULL"), timeout=120)
            until(lambda: count(client, "run") == 2)
        finally:
            done.set()
        assert sum(cleaner.result() for cleaner in cleaners) >= 119

        dates = [line for line in gates.ledger if not line.startswith("got")]
        assert dates == sorted(set(dates)) and len(dates) == 120
        assert sorted(line for line in gates.ledger if line.startswith("got")) == [
            f"got scheduled__{date}T00:00:00+00:00" for date in dates
        ]
        until(lambda: count(client, "tally WHERE (subject, part, count) = ('days', 'success', 600)"))
        assert count(client, "tally WHERE metric = 'tries' AND part <> 'success'") == 0
        assert not any("ERROR" in program.log for program in cluster.programs)
