"""Which parked tasks may be queued. Every limit counts queued and running tasks, as in Airflow."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from backbeat.rules.graph import TaskKey, TaskSpec


class Parked(Struct, frozen=True):
    """A task that is ready, and what limits it."""

    dag_id: str
    run_pk: int
    task_id: str
    map_index: int
    version_id: int
    position: int
    priority: int
    parked_at: datetime
    queue: str
    pool: str
    pool_slots: int
    task_limit: int | None
    run_limit: int | None

    @property
    def key(self) -> TaskKey:
        return TaskKey(self.run_pk, self.task_id, self.map_index)

    @property
    def turn(self) -> tuple[int, datetime, int, int, int]:
        return -self.priority, self.parked_at, self.run_pk, self.position, self.map_index


def lane(task: TaskSpec, run_pk: int, ignores_pause: bool) -> str:
    """Tasks of one DAG share a lane if the same limits hold them.

    Only the head of each lane needs a look, so ten thousand tasks behind a full pool never hide one that could run.
    """
    limited = task.max_active_tis_per_dag is not None or task.max_active_tis_per_dagrun is not None
    run = run_pk if task.max_active_tis_per_dagrun is not None else ""
    return f"{ignores_pause:d}/{task.pool_slots}/{run}/{task.task_id if limited else ''}/{task.pool}"


class Room:
    """What is left under each limit. `pools` has the free slots of every pool that exists."""

    def __init__(self, pools: dict[str, float]) -> None:
        self.pools = pools
        self._dags: dict[str, int] = {}
        self._active: Counter[tuple[str | int, str]] = Counter()

    def add_dag(self, dag_id: str, free: int, limited: Iterable[tuple[int, str]]) -> None:
        """`limited` has the run and id of each active instance of a task that is parked under its own limit."""
        self._dags[dag_id] = free
        for run_pk, task_id in limited:
            self._active.update([(dag_id, task_id), (run_pk, task_id)])

    def refusal(self, task: Parked) -> str | None:
        """The name of the limit that holds the task, if any does."""
        if self._dags[task.dag_id] <= 0:
            return "max_active_tasks"
        if task.task_limit is not None and self._active[task.dag_id, task.task_id] >= task.task_limit:
            return "max_active_tis_per_dag"
        if task.run_limit is not None and self._active[task.run_pk, task.task_id] >= task.run_limit:
            return "max_active_tis_per_dagrun"
        if task.pool not in self.pools or self.pools[task.pool] < task.pool_slots:
            return "pool"
        return None

    def admit(self, parked: Iterable[Parked]) -> list[Parked]:
        """Give the room away, in turn."""
        admitted = []
        for task in sorted(parked, key=lambda task: task.turn):
            if self.refusal(task) is None:
                self.add_dag(task.dag_id, self._dags[task.dag_id] - 1, [(task.run_pk, task.task_id)])
                self.pools[task.pool] -= task.pool_slots
                admitted.append(task)
        return admitted
