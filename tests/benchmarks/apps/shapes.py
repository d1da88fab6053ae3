"""The graphs and the task body, shared by every peer and by the harness."""

import os
import time

SLOTS = 4
NAMES = ("one", "diamond", "chain", "fan")


def scaled(n):
    return max(2, round(n * float(os.environ.get("PEERS_SCALE", 1))))


def graph(name):
    """Layers of task names. Each task receives the results of the whole layer before it."""
    if name == "one":
        return [["last"]]
    if name == "chain":
        return [["first"], *([f"t{i}"] for i in range(scaled(100) - 2)), ["last"]]
    width = {"diamond": 3, "fan": scaled(500)}[name]
    return [["first"], [f"t{i}" for i in range(width)], ["last"]]


def expected(name):
    """What 'last' returns if every result reached its downstream."""
    inputs = []
    for layer in graph(name):
        inputs = [sum(inputs) + 1] * len(layer)
    return inputs[0]


def work(task, inputs):
    """The no-op. A run's first and last tasks also append a timestamp for the harness."""
    now = time.time()
    value = sum(inputs) + 1
    if task in ("first", "last"):
        with open(os.environ["PEERS_STAMPS"], "a") as stamps:  # noqa: PTH123 (every peer's tasks import this)
            stamps.write(f"{task} {now} {value}\n")
    return value
