"""Making sure that the stored DAGs are those of the folder, with or without a scheduler."""

import math
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING

from backbeat.engine.engine import require_dag
from backbeat.installation import Installation
from backbeat.store import agenda, dags, services, signals

if TYPE_CHECKING:
    from backbeat.installation.folder_sync import FolderSync

_TRUST_SECONDS = 1.0
_ASK_SECONDS = 0.5
_POLL_SECONDS = 0.01


class Folder:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._session = installation.engine.database.session
        self._looked_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def sync(self) -> None:
        """A running scheduler is asked to do it, since its folder is the one that counts and may not be ours."""
        if not self._ask_schedulers():
            self._sync_here()

    def sync_unless_scheduled(self) -> None:
        if not self._schedulers():
            self._sync_here()

    def dag(self, dag_id: str) -> dags.DagRow:
        """The DAG as its file has it now."""
        with self._session() as session:
            dag = session.first(dags.GET, dag_id=dag_id)
        if dag is None or dag.is_stale:
            self.sync()
        elif self._trusted(dag_id) or self._schedulers():
            return dag
        else:
            self._sync_here(dag)
        with self._session() as session:
            return require_dag(session, dag_id)

    def close(self) -> None:
        if "_sync" in vars(self):
            self._sync.close()

    def _trusted(self, dag_id: str) -> bool:
        """Spares a loop that triggers run after run a parse for each."""
        if not (trusted := time.monotonic() - self._looked_at.get(dag_id, -math.inf) < _TRUST_SECONDS):
            self._looked_at[dag_id] = time.monotonic()
        return trusted

    def _sync_here(self, dag: dags.DagRow | None = None) -> None:
        # A program that only submits runs has no folder, and must not take that to mean that every DAG is gone.
        if not self._installation.settings.dags_folder.is_dir() and not self._installation.servers.embedded:
            return
        with self._lock:
            if not (dag and self._sync.sync_file(dag.filepath) and self._still_there(dag.dag_id)):
                self._sync.sync()

    def _still_there(self, dag_id: str) -> bool:
        with self._session() as session:
            return not require_dag(session, dag_id).is_stale

    @cached_property
    def _sync(self) -> "FolderSync":
        from backbeat.installation.folder_sync import FolderSync

        return FolderSync(self._installation)

    def _schedulers(self) -> list[services.ServiceRecord]:
        with self._session() as session:
            return [each for each in session.all(services.LIVE) if each.kind == "scheduler" and not each.scope]

    def _ask_schedulers(self) -> bool:
        with self._session() as session:
            asked_at = session.one(agenda.NOW)
        deadline = time.monotonic() + 2 * self._installation.settings.parse_timeout
        ask_again_at = 0.0
        while schedulers := self._schedulers():
            if any(each.synced_at and each.synced_at >= asked_at for each in schedulers) or time.monotonic() > deadline:
                return True
            # One that is starting or reconnecting may not have heard.
            if time.monotonic() >= ask_again_at:
                ask_again_at = time.monotonic() + _ASK_SECONDS
                with self._session() as session:
                    session.send(signals.NOTIFY, channel=signals.Channel.FOLDER, payload="")
            time.sleep(_POLL_SECONDS)
        return False
