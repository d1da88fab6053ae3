"""One transaction under a DAG's lock, and what it leaves to be done."""

from collections import defaultdict

from backbeat.engine.engine import Engine, require_dag
from backbeat.rules.graph import DEFAULT_QUEUE, TaskKey, TaskSpec
from backbeat.rules.planner import route
from backbeat.rules.topology import Topology
from backbeat.rules.work import CallbackJob
from backbeat.store import callbacks, services, signals
from backbeat.store.dags import DagRow
from backbeat.store.database import Session, as_json
from backbeat.store.runs import RunRow


class Step:
    def __init__(self, engine: Engine, tx: Session, dag_id: str) -> None:
        self.engine = engine
        self.tx = tx
        self.dag_id = dag_id
        self._dag: DagRow | None = None

        self.start_runs_in: set[str] = set()
        """Scopes in which a waiting run may now have room."""
        self.admit_in: set[str] = set()
        """Scopes in which a task has been parked or a slot freed."""
        self.freed_pools: set[str] = set()
        self.perhaps_over: dict[int, RunRow] = {}
        """Runs that have ended, unless the tasks that were to be parked were in fact still undecided."""
        self.lengths: dict[int, dict[str, int]] = defaultdict(dict)
        """By run, the number of instances of each task that this step has expanded."""
        self.callbacks: list[callbacks.Pending] = []
        self.queued: set[TaskKey] = set()
        """Filled as the step ends."""

    @property
    def dag(self) -> DagRow:
        # Reading it may wait for the DAG's lock, and Python 3.11's cached_property has one lock for all threads.
        self._dag = self._dag or require_dag(self.tx, self.dag_id)
        return self._dag

    def forget_dag(self) -> None:
        self._dag = None

    def topology(self, run: RunRow) -> Topology:
        return self.engine.topology(self.tx, run.version_id or self.dag.version_id)

    def free_slots(self, run: RunRow, task: TaskSpec) -> None:
        self.admit_in.add(run.scope)
        self.freed_pools.add(task.pool)

    def wake_schedulers(self) -> None:
        self.tx.send(signals.NOTIFY, channel=signals.Channel.SCHEDULER, payload="")

    def tell_waiters(self) -> None:
        self.tx.send(signals.NOTIFY, channel=signals.Channel.RUNS, payload="")

    def call_back(self, job: CallbackJob, run: RunRow) -> None:
        """Have a worker run user code: on the queue of the task that it concerns, or failing that one of the DAG's."""
        specs = self.topology(run).tasks
        concerned = (specs[task.task_id].queue for task in job.tasks)
        queues = [route(name, run.scope) for name in (*concerned, DEFAULT_QUEUE, *(t.queue for t in specs.values()))]
        served = {queue for service in self.tx.all(services.LIVE) for queue in service.queues}
        queue = next((queue for queue in queues if queue in served), queues[0])
        self.callbacks.append(self.tx.one(callbacks.CREATE, run_pk=run.id, job=as_json(job), queue=queue))
