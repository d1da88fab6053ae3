"""What a forked process is for: a try, a callback, or a question to a timetable of the user's."""

import os
from typing import NoReturn

import msgspec

from backbeat.authoring.dag import DAG
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.timetables import as_rule
from backbeat.forks import wire
from backbeat.forks.evaluation import Evaluation
from backbeat.forks.remote import await_answer, expect_forks
from backbeat.rules.states import TaskState
from backbeat.rules.work import Outcome
from backbeat.runner import callbacks, rendering, tries
from backbeat.runner.termination import let_term_end_forks

Channel = wire.Channel[wire.Command]


class _Reporter:
    def __init__(self, channel: Channel, evaluation: Evaluation) -> None:
        self._channel = channel
        self._evaluation = evaluation
        self._pid = os.getpid()

    def rendered(self, fields: dict[str, str], map_index: str | None) -> None:
        self._channel.send(wire.Rendered(fields, map_index))

    def outcome(self, outcome: Outcome) -> TaskState:
        if os.getpid() != self._pid:
            # The task forked, and the copy ran on to the end of the task's code.
            _leave()
        self._channel.send(wire.Finished(outcome, self._evaluation.modules.worth_keeping()))
        if not outcome.callbacks_follow:
            _leave()
        return msgspec.json.decode(await_answer(self._channel).value, type=TaskState)


def _leave() -> NoReturn:
    os._exit(0)


def run_try(channel: Channel, evaluation: Evaluation, command: wire.RunTry) -> None:
    dag = _find_dag(channel, evaluation, command.filepath, command.assignment.run.dag_id)
    if dag is not None:
        job = rendering.render_try if command.render_only else tries.run_try
        job(dag, command.assignment, _Reporter(channel, evaluation))


def run_callback(channel: Channel, evaluation: Evaluation, command: wire.RunCallback) -> None:
    dag = _find_dag(channel, evaluation, command.filepath, command.job.run.dag_id)
    if dag is not None:
        callbacks.run_callback(dag, command.job)


def _find_dag(channel: Channel, evaluation: Evaluation, filepath: str, dag_id: str) -> DAG | None:
    """None once the supervisor has been told why the DAG cannot be had."""
    expect_forks(current_runtime())
    let_term_end_forks()
    if evaluation.dags is None:
        channel.send(evaluation.load(channel, filepath))
    if evaluation.dags is not None and dag_id not in evaluation.dags:
        channel.send(wire.Loaded(error=f"This worker's copy of {filepath} does not define DAG {dag_id!r}."))
    return (evaluation.dags or {}).get(dag_id)


def ask_timetable(evaluation: Evaluation, question: wire.AskNextRun | wire.AskManualInterval) -> wire.Answer:
    try:
        timetable = as_rule((evaluation.dags or {})[question.dag_id].timetable)
        if isinstance(question, wire.AskNextRun):
            return wire.Answer(wire.raw(timetable.next_run(question.last, question.bounds, question.now)))
        return wire.Answer(wire.raw(timetable.manual_interval(question.triggered_at)))
    except Exception as error:
        return wire.Answer(error=("BackbeatError", f"{type(error).__name__}: {error}"))
