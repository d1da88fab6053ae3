"""Measure one peer: python tests/benchmarks/run.py PEER [WORKLOAD...]. Prints a JSON line per workload."""

import argparse
import json
import os
import random
import shutil
import signal
import statistics
import sys
import time

from adapters import PEERS
from apps import shapes
from lab import Lab, machine_cpu_seconds, pss_mb, size_mb

WORKLOADS = ("idle", "latency", "chain", "fan", "runs")


class Meter:
    """CPU used since construction by the peer, by its stores, and by the rest of the machine."""

    def __init__(self, lab):
        self.lab = lab
        self.start = self.sample()

    def sample(self):
        peer, stores = sum(self.lab.peer_tree().values()), sum(self.lab.tree(self.lab.stores).values())
        return time.monotonic(), peer, stores, machine_cpu_seconds() - peer - stores

    def read(self):
        wall, *used = (now - then for now, then in zip(self.sample(), self.start, strict=True))
        keys = ("peer_cpu_pct", "stores_cpu_pct", "other_cpu_pct")
        return {key: max(0.0, 100 * seconds / wall) for key, seconds in zip(keys, used, strict=True)}


class Bench:
    def __init__(self, lab, peer, timeout):
        self.lab, self.peer, self.timeout = lab, peer, timeout
        self.stamps = lab.dir / "stamps"
        lab.env["PEERS_STAMPS"] = str(self.stamps)

    def start(self, overrides):
        self.peer.prepare()
        self.lab.env.update(pair.split("=", 1) for pair in overrides)
        began = time.time()
        self.peer.start()
        self.ready_s = time.time() - began
        self.execute("one")
        self.first_task_s = self.stamped("last")[0][0] - began
        self.execute("diamond", 2)  # warm-up

    def stamped(self, task):
        rows = (line.split() for line in self.stamps.read_text().split("\n")[:-1])
        return [(float(at), int(value)) for name, at, value in rows if name == task]

    def execute(self, shape, runs=1):
        """Submit runs, wait for them, and check the results and the peer's own records."""
        lab, peer = self.lab, self.peer
        tasks = runs * sum(map(len, shapes.graph(shape)))
        runs_before, tasks_before = peer.recorded() if peer.recorded else (0, 0)
        self.stamps.write_text("")
        meter, began = Meter(lab), time.time()
        for _ in range(runs):
            peer.submit(shape)
        submit_s = time.time() - began
        lab.wait(f"{runs} x {shape}", lambda: len(self.stamped("last")) >= runs, self.timeout, every=0.05)
        cpu, metered_s = meter.read(), time.time() - began
        if peer.recorded:
            totals = runs_before + runs, tasks_before + tasks
            lab.wait("success to be recorded", lambda: peer.recorded() == totals, every=0.25)
        recorded_s = time.time() - began
        times, values = zip(*self.stamped("last"), strict=True)
        if list(values) != [shapes.expected(shape)] * runs:
            raise RuntimeError(f"wrong results from {shape}: {values}")
        return {
            "tasks_succeeded": tasks,
            "wall_s": max(times) - began,
            "submit_s": submit_s,
            "recorded_s": recorded_s,
            "peer_cpu_ms_per_task": 10 * cpu["peer_cpu_pct"] * metered_s / tasks,
            **cpu,
        }

    def throughput(self, shape, runs=1):
        figures = self.execute(shape, runs)
        return {"tasks_per_s": figures["tasks_succeeded"] / figures["wall_s"], **figures}

    def chain(self):
        figures = self.throughput("chain")
        span = self.stamped("last")[0][0] - self.stamped("first")[0][0]
        return {"ms_per_hop": 1000 * span / (figures["tasks_succeeded"] - 1), **figures}

    def fan(self):
        return self.throughput("fan")

    def runs(self):
        return self.throughput("diamond", shapes.scaled(100))

    def latency(self):
        meter, samples = Meter(self.lab), []
        for _ in range(10):
            time.sleep(random.uniform(0.5, 1.5))  # settle, and stay out of step with any poll
            samples.append(1000 * self.execute("one")["wall_s"])
        spread = {"median_ms": statistics.median(samples), "min_ms": min(samples), "max_ms": max(samples)}
        return {**spread, "tasks_succeeded": len(samples), **meter.read()}

    def idle(self):
        lab = self.lab
        time.sleep(3)
        meter = Meter(lab)
        time.sleep(10)
        cpu = meter.read()
        pids = lab.tree({name: process for name, process in lab.services.items() if name != "client"})
        memory, listings = pss_mb(pids), []
        for _ in range(3):
            began = time.monotonic()
            lab.call(*self.peer.list_command)
            listings.append(time.monotonic() - began)
        return {
            "pss_mb": memory,
            "processes": len(pids),
            "ready_s": self.ready_s,
            "first_task_s": self.first_task_s,
            "venv_mb": size_mb(self.peer.venv),
            "cli_list_s": statistics.median(listings),
            **cpu,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the sizes of chain, fan and runs")
    parser.add_argument("--poll", type=float, help="override the peer's polling interval, in seconds")
    parser.add_argument("--env", action="append", default=[], metavar="KEY=VALUE", help="override a peer setting")
    parser.add_argument("--timeout", type=float, default=600, help="seconds allowed per workload")
    parser.add_argument("--keep", action="store_true", help="keep logs and data (always kept on failure)")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    lab = Lab(args.peer)
    os.environ["PEERS_SCALE"] = lab.env["PEERS_SCALE"] = str(args.scale)
    try:
        peer = PEERS[args.peer](lab, args.poll)
        bench = Bench(lab, peer, args.timeout)
        bench.start(args.env)
        for workload in args.workloads or WORKLOADS:
            figures = {**getattr(bench, workload)(), "load1": os.getloadavg()[0]}
            head = {"peer": args.peer, "version": peer.version, "workload": workload}
            head.update(scale=args.scale, poll_s=peer.poll, **({"env": args.env} if args.env else {}))
            print(json.dumps(head | {key: round(value, 2) for key, value in figures.items()}), flush=True)
    finally:
        lab.stop()
    if not args.keep:
        shutil.rmtree(lab.dir)


if __name__ == "__main__":
    main()
