"""What this process knows about its own health."""

import threading
import time


class Vitals:
    """Each of a service's loops has a thread, and gives a `pulse` on every pass."""

    def __init__(self) -> None:
        self.serving = False
        """It has started, and has not been asked to stop."""
        self._expected: dict[threading.Thread, float] = {}
        self._last_outage = 0.0

    def pulse(self, pause: float = 0) -> None:
        """This thread will be back after `pause` seconds and one pass."""
        self._expected[threading.current_thread()] = time.monotonic() + pause

    def retire(self) -> None:
        """This thread's loop has ended on purpose."""
        self._expected.pop(threading.current_thread(), None)

    def note_outage(self) -> None:
        """Time spent waiting for Postgres or Redis is no loop's fault."""
        self._last_outage = time.monotonic()

    def overdue(self, patience: float) -> list[str]:
        limit = time.monotonic() - patience
        return [thread.name for thread, due in self._expected.copy().items() if max(due, self._last_outage) < limit]


vitals = Vitals()
