"""Celery and Redis. A message only says "look at this task now"; any of them may be lost, repeated or late."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import celery
import msgspec
import redis
from celery.canvas import Signature

from backbeat.engine.celery_app import OUTAGES, SOCKET_TIMEOUT, make_app
from backbeat.errors import UnavailableError
from backbeat.rules.graph import TaskKey
from backbeat.rules.planner import Chain, Chord, Step, route
from backbeat.rules.topology import Topology
from backbeat.store.callbacks import CALLBACK_WAIT_SECONDS

# A worker drops a message whose name it does not know, so these never change.
RUN_TASK = "backbeat.task"
RUN_CALLBACK = "backbeat.callback"

_LEASE_PREFIX = "backbeat:lease:"
_CALLBACKS_PREFIX = "backbeat:callbacks:"


class Broker:
    def __init__(self, url: str) -> None:
        self.app = make_app(url)
        self._url = url

    @cached_property
    def redis(self) -> redis.Redis:
        return redis.Redis.from_url(self._url, socket_timeout=SOCKET_TIMEOUT, socket_connect_timeout=SOCKET_TIMEOUT)

    @contextlib.contextmanager
    def reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except OUTAGES as error:
            address = urlsplit(self._url).netloc.rpartition("@")[2]
            raise UnavailableError(f"The broker at {address} does not answer: {error}") from None

    def ping(self) -> None:
        with self.reporting_outages():
            self.redis.ping()

    def publish(self, plan: Iterable[Chain | Chord], topology: Topology, dag_id: str, run_pk: int, scope: str) -> None:
        def signature(step: Step) -> Signature:
            options = {"queue": route(topology.tasks[step[0]].queue, scope), "shadow": f"{dag_id}.{step[0]}"}
            return Signature(RUN_TASK, (run_pk, *step), options=options, immutable=True, app=self.app)

        def chain(steps: Chain) -> Signature:
            return signature(steps[0]) if len(steps) == 1 else celery.chain(*map(signature, steps), app=self.app)

        with self.reporting_outages():
            for part in plan:
                if isinstance(part, Chord):
                    celery.chord([*map(chain, part.header)], chain(part.body), app=self.app).apply_async()
                else:
                    chain(part).apply_async()

    def publish_callback(self, callback_id: int, queue: str) -> None:
        with self.reporting_outages():
            self.app.send_task(RUN_CALLBACK, (callback_id,), queue=queue)

    def oldest_message(self, queue: str) -> TaskKey | None:
        """The task at the head of a Redis list. None if the list is empty; a key of no task if the head is not one."""
        with self.reporting_outages():
            head = self.redis.lindex(queue, -1)
        if head is None:
            return None
        try:
            return msgspec.json.decode(msgspec.json.decode(head, type=_Message).body, type=_Body)[0]
        except msgspec.DecodeError:
            return TaskKey(0, "", 0)

    def hold(self, tokens: Iterable[str], seconds: float) -> None:
        """A worker's second sign of life, so that an outage of Postgres does not cost healthy tasks their leases."""
        with self.reporting_outages(), self.redis.pipeline(transaction=False) as pipeline:
            for token in tokens:
                pipeline.set(_LEASE_PREFIX + token, 1, px=int(1000 * seconds))
            pipeline.ping()
            pipeline.execute()

    def extend(self, token: str, seconds: float) -> bool:
        """False if the lease is gone. It takes one step, so that no loss can fall between a look and a renewal."""
        with self.reporting_outages():
            return bool(self.redis.pexpire(_LEASE_PREFIX + token, int(1000 * seconds)))

    def is_held(self, token: str) -> bool:
        with self.reporting_outages():
            return bool(self.redis.exists(_LEASE_PREFIX + token))

    def begin_callbacks(self, run_pk: int, name: str) -> None:
        """Only for whoever wants to show their output, so an outage is passed over and a dead worker's note expires."""
        key = f"{_CALLBACKS_PREFIX}{run_pk}"
        with contextlib.suppress(*OUTAGES), self.redis.pipeline() as pipeline:
            pipeline.sadd(key, name)
            pipeline.expire(key, CALLBACK_WAIT_SECONDS)
            pipeline.execute()

    def end_callbacks(self, run_pk: int, name: str) -> None:
        with contextlib.suppress(*OUTAGES):
            self.redis.srem(f"{_CALLBACKS_PREFIX}{run_pk}", name)

    def is_calling_back(self, run_pk: int) -> bool:
        with self.reporting_outages():
            return bool(self.redis.exists(f"{_CALLBACKS_PREFIX}{run_pk}"))

    def close(self) -> None:
        self.app.close()
        if "redis" in vars(self):
            self.redis.close()


class _Message(msgspec.Struct):
    body: bytes


_Body = tuple[TaskKey, Any, Any]
