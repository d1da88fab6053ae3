"""Measure Backbeat and its peers back to back, and print one table of ratios. This is `make bench`."""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from chart import draw

HERE = Path(__file__).parent
PEERS = {"backbeat": "Backbeat", "dbos": "DBOS queues", "airflow3": "Airflow 3", "celery": "bare Celery"}
PEERS |= {"dbos-steps": "DBOS steps"}

# Title, workload, figure, and whether more is better.
ROWS = [
    ("Hop in a chain of 100, ms", "chain", "ms_per_hop", False),
    ("Fan of 500, tasks/s", "fan", "tasks_per_s", True),
    ("100 small runs, tasks/s", "runs", "tasks_per_s", True),
    ("Trigger to the task's first line, ms", "latency", "median_ms", False),
    ("Idle memory, MB", "idle", "pss_mb", False),
    ("Idle CPU, % of a core", "idle", "peer_cpu_pct", False),
    ("Starting the services to a first task, s", "idle", "first_task_s", False),
]
CLOSE_RIVALS = ("backbeat", "dbos")
BUSY_PERCENT = 25


def measure(peer, scale, results):
    command = [sys.executable, HERE / "run.py", peer, "--scale", str(scale)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    for figures in map(json.loads, done.stdout.splitlines()):
        print(figures, file=sys.stderr)
        results[peer][figures["workload"]].append(figures)
        if figures["other_cpu_pct"] > BUSY_PERCENT:
            print(f"Something else was using the machine during {peer} {figures['workload']}.", file=sys.stderr)


def cell(value, ours, more_is_better):
    if ours is None or not (value and ours):
        return f"{value:,.3g}" if value < 100 else f"{value:,.0f}"
    ratio = ours / value if more_is_better else value / ours
    return f"{cell(value, None, more_is_better)} ({ratio:.3g}x)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=",".join(PEERS), help="comma-separated; Backbeat comes first")
    parser.add_argument("--rounds", type=int, default=3, help="of Backbeat and DBOS queues, which get the median")
    parser.add_argument("--airflow-scale", type=float, default=1, help="shrinks Airflow's workloads, to save time")
    parser.add_argument("--chart", type=Path, help="also draw the first four rows in this SVG file")
    arguments = parser.parse_args()
    peers = arguments.peers.split(",")

    results = defaultdict(lambda: defaultdict(list))
    for number in range(arguments.rounds):
        for peer in peers:
            if number == 0 or peer in CLOSE_RIVALS:
                measure(peer, arguments.airflow_scale if peer == "airflow3" else 1, results)

    table = {
        title: {PEERS[peer]: statistics.median(each[figure] for each in results[peer][workload]) for peer in peers}
        for title, workload, figure, _ in ROWS
    }
    print("| | " + " | ".join(PEERS[peer] for peer in peers) + " |\n|---|" + "---:|" * len(peers))
    for title, _, _, more in ROWS:
        ours, *theirs = table[title].values()
        print(f"| {title} | " + " | ".join([cell(ours, None, more), *(cell(v, ours, more) for v in theirs)]) + " |")
    if arguments.chart:
        arguments.chart.write_text(draw({title: dict(list(table[title].items())[:3]) for title, *_ in ROWS[:4]}))


if __name__ == "__main__":
    main()
