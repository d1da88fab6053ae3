"""Watching the DAG folder. It is looked at every second, since change notifications fail on shared and synced disks."""

import time
from datetime import datetime

from backbeat.installation import Installation
from backbeat.installation.folder_sync import FolderSync
from backbeat.store import agenda, services
from backbeat.store.signals import Channel, Listener

SCAN_SECONDS = 1.0

ROUTINE_SECONDS = 30.0
"""Unchanged files are parsed again this often or, in a large folder, so rarely that it takes a fiftieth of the time."""

LONGEST_ROUTINE_SECONDS = 600.0


class Watcher:
    def __init__(self, installation: Installation, service_id: str) -> None:
        self._database = installation.engine.database
        self._service_id = service_id
        self._sync = FolderSync(installation)
        self._listener = Listener(self._database, Channel.FOLDER)
        self._next_scan = 0.0
        self._asked_at: datetime | None = None
        self._pass_began: float | None = time.monotonic()
        self._next_pass = 0.0

    def watch(self) -> None:
        heard = self._listener.wait(self._next_scan - time.monotonic() if self._sync.is_idle else 0)
        for _, name in heard:
            self._sync.parse_affected_by(name)
        if heard:
            with self._database.session() as session:
                self._asked_at = session.one(agenda.NOW)
        if heard or time.monotonic() >= self._next_scan:
            self._next_scan = 0
            self._sync.scan()
            self._next_scan = time.monotonic() + SCAN_SECONDS
        self._sync.collect()
        if self._asked_at and self._sync.is_current:
            with self._database.session() as session:
                session.send(services.SYNCED, id=self._service_id, synced_at=self._asked_at)
            self._asked_at = None
        if self._sync.is_idle:
            self._keep_routine()

    def _keep_routine(self) -> None:
        now = time.monotonic()
        if self._pass_began is not None:
            self._next_pass = now + min(max(ROUTINE_SECONDS, 50 * (now - self._pass_began)), LONGEST_ROUTINE_SECONDS)
            self._pass_began = None
        elif now >= self._next_pass:
            self._pass_began = now
            self._sync.parse_all_again()
