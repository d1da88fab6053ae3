"""What a task and a worker cost Postgres and Redis: `make bench-sizing` prints the tables of docs/sizing.md."""

import argparse
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sa
from lab import Lab, process_tree, pss_mb
from wide import Wide

# Five tasks a run: what a run costs is shared among them.
CHATTY = """
import random
from airflow.decorators import task

@task
def talk():
    for _ in range(100):
        print(f"Loaded {random.getrandbits(20):7} rows into the partition {random.getrandbits(160):040x} of a table.")

with airflow.DAG("chatty", schedule=None, is_paused_upon_creation=False):
    for _ in range(5):
        talk()
"""

SLEEPY = """
import time
from airflow.decorators import task

with airflow.DAG("sleepy", schedule=None, is_paused_upon_creation=False, max_active_tasks=64):
    task(lambda n: time.sleep(600), task_id="sleep").expand(n=range(64))
"""

STORED = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'backbeat'"
DAG_LOCK_IS_HELD = "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = 1 AND granted)"

SHAPES = ("A fan", "Runs of 5 tasks", "The same, logging 100 lines")
SLOTS = (4, 16, 64)
MAX_CONNECTIONS, SPARE_CONNECTIONS, POSTGRES_CORES, TARGET_LOAD = 300, 40, 4, 0.5


class Sizing:
    def __init__(self, lab, tasks):
        self.lab, self.tasks, self.wide = lab, tasks, Wide(lab)
        self.client = self.wide.client
        self.redis = self.client.installation.engine.broker.redis
        database = self.client.installation.engine.database
        self.postgres = sa.create_engine(database.url, isolation_level="AUTOCOMMIT").connect()
        self.wide.write("chatty", CHATTY)
        self.wide.write("sleepy", SLEEPY)
        self.fan, self.small = self.wide.add("fan", tasks), self.wide.add("diamond", 5)

    def ask(self, sql):
        return self.postgres.scalar(sa.text(sql))

    def work(self, dag_id):
        """How many tasks it took."""
        runs = self.client.trigger_many(dag_id, [{}] * (1 if dag_id == self.fan else self.tasks // 5))
        self.wide.seconds(runs)
        return len(runs) * len(runs[0].tasks())

    def counters(self):
        redis = self.redis.info()
        return {
            "postgres_ms": 1000 * sum(process_tree([self.lab.stores["postgres"].pid]).values()),
            "commits": self.ask("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"),
            "wal": self.ask("SELECT (pg_current_wal_lsn() - '0/0')::bigint"),
            "written": self.ask(STORED),
            "redis_ms": 1000 * (redis["used_cpu_sys"] + redis["used_cpu_user"]),
            "redis_commands": redis["total_commands_processed"],
            "redis_bytes": redis["total_net_input_bytes"] + redis["total_net_output_bytes"],
        }

    def packed_size(self):
        self.postgres.execute(sa.text("VACUUM FULL run, task_instance, task_try, task_log, xcom, audit"))
        return self.ask(STORED)

    def per_task(self, dag_id):
        self.wide.workers(1, 4)
        self.wide.seconds(self.client.trigger_many(self.small, [{}] * 10))
        packed, before = self.packed_size(), self.counters()
        tasks = self.work(dag_id)
        costs = {name: value - before[name] for name, value in self.counters().items()}
        costs["packed"] = self.packed_size() - packed
        return {name: cost / tasks for name, cost in costs.items()} | {"lock_ms": self.lock_ms(dag_id)}

    def lock_ms(self, dag_id):
        """By sampling. With one slot, a holder of the lock does not wait for a core."""
        self.wide.workers(1, 1)
        done = threading.Event()

        def share_held():
            samples = []
            while not done.wait(0.002):
                samples.append(self.ask(DAG_LOCK_IS_HELD))
            return sum(samples) / len(samples)

        with ThreadPoolExecutor() as pool:
            began, share = time.monotonic(), pool.submit(share_held)
            try:
                tasks = self.work(dag_id)
            finally:
                done.set()
            return 1000 * (time.monotonic() - began) * share.result() / tasks

    def per_worker(self, slots):
        """Connections are counted after a burst of short tasks, as pools open them only when they are needed."""
        self.wide.workers(0, 0)
        before = self.connections()
        self.wide.workers(1, slots)
        [worker] = (process.pid for name, process in self.lab.services.items() if name.startswith("worker"))
        idle = pss_mb(process_tree([worker]))
        self.wide.rate("fan", 300, options="max_active_tasks=64")
        run = self.client.trigger("sleepy")
        self.lab.wait("busy slots", lambda: sum(task.state == "running" for task in run.tasks()) == slots)
        time.sleep(2)
        busy = pss_mb(process_tree([worker]))
        postgres, redis = (now - then for now, then in zip(self.connections(), before, strict=True))
        self.client.mark_run("sleepy", run.run_id, "failed")
        return {"postgres": postgres, "redis": redis, "idle_mb": idle, "busy_mb": busy}

    def connections(self):
        return self.ask(CONNECTIONS), self.redis.info()["connected_clients"]

    def others(self):
        backends = self.ask(CONNECTIONS.replace("count(*)", "array_agg(pid)"))
        connection_mb = max(map(unshared_mb, backends))
        self.wide.workers(0, 0)
        alone = self.idle_commits()
        self.wide.workers(1, 4)
        beside_a_worker = self.idle_commits()
        self.wide.workers(0, 0)
        before = self.redis.info()["used_memory"]
        self.client.trigger_many(self.wide.add("line", 1, "max_active_runs=999, max_active_tasks=999"), [{}] * 999)
        message = (self.redis.info()["used_memory"] - before) / self.redis.llen("default")
        return {"connection_mb": connection_mb, "idle_commits": beside_a_worker - alone, "message": message}

    def idle_commits(self, seconds=10):
        before = self.counters()["commits"]
        time.sleep(seconds)
        return (self.counters()["commits"] - before) / seconds


def unshared_mb(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:")) * 1024 / 1e6


def table(title, headings, rows):
    print(f"| {title} | {' | '.join(headings)} |\n|---|{'---:|' * len(headings)}")
    for label, cells in rows:
        print(f"| {label} | {' | '.join(cells)} |")
    print()


def row(label, columns, figure, digits=0):
    """`figure` is a key of each column, or a function of it."""
    values = (figure(column) if callable(figure) else column[figure] for column in columns)
    return label, [f"{value:,.{digits}f}" for value in values]


def print_measured(tasks, workers, others):
    table(
        "Measured, for each task",
        SHAPES,
        [
            row("Postgres CPU, ms", tasks, "postgres_ms", 2),
            row("Its DAG's lock held, ms", tasks, "lock_ms", 2),
            row("Commits that write", tasks, "commits", 1),
            row("WAL, bytes", tasks, "wal"),
            row("Tables and indexes before any vacuum, bytes", tasks, "written"),
            row("Tables and indexes when packed, bytes", tasks, "packed"),
            row("Redis CPU, ms", tasks, "redis_ms", 2),
            row("Redis commands", tasks, "redis_commands", 1),
            row("Redis traffic, bytes", tasks, "redis_bytes"),
        ],
    )
    table(
        "Measured, for each worker",
        [f"{slots} slots" for slots in SLOTS],
        [
            row("Postgres connections", workers, "postgres"),
            row("Redis connections", workers, "redis"),
            row("Memory when idle, MB", workers, "idle_mb"),
            row("Memory with a sleeping task in every slot, MB", workers, "busy_mb"),
        ],
    )
    table(
        "Measured",
        [""],
        [
            row("Postgres's own memory for its largest connection, MB", [others], "connection_mb", 1),
            row("Commits a second for an idle worker", [others], "idle_commits", 1),
            row("Redis memory for a queued task, bytes", [others], "message"),
        ],
    )


def print_calculated(tasks, workers):
    def postgres_rate(task):
        return POSTGRES_CORES * TARGET_LOAD * 1000 / task["postgres_ms"]

    def most_workers(worker):
        return (MAX_CONNECTIONS - SPARE_CONNECTIONS) // worker["postgres"]

    table(
        "Calculated",
        SHAPES,
        [
            row("Tasks/s of one DAG, with its lock always held", tasks, lambda task: 1000 / task["lock_ms"]),
            row(f"Tasks/s that keep {POSTGRES_CORES} Postgres cores {TARGET_LOAD:.0%} busy", tasks, postgres_rate),
            row("WAL at that rate, MB/s", tasks, lambda task: postgres_rate(task) * task["wal"] / 1e6, 1),
            row("Commits/s at that rate", tasks, lambda task: postgres_rate(task) * task["commits"]),
            row(
                f"Tasks/s that keep Redis's core {TARGET_LOAD:.0%} busy",
                tasks,
                lambda task: TARGET_LOAD * 1000 / task["redis_ms"],
            ),
            row("GB for a million tasks kept, before any vacuum", tasks, lambda task: task["written"] / 1e3, 1),
        ],
    )
    sized = [worker | {"all_slots": most_workers(worker) * slots} for worker, slots in zip(workers, SLOTS, strict=True)]
    table(
        f"Calculated, for `max_connections` = {MAX_CONNECTIONS}",
        [f"{slots} slots" for slots in SLOTS],
        [
            row(f"Workers that fit, leaving {SPARE_CONNECTIONS} connections", sized, most_workers),
            row("Their slots", sized, "all_slots"),
            row(
                "Seconds a task below which Postgres's CPU gives out first",
                sized,
                lambda worker: worker["all_slots"] / postgres_rate(tasks[1]),
                2,
            ),
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000, help="how many tasks each figure is averaged over")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab = Lab("sizing")
    try:
        sizing = Sizing(lab, arguments.tasks)
        tasks = [sizing.per_task(dag_id) for dag_id in (sizing.fan, sizing.small, "chatty")]
        workers = [sizing.per_worker(slots) for slots in SLOTS]
        print_measured(tasks, workers, sizing.others())
        print_calculated(tasks, workers)
    finally:
        lab.stop()
    shutil.rmtree(lab.dir)


if __name__ == "__main__":
    main()
