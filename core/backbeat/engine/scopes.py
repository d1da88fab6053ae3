"""Private scopes: the runs that one command's own scheduler and worker serve, while no others run."""

from collections import defaultdict
from collections.abc import Iterable

from backbeat.engine import lifecycle
from backbeat.engine.engine import Engine
from backbeat.engine.transition import transition
from backbeat.rules.graph import DEFAULT_QUEUE
from backbeat.rules.planner import route
from backbeat.store import callbacks, runs


def move(engine: Engine, found: Iterable[runs.RunRow], scope: str) -> None:
    by_dag: dict[str, list[int]] = defaultdict(list)
    for run in found:
        by_dag[run.dag_id].append(run.id)
    for dag_id, run_pks in by_dag.items():
        with transition(engine, dag_id) as step:
            lifecycle.move_to_scope(step, run_pks, scope)


def dissolve(engine: Engine, scope: str) -> None:
    """Leave whatever is unfinished in a scope to the ordinary services."""
    with engine.database.session() as session:
        session.send(callbacks.MOVE, queue=route(DEFAULT_QUEUE, scope), target=DEFAULT_QUEUE)
        left = session.all(runs.IN_SCOPE, scope=scope)
    move(engine, left, "")
