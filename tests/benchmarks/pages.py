"""The speed of the pages and the API, as a Markdown table. It exits with 1 if a target is missed.

    make bench-web [OPTIONS="lists big latency load command"]

Run it on an idle machine. It needs chromium. web.py gives the details of `lists`.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from backbeat_web.pages.addresses import run_url, task_url
from backbeat_web.pages.live import BURST_SECONDS, SHARE_OF_TIME
from tests.benchmarks.web import API, PAGES, TARGET_MILLISECONDS, timings
from tests.support import programs
from tests.support.cluster import Cluster
from tests.support.pages import Visitor, await_content, chromium
from tests.support.web import Web

OPEN_PAGES = 50
ROUNDS = 9
RUNS_IN_A_ROUND = 50

DAGS = """
    from backbeat import DAG, task

    @task
    def nothing():
        pass

    with DAG("big", schedule=None):
        tasks = [nothing.override(task_id=f"t{n}")() for n in range(1000)]
        for n in range(20, 1000):
            [tasks[n - 20], tasks[n // 20 * 20 - 20 + n * 7 % 20]] >> tasks[n]

    with DAG("loud", schedule=None):
        task(lambda: print(("x" * 99 + "\\n") * 1_000_000), task_id="shout")()

    with DAG("busy", schedule=None):
        nothing() >> [nothing() for _ in range(18)] >> nothing()
"""


class Figure(NamedTuple):
    name: str
    value: float
    target: float | None = None
    unit: str = "ms"

    @property
    def is_missed(self):
        return self.target is not None and self.value >= self.target

    def __str__(self):
        target = "" if self.target is None else f"under {self.target:,} {self.unit}"
        value = f"{self.value:,.{0 if self.unit == 'ms' else 1}f} {self.unit}"
        return f"| {self.name} | {value}{' (missed)' if self.is_missed else ''} | {target} |"


def lists(home):
    measured = list(timings(home))
    for kind, paths in (("pages", PAGES), ("API calls", API)):
        p95s = {each.path: each.p95 for each in measured if each.path in paths}
        slowest, name = max(p95s, key=p95s.get), f"{len(paths)} {kind} on 1,000 DAGs and 1,000,000 task rows"
        yield Figure(f"{name}: the median of their 95th percentiles", statistics.median(p95s.values()))
        yield Figure(f"The slowest of them, `{slowest}`", p95s[slowest], TARGET_MILLISECONDS)


def big(home):
    with installation(home) as (client, web, _), chromium() as browser:
        graph = run_url("big", client.trigger("big").wait().run_id)
        log = task_url("loud", client.trigger("loud").wait().run_id, "shout")
        page = browser.new_page(base_url=web.url)
        page.request.post("/login", form={"username": "admin", "password": web.PASSWORD})
        page.goto("/")

        def paint(address):
            page.goto(address)
            page.evaluate("new Promise(painted => requestAnimationFrame(() => requestAnimationFrame(painted)))")

        yield Figure("Chromium paints a 1,000-task graph, the first time", 1000 * seconds(paint, graph), 1000)
        yield Figure("Chromium paints the tail of a 100 MB log", 1000 * seconds(paint, log), 1000)
        yield Figure("A search of that whole log", 1000 * seconds(paint, f"{log}?q=absent"))


def latency(home):
    with installation(home) as (client, _, visitor):
        addresses, run, delays = busy_addresses(client), client.trigger("busy").wait(), []
        with pages_open(visitor, addresses), visitor.watching(run_url("busy", run.run_id)) as socket:
            for state in 10 * ("failed", "success"):
                # As people meet changes: one at a time, and at any point of the server's rhythm.
                time.sleep(1 + len(delays) / 200)
                client.mark_run("busy", run.run_id, state)
                delays.append(1000 * seconds(await_content, socket, f'id="run-state"><span class="badge {state}"'))
    name = f"A change of state reaches its page, with {OPEN_PAGES} others open"
    yield Figure(f"{name}: the median of {len(delays)}", statistics.median(delays))
    yield Figure("The slowest of them", max(delays), 500)


def load(home):
    with installation(home) as (client, web, visitor):
        addresses, slowdowns, shares = busy_addresses(client), [], []

        def drain():
            client.wait(client.trigger_many("busy", RUNS_IN_A_ROUND * [{}]))

        for _ in range(ROUNDS):
            alone = seconds(drain)
            with pages_open(visitor, addresses):
                used = cpu_seconds(web.program)
                watched = seconds(drain)
                shares.append(100 * (cpu_seconds(web.program) - used) / watched)
            slowdowns.append(100 * (watched / alone - 1))
    spread = f"the median of {ROUNDS} pairs, from {min(slowdowns):.0f} to {max(slowdowns):.0f} %"
    name = f"{OPEN_PAGES} open pages on {len(addresses)} addresses slow the workers by ({spread})"
    yield Figure(name, statistics.median(slowdowns), 10, "%")
    yield Figure("The web server's share of a core meanwhile", statistics.median(shares), unit="%")


def command(home):
    times = [seconds(lambda: programs.backbeat("--help", env=programs.environment(home))) for _ in range(11)]
    yield Figure("`backbeat --help`", 1000 * statistics.median(times), 150)


@contextlib.contextmanager
def installation(home):
    with Cluster(home) as cluster:
        cluster.add(DAGS)
        web = Web(cluster)
        with Visitor(web, "admin") as visitor:
            yield cluster.client, web, visitor


def busy_addresses(client):
    """The views that change with each task of the DAG, and some of its past runs."""
    past = (run_url("busy", run.wait().run_id) for run in client.trigger_many("busy", 10 * [{}]))
    return ["/", "/dags", "/dags/busy", "/dags/busy/graph", "/dags/busy/runs", *past]


@contextlib.contextmanager
def pages_open(visitor, addresses):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(visitor.watching(addresses[n % len(addresses)])) for n in range(OPEN_PAGES)]
        for socket in sockets:
            await_content(socket, "<main")
            threading.Thread(target=lambda socket=socket: sum(1 for _ in socket), daemon=True).start()
        # Opening them all at once has used up the server's budget for updates.
        time.sleep(BURST_SECONDS / SHARE_OF_TIME)
        yield


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def cpu_seconds(program):
    user, system = Path(f"/proc/{program.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main():
    parts = {part.__name__: part for part in (lists, big, latency, load, command)}
    missed = False
    print("| What | Measured | Target |\n|---|--:|--:|", flush=True)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as home:
            for figure in parts[name](Path(home)):
                missed |= figure.is_missed
                print(figure, flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
