"""Backbeat by itself, on many shapes and sizes: `make bench-wide`, or name some sections.

Runs are timed by the database's clock, from the creation of the first to the end of the last, and all must succeed.
"""

import argparse
import secrets
import shutil
import signal
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import sqlalchemy as sa
from lab import HERE, HOST, TICKS, Lab, process_tree

from backbeat import Client
from backbeat.ports import is_listening
from backbeat.rules.records import RunQuery
from backbeat.settings import Settings

BACKBEAT = Path(sys.executable).with_name("backbeat")
PATIENCE = 1800

OLD_ROWS = """
    WITH model AS (SELECT * FROM run WHERE dag_id = :dag_id LIMIT 1), old AS (
        INSERT INTO run (dag_id, run_id, run_type, state, run_after, version_id, end_date)
        SELECT dag_id, 'old' || n, run_type, state, run_after - n * interval '1 hour', version_id, end_date
        FROM model, generate_series(1, 10000) AS n RETURNING id
    )
    INSERT INTO task_instance
    SELECT (jsonb_populate_record(task, jsonb_build_object('run_pk', old.id))).*
    FROM old, task_instance AS task WHERE task.run_pk = (SELECT id FROM model)
"""


class Wide:
    def __init__(self, lab):
        self.lab, self.folder = lab, lab.dir / "dags"
        self.folder.mkdir()
        (lab.dir / "libraries").mkdir()
        lab.env.update(
            PYTHONPATH=f"{HERE / 'apps'}:{lab.dir / 'libraries'}",
            BACKBEAT_HOME=str(lab.dir / "home"),
            BACKBEAT_DAGS_FOLDER=str(self.folder),
            BACKBEAT_DATABASE_URL=f"postgresql://{lab.postgres()}",
            BACKBEAT_BROKER_URL=f"{lab.redis()}/0",
        )
        lab.call(BACKBEAT, "db", "migrate")
        self.client = Client(settings=Settings.load(lab.env))
        self.client.set_pool("wide", 4)
        lab.spawn("scheduler", BACKBEAT, "scheduler")
        self.workers(1, 4)
        self.rate("diamond", 5, runs=3)

    def workers(self, count, slots):
        self.stop("worker")
        for number in range(count):
            self.lab.spawn(f"worker{number}", BACKBEAT, "worker", "--concurrency", slots)
        self.lab.wait("the services", lambda: len(self.client.services()) == count + 1)
        time.sleep(1)

    def stop(self, kind):
        for name in [name for name in self.lab.services if name.startswith(kind)]:
            service = self.lab.services.pop(name)
            service.terminate()
            service.wait()

    def write(self, name, source):
        (self.folder / f"{name}.py").write_text(f"import datetime, airflow\nfrom wide_shapes import build\n{source}\n")

    def add(self, shape, size, options="", top_level="", name=None):
        dag_id = name or f"{shape}_{size}"
        self.write(dag_id, f"{top_level}\ndag = build({dag_id!r}, {shape!r}, {size}, {options})")
        self.client.sync()
        return dag_id

    def seconds(self, runs):
        self.client.wait(runs, timeout=PATIENCE)
        if failed := [run for run in runs if run.state != "success"]:
            raise RuntimeError(f"{failed[0]}: {[task.error for task in failed[0].tasks() if task.error][:1]}")
        return (max(run.record.end_date for run in runs) - min(run.record.queued_at for run in runs)).total_seconds()

    def rate(self, shape, size, runs=1, **how):
        made = self.client.trigger_many(self.add(shape, size, **how), [{}] * runs)
        return size * runs / self.seconds(made)

    def sizes(self):
        shapes = [("chain", "line", 100, 1), ("fan", "fan", 500, 1), ("small runs", "diamond", 5, 100)]
        small = {}
        for title, shape, size, runs in shapes:
            small[title] = self.rate(shape, size, runs)
            large = self.rate(shape, size * 10) if runs == 1 else self.rate(shape, size, runs * 10)
            yield f"{title}, ten times the size", compared(large, small[title])
        with self.client.installation.engine.database.engine.connect() as connection:
            connection.execute(sa.text(OLD_ROWS), {"dag_id": "line_100"})
            connection.execute(sa.text("CHECKPOINT"))
        for title, shape, size, runs in shapes:
            yield f"{title}, with a million old task rows", compared(self.rate(shape, size, runs), small[title])

    def hops(self):
        plain = self.rate("line", 200)
        for shape in ("line_of_sensors", "line_of_branches", "line_of_mapped", "line_in_pool"):
            rate = self.rate(shape, 200)
            yield shape.replace("_", " "), f"{1000 / rate:.1f} ms a hop, {plain / rate:.2f} of a plain hop"

    def shapes(self):
        plain = self.rate("fan", 500)
        for shape in ("irregular", "mixed_rules", "templated", "mapped_group", "one_at_a_time", "big_xcoms", "bash"):
            small, large = (self.rate(shape, size) for size in (100, 1000))
            yield shape.replace("_", " "), f"{small:.0f} tasks/s at 100; at 1,000, {compared(large, plain)}"
        yield "a task that prints a million lines", f"{1_000_000 / self.rate('talker', 1_000_000):.1f} s"

    def files(self):
        plain = self.rate("diamond", 5, runs=20)
        (self.lab.dir / "libraries" / "heavy.py").write_text("import time; time.sleep(3)")
        slow = {"top_level": "import heavy", "name": "slow_imports"}
        self.rate("diamond", 5, runs=2, **slow)
        self.rate("diamond", 5, **slow)
        yield (
            "20 small runs of a file with a 3 s import, once warm",
            compared(self.rate("diamond", 5, 20, **slow), plain),
        )
        many = {"top_level": "others = [build(f'sibling{n}', 'diamond', 5) for n in range(499)]", "name": "crowded"}
        yield "a fan in a file of 500 DAGs", compared(self.rate("fan", 500, **many), self.rate("fan", 500))
        (self.folder / "crowded.py").unlink()

        began = time.monotonic()
        for number in range(1000):
            self.write(f"file{number}", f"dag = build('file{number}', 'diamond', 5)")
        self.client.sync()
        yield "parsing 1,000 files", f"{time.monotonic() - began:.1f} s"
        yield "an edit among them shows, slowest of five", f"{max(map(self.time_edit, range(5))):.1f} s"
        yield "`dags list` of them", self.time_command(BACKBEAT, "dags", "list")
        for number in range(1000):
            (self.folder / f"file{number}.py").unlink()

    def time_edit(self, number):
        # Each comes at another moment between two of the scheduler's looks at the folder.
        time.sleep(number / 5)
        began, dag_id = time.monotonic(), f"file{number}"
        self.write(dag_id, f"dag = build({dag_id!r}, 'diamond', 5, description='edited')")
        self.lab.wait("the edit", lambda: self.client.dag(dag_id).spec.description, every=0.01)
        return time.monotonic() - began

    def schedules(self):
        for count in (1, 1000):
            due = datetime.now(UTC) + timedelta(seconds=3 + count / 80)
            ids, options = [f"due{count}_{n}" for n in range(count)], f"schedule='@once', start_date={due!r}"
            self.write(f"due{count}", f"dags = [build(dag_id, 'line', 1, {options}) for dag_id in {ids}]")
            time.sleep((due - datetime.now(UTC)).total_seconds() + 3)
            query = RunQuery(dag_ids=tuple(ids))
            self.lab.wait("the runs", lambda q=query: len(self.client.find_runs(q)) == len(q.dag_ids), every=1)
            self.seconds(runs := self.client.find_runs(query))
            if count == 1:
                yield "a lone due run's task starts after", f"{milliseconds(runs[0].tasks()[0].start_date - due)}"
            else:
                yield (
                    "1,000 DAGs due at once have their runs after",
                    milliseconds(max(r.record.queued_at for r in runs) - due),
                )

    def crowds(self):
        lone, wide = self.add("line", 1), self.client.trigger(self.add("fan", 10_000))
        waits = []
        for _ in range(5):
            time.sleep(2)
            run = self.client.trigger(lone).wait(PATIENCE)
            waits.append(run.tasks()[0].start_date - run.record.queued_at)
        yield "a fan of 10,000 and its reducer", f"{10_000 / self.seconds([wide]):.0f} tasks/s"
        yield "meanwhile a one-task DAG starts within", milliseconds(max(waits))

        daily = self.add(
            "line", 1, "schedule='@daily', catchup=False, start_date=datetime.datetime(2999, 1, 1)", name="daily"
        )
        for title, submit in [
            ("a backfill of 1,000 dates", lambda: self.client.backfill(daily, "2020-01-01", "2022-09-26")),
            ("`trigger_many` of 10,000", lambda: self.client.trigger_many(lone, [{}] * 10_000)),
        ]:
            began = time.monotonic()
            runs = submit()
            took = time.monotonic() - began
            yield f"{title}, one task each", f"submitted in {took:.2f} s, run at {len(runs) / self.seconds(runs):.0f}/s"

    def rest(self):
        dag_id, port = self.add("line", 1, name="over_rest"), self.lab.port()
        self.client.accounts.create_user("submitter", secrets.token_hex(), "User")
        token = self.client.accounts.create_token("benchmark", "submitter").secret
        self.lab.spawn("webserver", BACKBEAT, "webserver", "--port", port)
        self.lab.wait("the web server", lambda: is_listening(port))
        url, headers = f"http://{HOST}:{port}/api/v2/dags/{dag_id}/dagRuns", {"Authorization": f"Bearer {token}"}
        with httpx.Client(headers=headers, trust_env=False) as http:
            began = time.monotonic()
            for _ in range(1000):
                http.post(url, json={"logical_date": None}).raise_for_status()
            took = time.monotonic() - began
        self.seconds(self.client.runs(dag_id))
        yield "1,000 triggers over REST, one after another", f"submitted in {took:.2f} s"
        self.stop("webserver")

    def scaling(self):
        for count, slots in [(1, 4), (2, 4), (4, 4), (8, 4), (1, 16), (1, 64)]:
            self.workers(count, slots)
            rate = self.rate("sleepers", 30 * count * slots, options="max_active_tasks=128")
            yield f"100 ms tasks on {count} x {slots} slots", f"{rate:.0f} tasks/s of an ideal {10 * count * slots}"
        self.workers(1, 4)

    def cpu(self):
        def used():
            worker = self.lab.services["worker0"].pid
            own = sum(map(int, Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()[11:13])) / TICKS
            stores = {name: sum(process_tree([store.pid]).values()) for name, store in self.lab.stores.items()}
            return {"the worker": own, "its children": sum(process_tree([worker]).values()) - own, **stores}

        dag_id, before = self.add("fan", 500), used()
        for _ in range(2):
            self.seconds([self.client.trigger(dag_id)])
        for name, seconds in used().items():
            yield f"CPU for a task: {name}", f"{seconds - before[name]:.1f} ms"

    def commands(self):
        yield "`python -c 'import backbeat'`", self.time_command(sys.executable, "-c", "import backbeat")
        yield "`backbeat --help`", self.time_command(BACKBEAT, "--help")

    def time_command(self, *command):
        def once():
            began = time.monotonic()
            subprocess.run(command, env=self.lab.env, stdout=subprocess.DEVNULL, check=True)
            return time.monotonic() - began

        return f"{statistics.median(once() for _ in range(5)):.2f} s"


SECTIONS = ("cpu", "hops", "shapes", "scaling", "crowds", "rest", "commands", "files", "schedules", "sizes")


def compared(rate, plain):
    return f"{rate:.0f} tasks/s, {rate / plain:.2f} of plain"


def milliseconds(delta):
    return f"{delta.total_seconds() * 1000:,.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    sections = parser.parse_args().sections or SECTIONS
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab = Lab("wide")
    try:
        wide = Wide(lab)
        print("| | |\n|---|---|")
        for section in sections:
            for title, figure in getattr(wide, section)():
                print(f"| {title[0].upper()}{title[1:]} | {figure} |", flush=True)
    finally:
        lab.stop()
    shutil.rmtree(lab.dir)


if __name__ == "__main__":
    main()
