import argparse
import os

from backbeat.installation import open_installation
from backbeat.installation.probes import answer_probes
from backbeat.installation.service import run_program
from backbeat.installation.tally import tally
from backbeat.rules.graph import DEFAULT_QUEUE
from backbeat.rules.planner import route
from backbeat.settings import Settings
from backbeat_workers.consumer import consume
from backbeat_workers.pulse import Pulse
from backbeat_workers.worker import Worker

MOST_CONNECTIONS = 8
"""A slot holds a connection only for a moment at each end of its task, so many slots can share a few."""


def main(arguments: argparse.Namespace) -> None:
    names = [name.strip() for name in arguments.queues.split(",") if name.strip()] or [DEFAULT_QUEUE]
    queues = tuple(dict.fromkeys(route(name, arguments.scope) for name in names))
    connections = min(arguments.concurrency + 1, MOST_CONNECTIONS)
    with open_installation(Settings.load(), connections=connections) as installation:
        if not arguments.scope:
            answer_probes(installation.settings, installation.servers, "database", "broker")
        installation.engine.broker.app.steps["worker"].add(Pulse)
        with (
            Worker(installation, arguments.scope, queues, arguments.concurrency).running() as worker,
            tally.saved_to(installation.engine.database),
        ):
            consume(worker)


parser = argparse.ArgumentParser(prog="backbeat worker")
parser.add_argument("--concurrency", type=int, default=max(16, os.cpu_count() or 0))
parser.add_argument("--queues", default=DEFAULT_QUEUE)
run_program(parser, main)
