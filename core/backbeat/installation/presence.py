"""A service's heartbeat."""

import os
import secrets
import socket

from backbeat.store import services
from backbeat.store.database import Session

BEATS_PER_LEASE = 6


class Presence:
    """A service's row, from which others can tell that it is alive."""

    def __init__(
        self, kind: services.ServiceKind, scope: str, lease: float, queues: tuple[str, ...] = (), slots: int = 0
    ) -> None:
        self.id = secrets.token_hex(8)
        self.hostname = socket.gethostname()
        self.interval = lease / BEATS_PER_LEASE
        self._row = {"id": self.id, "kind": kind, "hostname": self.hostname, "pid": os.getpid(), "scope": scope}
        self._row |= {"queues": list(queues), "slots": slots, "lease": lease}

    def beat(self, session: Session) -> None:
        session.send(services.BEAT, **self._row)

    def leave(self, session: Session) -> None:
        session.send(services.LEAVE, id=self.id)
