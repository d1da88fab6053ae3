"""Celery and kombu, set up and extended for Redis as Backbeat uses it."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from queue import Empty
from typing import Any
from urllib.parse import parse_qs, urlsplit

import celery
import kombu.exceptions
import kombu.transport.redis
import redis
from celery.backends.redis import RedisBackend

from backbeat.errors import InvalidInputError
from backbeat.rules.graph import DEFAULT_QUEUE

log = logging.getLogger(__name__)

SOCKET_TIMEOUT = 5
CHORD_EXPIRY = 24 * 60 * 60

OUTAGES = (redis.RedisError, kombu.exceptions.OperationalError, OSError)

_PLACE_IN_CANVAS = ("shadow", "chain", "chord", "group_id", "group_index", "root_id", "parent_id")


class ChordCounter(RedisBackend):  # type: ignore[misc]
    """Counts the members of chords. Nobody waits for a result, so it subscribes to none, which would leak."""

    def add_pending_result(self, result: Any, weak: bool = False, start_drainer: bool = True) -> Any:
        return result

    def remove_pending_result(self, result: Any) -> Any:
        return result

    def on_task_call(self, producer: Any, task_id: str) -> None:
        pass

    def chord_error_from_stack(self, callback: Any, exc: Any = None) -> None:
        """A body that could not be sent has not failed: repair sends it."""


def _reword_outage(record: logging.LogRecord) -> bool:
    """Celery catches an outage at the end of a chord, and logs it with a traceback as if it were a bug."""
    if record.exc_info and isinstance(error := record.exc_info[1], OUTAGES):
        log.warning("The end of a chord could not be sent, and is left to the scheduler: %s", error)
        return False
    return True


logging.getLogger(RedisBackend.__module__).addFilter(_reword_outage)


class _Channel(kombu.transport.redis.Channel):
    """Keeps one client, where kombu would build a new one for each message."""

    _shared: Any = None

    @contextlib.contextmanager
    def conn_or_acquire(self, client: Any = None) -> Iterator[Any]:
        if self._shared is None or self._shared.connection_pool is not self.pool:
            self._shared = self.Client(connection_pool=self.pool)
        yield client or self._shared

    def maybe_refresh_binding_expiry(self) -> None:
        """Kombu would log a traceback each second for as long as Redis refuses writes."""
        with contextlib.suppress(redis.ResponseError):
            super().maybe_refresh_binding_expiry()  # type: ignore[no-untyped-call]

    def _brpop_read(self, **options: Any) -> Any:
        """Kombu trusts whatever is on a list to be its own, and anything else would end the worker."""
        try:
            return super()._brpop_read(**options)  # type: ignore[no-untyped-call]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            log.warning("Dropped something on a queue that is not a Celery message (%s).", type(error).__name__)
            raise Empty from None


class Transport(kombu.transport.redis.Transport):
    Channel = _Channel


class _App(celery.Celery):  # type: ignore[misc]
    def on_init(self) -> None:
        self._publishing = threading.RLock()
        self._producer: Any = None

    @contextlib.contextmanager
    def producer_or_acquire(self, producer: Any = None) -> Iterator[Any]:
        """Threads take turns on one producer.

        A chord holds one while its chains take another, so enough slots publishing at once would empty a pool for good.
        """
        with self._publishing:
            self._producer = self._producer or self.amqp.Producer(self.connection_for_write(), auto_declare=False)
            try:
                yield self._producer
            except OUTAGES:
                # Only a new connection can find a new primary.
                self._drop_producer()
                raise

    def close(self) -> None:
        with self._publishing:
            self._drop_producer()
        super().close()

    def _drop_producer(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.connection.release()

    def send_task(self, name: str, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
        """Every signature names its queue, which on Redis is only a list: there is nothing to route or declare."""
        task_id = options.get("task_id") or os.urandom(16).hex()
        place = {field: options.get(field) for field in _PLACE_IN_CANVAS}
        message = self.amqp.create_task_message(
            task_id, name, args, ignore_result=True, argsrepr=repr(args), kwargsrepr="{}", origin="backbeat", **place
        )
        # Celery itself sends the step after another, and would report an outage as a failure of the one that ended.
        left_to_repair = OUTAGES if options.get("parent_id") else ()
        with contextlib.suppress(*left_to_repair), self.producer_or_acquire() as producer:
            # No retry: repair sends again whatever is lost, and a retry that fails leaves its producer closed for good.
            producer.publish(
                message.body,
                exchange="",
                routing_key=options["queue"],
                serializer="json",
                headers=message.headers,
                **message.properties,
            )
        return self.AsyncResult(task_id)


def _tls_options(url: str) -> dict[str, Any]:
    """As redis-py reads a rediss:// URL. Celery by itself would not check the certificate."""
    with contextlib.suppress(ValueError):
        parts, options = urlsplit(url), redis.ConnectionPool.from_url(url).connection_kwargs
        asked = parse_qs(parts.query)
        # An @ after the address means that a / or a # in the password has cut the address short.
        if "@" not in parts.path + parts.fragment:
            if parts.scheme == "redis" and not asked:
                return {}
            if parts.scheme == "rediss" and all(name.startswith("ssl_") for name in asked):
                return {"ssl_cert_reqs": "required"} | {name: options[name] for name in asked}
    raise InvalidInputError(
        "BACKBEAT_BROKER_URL must look like redis://:password@host:6379/0, with the password percent-encoded. "
        "For TLS, write rediss://, which takes options such as ?ssl_ca_certs=FILE."
    )


def make_app(url: str) -> celery.Celery:
    tls, broker_url = _tls_options(url), url.partition("?")[0]
    app = _App("backbeat", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=broker_url,
        broker_use_ssl=tls,
        redis_backend_use_ssl=tls,
        result_backend=f"{__name__}:ChordCounter+{broker_url}",
        result_expires=CHORD_EXPIRY,
        # Or whoever publishes a chord would wait 20 s for a Redis that is away.
        result_backend_transport_options={"retry_policy": {"max_retries": 0}},
        redis_socket_timeout=SOCKET_TIMEOUT,
        redis_socket_connect_timeout=SOCKET_TIMEOUT,
        task_ignore_result=True,
        task_default_queue=DEFAULT_QUEUE,
        accept_content=["json"],
        broker_transport=f"{__name__}:Transport",
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            # Redelivery is Postgres's job. Celery's own would repeat long tasks and can crash a worker on reconnect.
            "ack_emulation": False,
            # Priorities apply when a task is queued, so each queue is one list.
            "priority_steps": [0],
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": SOCKET_TIMEOUT,
            "socket_keepalive": True,
            "health_check_interval": SOCKET_TIMEOUT,
            "max_retries": 0,
        },
    )
    return app
