"""Flower, on Backbeat's broker and with safe defaults. Its own FLOWER_* variables apply."""

import argparse
import asyncio
import logging
import socket

import flower.app
import flower.command
import flower.urls
from flower.api.tasks import GetQueueLengths
from flower.options import options
from flower.views import BaseHandler
from flower.views.broker import BrokerView
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop, PeriodicCallback

from backbeat.embedded import open_servers
from backbeat.engine.broker import Broker
from backbeat.errors import InvalidInputError
from backbeat.installation.outages import Outage
from backbeat.installation.probes import answer_probes
from backbeat.installation.service import run_program
from backbeat.installation.vitals import vitals
from backbeat.ports import listen
from backbeat.settings import Settings

log = logging.getLogger("backbeat")

INSPECT_MILLISECONDS = 2000
FORGET_WORKERS_SECONDS = 600
RUNTIME_BUCKETS = [0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0]

# Celery's own lists, for events and remote control.
_INTERNAL_LISTS = ("celeryev", ".pidbox")

# Each is asked for separately, so a worker that is starting, or busy, may answer only some.
_WORKER_FACTS = {"stats", "active_queues", "conf"}


class EveryQueue(BaseHandler):  # type: ignore[misc]
    """Flower lists only the queues that a worker serves, yet one that none serves is the one to worry about."""

    def get_active_queue_names(self) -> list[str]:
        lists = (key.decode() for key in self.settings["broker"].redis.scan_iter(count=1000, _type="list"))
        waiting = {name for name in lists if not any(mark in name for mark in _INTERNAL_LISTS)}
        return sorted(waiting.union(super().get_active_queue_names()))


class QueuesPage(EveryQueue, BrokerView):  # type: ignore[misc]
    pass


class QueuesApi(EveryQueue, GetQueueLengths):  # type: ignore[misc]
    pass


def configure() -> None:
    options.enable_events = False  # Our workers always send them.
    options.purge_offline_workers = FORGET_WORKERS_SECONDS
    options.task_runtime_metric_buckets = RUNTIME_BUCKETS
    try:
        flower.command.apply_env_options()
    except ValueError as error:
        raise InvalidInputError(f"A FLOWER_* variable cannot be used: {error}") from None
    if not all(login.partition(":")[2] for login in options.basic_auth or ()):
        raise InvalidInputError("FLOWER_BASIC_AUTH must look like user:password.")
    if not (options.basic_auth or options.auth):
        options.read_only = True
        log.info("Flower's controls are off, as FLOWER_BASIC_AUTH sets no login.")
    flower.command.extract_settings()
    logging.getLogger("tornado.access").setLevel(logging.ERROR)


def serve(broker: Broker, listener: socket.socket) -> None:
    # Flower picks its client for queue lengths by the transport's name, and does not know ours.
    broker.app.conf.broker_transport = None
    asyncio.set_event_loop(asyncio.new_event_loop())
    app = flower.app.Flower(
        capp=broker.app, options=options, io_loop=IOLoop.current(), broker=broker, **flower.urls.settings
    )
    prefix = f"/{options.url_prefix.strip('/')}" if options.url_prefix else ""
    app.add_handlers(".*", [(f"{prefix}/broker", QueuesPage), (f"{prefix}/api/queues/length", QueuesApi)])

    def inspect_newcomers() -> None:
        """By itself Flower learns the queues of only those workers that were there when it started."""
        for name, worker in app.events.state.workers.items():
            if worker.alive and _WORKER_FACTS.difference(app.workers.get(name, ())):
                app.update_workers(name)

    PeriodicCallback(inspect_newcomers, INSPECT_MILLISECONDS).start()
    PeriodicCallback(vitals.pulse, INSPECT_MILLISECONDS).start()
    listener.setblocking(False)
    HTTPServer(app, ssl_options=app.ssl_options, xheaders=options.xheaders).add_socket(listener)
    vitals.serving = True
    try:
        app.start()
    finally:
        app.stop()


def main(arguments: argparse.Namespace) -> None:
    configure()
    settings = Settings.load()
    with listen(arguments.host, arguments.port) as listener, open_servers(settings) as servers:
        answer_probes(settings, servers, "broker")
        broker = Broker(servers.broker_url)
        Outage().outlast(broker.ping)
        log.info("Flower is at http://%s:%d", arguments.host, arguments.port)
        serve(broker, listener)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="backbeat flower")
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    run_program(parser, main)
