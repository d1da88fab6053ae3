"""The policy that `retention_days` sets. Several schedulers may follow it at once."""

import logging
import time
from datetime import timedelta

from backbeat.engine.engine import Engine
from backbeat.engine.retention import Cleaning, Removed, clean
from backbeat.installation.vitals import vitals
from backbeat.store import agenda

log = logging.getLogger(__name__)


class Policy:
    INTERVAL = 3600.0

    def __init__(self, engine: Engine, days: float) -> None:
        self._engine = engine
        self._days = days

    def apply(self) -> None:
        with self._engine.database.session() as session:
            cleaning = Cleaning(before=session.one(agenda.NOW) - timedelta(days=self._days))
        removed, began = Removed(), time.monotonic()
        for batch in clean(self._engine, cleaning):
            removed += batch
            # Nobody waits for this, so it rests for as long as it has worked.
            rest = time.monotonic() - began
            vitals.pulse(rest)
            time.sleep(rest)
            began = time.monotonic()
        if removed:
            rows = ", ".join(f"{table} {count:,}" for table, count in removed.items())
            log.info("Removed history older than %g days: %s.", self._days, rows)
