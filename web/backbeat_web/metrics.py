"""A whole installation's metrics, in Prometheus's text format. docs/monitoring.md lists them."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Metric as Family
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import generate_latest

from backbeat.client.metrics import Readings
from backbeat.errors import BackbeatError
from backbeat.installation.tally import OUTCOMES
from backbeat.rules.access import Actor, LoginError
from backbeat.store.pools import UNLIMITED
from backbeat.store.tallies import BOUNDS, Metric, Total
from backbeat_web.errors import status_of
from backbeat_web.site import site_of

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def scrape(request: Request, token: str | None) -> Response:
    site = site_of(request)
    try:
        if not token:
            raise LoginError("Send a token as `Authorization: Bearer TOKEN`. That of a Viewer will do.")
        user = site.logins.holder(token, "login", "api")
        readings = site.client(Actor(user.username, user.role, "api")).metrics.read()
    except BackbeatError as error:
        return PlainTextResponse(f"{error}\n", status_of(error))
    return Response(generate_latest(_Collector(readings)), media_type=CONTENT_TYPE)


class _Collector:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    def collect(self) -> Iterator[Family]:
        for part in (_queues, _tasks, _runs, _pools, _files, _services):
            yield from part(self._readings)


def _queues(readings: Readings) -> Iterator[Family]:
    queues = {queue.name: queue for queue in readings.health.queues}
    ages = dict.fromkeys(queues, 0.0) | readings.gauges.queue_ages
    slots = {name: sum(each.slots for each in readings.health.workers if name in each.queues) for name in queues}
    yield _gauges("queue_length", "Tasks that wait for a worker.", "queue", {n: q.queued for n, q in queues.items()})
    yield _gauges("queue_age_seconds", "How long the oldest of them has waited.", "queue", ages)
    yield _gauges("queue_running", "Tasks that are running.", "queue", {n: q.running for n, q in queues.items()})
    yield _gauges("queue_slots", "Slots of the workers that serve the queue.", "queue", slots)
    yield _histogram("queue_wait_seconds", "From queued to claimed.", readings, Metric.QUEUE_WAIT, list(queues))


def _tasks(readings: Readings) -> Iterator[Family]:
    counts = {(each.subject, each.part): each.count for each in readings.totals if each.metric == Metric.TRIES}
    tries = CounterMetricFamily("backbeat_task_tries", "Tries that have ended.", labels=["dag_id", "state"])
    # Zeros too: Prometheus sees no increase in a series that begins at 1.
    for dag, state in itertools.product(readings.dags, OUTCOMES):
        tries.add_metric([dag.dag_id, state], counts.get((dag.dag_id, state), 0))
    yield tries
    queues = [queue.name for queue in readings.health.queues]
    yield _histogram("task_duration_seconds", "From a try's start to its end.", readings, Metric.TRY_DURATION, queues)
    yield _gauges("tasks", "Tasks that wait for a limit or for a trigger.", "state", readings.gauges.tasks)


def _runs(readings: Readings) -> Iterator[Family]:
    failed = {dag.dag_id: dag.recently_failed_runs for dag in readings.dags}
    yield _gauges("runs", "Runs that have not ended.", "state", readings.gauges.runs)
    yield _gauges("recently_failed_runs", "Runs that failed within the last hour.", "dag_id", failed)
    yield _gauge("schedule_lag_seconds", "How long a due run has not been made.", readings.gauges.schedule_lag)
    yield _histogram("schedule_delay_seconds", "From a run's due time to its making.", readings, Metric.SCHEDULE_DELAY)


def _pools(readings: Readings) -> Iterator[Family]:
    sizes = {pool.name: math.inf if pool.slots == UNLIMITED else pool.slots for pool in readings.pools}
    yield _gauges("pool_slots", "The pool's size.", "pool", sizes)
    yield _gauges("pool_occupied_slots", "Slots in use.", "pool", {p.name: p.occupied_slots for p in readings.pools})


def _files(readings: Readings) -> Iterator[Family]:
    dags = Counter(dag.is_paused for dag in readings.dags)
    yield _gauges("dags", "DAGs in the folder.", "state", {"active": dags[False], "paused": dags[True]})
    yield _gauge("import_errors", "Files that fail to load.", readings.gauges.import_errors)
    yield _histogram("parse_duration_seconds", "The time to parse one DAG file.", readings, Metric.PARSE_DURATION)


def _services(readings: Readings) -> Iterator[Family]:
    live = {"scheduler": readings.health.schedulers, "worker": readings.health.workers}
    oldest = {kind: min(each.heartbeat_at for each in found) for kind, found in live.items() if found}
    ages = {kind: (readings.gauges.now - beat).total_seconds() for kind, beat in oldest.items()}
    yield _gauges("services", "Services with a recent heartbeat.", "service", {k: len(v) for k, v in live.items()})
    yield _gauges("heartbeat_age_seconds", "The age of the oldest of those heartbeats.", "service", ages)
    yield _gauge("broker_up", "Whether Redis answers the web server.", readings.health.broker_error is None)


def _gauge(name: str, meaning: str, value: float) -> Family:
    return GaugeMetricFamily(f"backbeat_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Family:
    family = GaugeMetricFamily(f"backbeat_{name}", meaning, labels=[label])
    for subject, value in values.items():
        family.add_metric([subject], value)
    return family


def _histogram(name: str, meaning: str, readings: Readings, metric: Metric, queues: list[str] | None = None) -> Family:
    """With `queues`, it has that label, and a series for each of them even before its first count."""
    by_queue: dict[str, list[Total]] = defaultdict(list, {queue: [] for queue in ([""] if queues is None else queues)})
    for total in readings.totals:
        if total.metric == metric:
            by_queue[total.subject].append(total)
    family = HistogramMetricFamily(f"backbeat_{name}", meaning, labels=[] if queues is None else ["queue"])
    for queue, totals in by_queue.items():
        buckets = [
            (str(bound).replace("inf", "+Inf"), sum(total.count for total in totals if float(total.part) <= bound))
            for bound in (*BOUNDS[metric], math.inf)
        ]
        # An exact sum is the same in any order of the rows, so it cannot seem to go down.
        family.add_metric([] if queues is None else [queue], buckets, math.fsum(total.seconds for total in totals))
    return family
