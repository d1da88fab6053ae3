"""Time the web server on a big installation: 1,000 DAGs, 50,000 runs and 1,000,000 task rows.

    .venv/bin/python -m tests.benchmarks.web [--home DIR] [--only TEXT]

It prints a line for each address, and exits with 1 if a 95th percentile is over the target. A home that is given is
filled once, and kept.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from backbeat.engine import catalog
from backbeat.rules.dag import DagSpec, ParsedDag, ParsedFile
from backbeat.rules.graph import AssetSpec, Graph, TaskSpec
from backbeat.rules.schedule import CronInterval
from tests.support.cluster import Cluster
from tests.support.web import Web

DAGS, RUNS, TASKS = 1000, 50, 20
TARGET_MILLISECONDS = 100
REPEATS = 40

RUN = "/api/v2/dags/dag_0500/dagRuns/run_7"
ALL_TASKS = "/api/v2/dags/~/dagRuns/~/taskInstances"

API = [
    "/api/v2/dags?limit=100",
    "/api/v2/dags?limit=100&offset=900",
    "/api/v2/dags?tags=team_3&dag_id_pattern=dag",
    "/api/v2/dags?owners=owner_3",
    "/api/v2/dags?last_dag_run_state=failed&order_by=-last_run_start_date",
    "/api/v2/dags/dag_0500/details",
    "/api/v2/dags/dag_0500/tasks",
    "/api/v2/dagTags",
    "/api/v2/dagStats",
    "/api/v2/dags/~/dagVersions",
    "/api/v2/dags/dag_0500/dagRuns?order_by=-logical_date",
    "/api/v2/dags/~/dagRuns?limit=100",
    "/api/v2/dags/~/dagRuns?limit=100&offset=40000",
    "/api/v2/dags/~/dagRuns?order_by=-start_date",
    "/api/v2/dags/~/dagRuns?state=failed&start_date_gte=2024-02-01T00:00:00Z",
    f"{RUN}/taskInstances",
    f"{RUN}/taskInstances/task_03",
    f"{RUN}/taskInstances/task_03/logs/1",
    f"{RUN}/taskInstances/task_03/xcomEntries",
    "/api/v2/dags/dag_0500/dagRuns/~/taskInstances?limit=100&order_by=-start_date",
    "/api/v2/dags/dag_0500/dagRuns/~/taskInstances?state=failed",
    f"{ALL_TASKS}?limit=100",
    f"{ALL_TASKS}?state=failed",
    f"{ALL_TASKS}?state=running",
    f"{ALL_TASKS}?state=up_for_retry",
    f"{ALL_TASKS}?logical_date_gte=2024-02-19T00:00:00Z",
    f"{ALL_TASKS}?start_date_gte=2024-02-20T00:00:00Z",
    f"{ALL_TASKS}?order_by=-start_date",
    f"{ALL_TASKS}?order_by=-logical_date",
    f"{ALL_TASKS}?pool=no_such_pool",
    f"{ALL_TASKS}?task_id=task_03",
    f"{ALL_TASKS}?task_display_name_pattern=no_such_task",
    f"{ALL_TASKS}?duration_gte=600",
    "/api/v2/dags/~/dagRuns/~/taskInstances/~/xcomEntries",
    "/api/v2/assets",
    "/api/v2/assets/events",
    "/api/v2/backfills",
    "/api/v2/pools",
    "/api/v2/variables",
    "/api/v2/importErrors",
    "/api/v2/eventLogs?order_by=-id",
    "/api/v1/dags",
    "/api/v1/dags/dag_0500/dagRuns",
]

PAGES = [
    *("/", "/dags", "/dags?page=20", "/dags?q=table&tag=team_3", "/dags?show=failing", "/dags?show=running"),
    *("/assets", "/pools", "/connections", "/variables", "/users", "/audit"),
    *(f"/dags/dag_0500{view}" for view in ("", "/graph", "/runs", "/durations", "/backfills", "/docs", "/trigger")),
    *(f"/dags/dag_0500/runs/run_7{view}" for view in ("", "/timeline", "/tasks", "/source", "/edit", "/tasks/task_03")),
]

# Each DAG ran daily from 2024-01-01. One run in 50 failed at its last task, and every tenth DAG's last run is going on.
HISTORY = f"""
    INSERT INTO run (dag_id, run_id, run_type, state, run_after, logical_date, data_interval_start, data_interval_end,
                     queued_at, start_date, end_date, version_id)
    SELECT dag_id, 'run_' || n, 'scheduled', state, due, day, day, due, due, due,
           CASE WHEN state <> 'running' THEN due + interval '{TASKS} s' END, version_id
    FROM generate_series(1, {RUNS}) AS n, dag, LATERAL (
        SELECT timestamptz '2024-01-01' + (n - 1) * interval '1 day' AS day,
               timestamptz '2024-01-01' + n * interval '1 day' AS due,
               CASE WHEN n = {RUNS} AND dag_id LIKE '%0' THEN 'running'
                    WHEN (n + version_id) % 50 = 0 THEN 'failed' ELSE 'success' END AS state
    ) AS made
    ORDER BY n, dag_id;

    INSERT INTO task_instance (run_pk, task_id, map_index, state, try_number, max_tries, dag_id, scope, version_id,
                               ignores_pause, position, priority, queue, pool, pool_slots, lane, inputs, hostname,
                               queued_at, start_date, end_date)
    SELECT id, 'task_' || to_char(n, 'FM00'), -1, CASE WHEN n = {TASKS - 1} THEN state ELSE 'success' END, 1, 0, dag_id,
           '', version_id, false, n, 1, 'default', 'default_pool', 1, '0/1///default_pool', '{{}}', 'worker-1',
           start_date + n * interval '1 s', start_date + n * interval '1 s',
           CASE WHEN n < {TASKS - 1} OR state <> 'running' THEN start_date + (n + 1) * interval '1 s' END
    FROM run, generate_series(0, {TASKS - 1}) AS n ORDER BY id, n;

    INSERT INTO task_try (run_pk, task_id, map_index, try_number, state, hostname, queued_at, start_date, end_date)
    SELECT run_pk, task_id, map_index, 1, state, hostname, queued_at, start_date, end_date FROM task_instance;

    INSERT INTO xcom SELECT run_pk, task_id, map_index, 'return_value', '42' FROM task_instance WHERE position = 3;

    INSERT INTO task_log
    SELECT run_pk, task_id, map_index, 1, 0, repeat(E'A line of a log.\\n', 200)::bytea FROM task_instance
    WHERE dag_id = 'dag_0500';

    INSERT INTO audit (username, via, event, dag_id, run_id, details)
    SELECT 'admin', 'api', 'trigger', dag_id, run_id, '{{}}' FROM run;

    INSERT INTO asset_event (asset, aliases, keys, extra, source_dag_id, source_run_id, source_task_id)
    SELECT json_build_object('uri', dag_id, 'name', dag_id), '{{}}', ARRAY['uri:' || dag_id, 'name:' || dag_id], '{{}}',
           dag_id, run_id, 'task_00'
    FROM run WHERE dag_id LIKE '%0';
"""


def dag_file(number):
    dag_id = f"dag_{number:04}"
    tasks = tuple(
        TaskSpec(
            task_id=f"task_{n:02}",
            operator="PythonOperator",
            upstream=(f"task_{(n - 1) // 2:02}",) if n else (),
            owner=f"owner_{number % 20}",
            outlets=(AssetSpec(dag_id, dag_id),) if n == 0 and number % 10 == 0 else (),
        )
        for n in range(TASKS)
    )
    spec = DagSpec(
        dag_id=dag_id,
        dialect="airflow2",
        schedule=CronInterval("0 0 * * *", "UTC"),
        max_active_runs=16,
        max_active_tasks=16,
        is_paused_upon_creation=False,
        description="Loads one table, and checks it.",
        tags=(f"team_{number % 10}", "daily"),
    )
    return ParsedFile(f"{dag_id}.py", f"# {dag_id}\n" * 100, (ParsedDag(spec, Graph(tasks)),))


def fill(engine):
    catalog.store(engine, map(dag_file, range(DAGS)))
    with engine.database.engine.connect() as connection:
        cursor = connection.connection.cursor()
        cursor.execute(HISTORY)
        cursor.execute("VACUUM ANALYZE")


def milliseconds(http, path, **options):
    began = time.perf_counter()
    http.get(path, **options).raise_for_status()
    return 1000 * (time.perf_counter() - began)


class Timing(NamedTuple):
    """In milliseconds. The first request, which may have code to load, is left out of the other two."""

    path: str
    first: float
    median: float
    p95: float


def timings(home, only=""):
    # A scheduler would find none of these DAGs' files, and mark them all stale.
    with Cluster(home, schedulers=0, workers=0) as cluster:
        if not cluster.client.overview.tags():
            fill(cluster.client.installation.engine)
        for user in cluster.client.accounts.users():
            cluster.client.accounts.delete_user(user.username)
        web = Web(cluster)
        with web.http() as http:
            http.post("/login", data={"username": "admin", "password": web.PASSWORD})
            for path in (path for path in API + PAGES if only in path):
                options = {"headers": {"Authorization": f"Bearer {web.tokens['Admin']}"}} if path in API else {}
                if path.startswith("/api/v1"):
                    options = {"auth": ("admin", web.PASSWORD)}
                first, *times = (milliseconds(http, path, **options) for _ in range(REPEATS + 1))
                p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
                yield Timing(path, first, statistics.median(times), p95)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--only", default="", help="time only the paths that hold this text")
    arguments = parser.parse_args()
    missed = False
    print(f"{'first':>7} {'median':>7} {'p95':>7}  ms")
    with tempfile.TemporaryDirectory() as scratch:
        for path, first, median, p95 in timings(arguments.home or Path(scratch), arguments.only):
            is_over = p95 >= TARGET_MILLISECONDS
            missed |= is_over
            print(f"{first:7.1f} {median:7.1f} {p95:7.1f}  {path}{'  <- over' if is_over else ''}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
