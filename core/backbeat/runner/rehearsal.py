"""A try of a trivial task, reported to no one.

Most of a short try's time goes on page faults, as a forked process copies each page that it touches. A process that
was forked ahead of need takes them here, while it waits for its task.
"""

import io
import os
import signal
from contextlib import redirect_stdout
from datetime import UTC, datetime

from backbeat.authoring.airflow_dag import SdkDAG
from backbeat.authoring.context import get_current_context, use_context
from backbeat.authoring.context_variables import context_to_airflow_vars
from backbeat.authoring.dag import DAG
from backbeat.operators.decorators import task
from backbeat.operators.empty import EmptyOperator
from backbeat.rules.graph import RETURN_VALUE, UNMAPPED
from backbeat.rules.records import RunRecord, TaskRecord, XComRecord
from backbeat.rules.states import RunState, RunType, TaskState
from backbeat.rules.work import Assignment, Outcome
from backbeat.runner.tries import run_try

_NAME = "rehearsal"

# Python rewrites the bytecode that it has run a few times. Done in a fork, that too would copy pages.
_ROUNDS_TO_SPECIALISE = 20


def _pass_on(name: str, values: list[int]) -> int:
    return values[0]


def _define() -> DAG:
    """This also fills the caches that evaluating a DAG file would otherwise fill anew in each fork."""
    with SdkDAG(_NAME, schedule=None) as dag:
        task(_pass_on).override(task_id=_NAME)(_NAME, [EmptyOperator(task_id="source").output])
        task(_pass_on)(_NAME, [])
    return dag


class Rehearsal:
    """Make it once before forking, and `run` it in each fork."""

    def __init__(self) -> None:
        self._dag = _define()
        now = datetime.now(UTC)
        run = RunRecord(
            0, _NAME, _NAME, RunType.MANUAL, RunState.RUNNING, now, now, now, now, {}, now, now, None, 0, None, 0, None
        )
        record = TaskRecord(
            _NAME, _NAME, _NAME, UNMAPPED, TaskState.RUNNING, 1, 0, now, now, None, None, None, None, None
        )
        self._assignment = Assignment(run, record, (XComRecord("source", UNMAPPED, RETURN_VALUE, "1"),))
        for _ in range(_ROUNDS_TO_SPECIALISE):
            _define()
            self.run()

    def run(self) -> None:
        """It leaves no trace that a task could see."""
        handler = signal.getsignal(signal.SIGTERM)
        operator = self._dag.task_dict[_NAME]
        unrendered = vars(operator).copy()
        with redirect_stdout(io.StringIO()):
            run_try(self._dag, self._assignment, self)
        vars(operator).update(unrendered)
        signal.signal(signal.SIGTERM, handler)
        for name in context_to_airflow_vars(get_current_context(), in_env_var_format=True):
            del os.environ[name]
        use_context(None)

    def rendered(self, fields: dict[str, str], map_index: str | None) -> None:
        pass

    def outcome(self, outcome: Outcome) -> TaskState:
        return TaskState.SUCCESS
