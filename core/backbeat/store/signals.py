"""Wake-ups through LISTEN and NOTIFY. One may be missed, so whoever waits also looks again from time to time."""

import contextlib
import select
from enum import StrEnum
from typing import Any, Self

from backbeat.store.database import Command, Database


class Channel(StrEnum):
    SCHEDULER = "backbeat_scheduler"
    """Something may be due sooner than the schedulers think."""
    FOLDER = "backbeat_folder"
    """Look at the DAG folder now. A payload is a file to parse again, or a changed Variable or Connection."""
    RUNS = "backbeat_runs"
    """The run whose key is the payload has ended. Without a payload, any run may have ended or been deleted."""


NOTIFY = Command("SELECT pg_notify(:channel, :payload)")


class Listener:
    """A connection of its own, which is opened again by the first `wait` after an outage."""

    def __init__(self, database: Database, *channels: Channel) -> None:
        self._database = database
        self._channels = channels
        self._connection: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def wait(self, timeout: float, *, interrupt: int | None = None) -> set[tuple[str, str]]:
        """The channels and payloads heard since the last call, as soon as there are any or `interrupt` is readable.

        A call that has to connect returns at once, since anything may have been missed before it.
        """
        try:
            with self._database.reporting_outages():
                if self._connection is None:
                    self._connect()
                    return set()
                poller = select.poll()
                for source in (self._connection.fileno(), interrupt):
                    if source is not None:
                        poller.register(source, select.POLLIN)
                poller.poll(1000 * max(timeout, 0))
                self._connection.poll()
        except BaseException:
            self.close()
            raise
        heard = {(notice.channel, notice.payload) for notice in self._connection.notifies}
        self._connection.notifies.clear()
        return heard

    def _connect(self) -> None:
        direct = self._database.direct
        with direct.reporting_outages():
            pooled = direct.engine.raw_connection()
        self._connection = pooled.dbapi_connection
        pooled.detach()
        self._connection.cursor().execute(";".join(f"LISTEN {channel}" for channel in self._channels))
        self._owner = pooled

    def close(self) -> None:
        if self._connection is not None:
            self._connection = None
            with contextlib.suppress(Exception):
                self._owner.close()
