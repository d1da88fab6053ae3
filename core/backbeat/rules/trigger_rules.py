"""Whether a task may run, given the states that occur among its parents.

No rule needs to know how many parents are in a state, only whether any is. That is what makes a wide join cheap.
"""

from collections.abc import Callable, Set
from enum import StrEnum

from backbeat.rules.states import FAILED_TASK_STATES, TaskState

States = Set[TaskState]
"""Unfinished parents all count as NONE."""

OPEN, SUCCESS, FAILED, SKIPPED = TaskState.NONE, TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED


class Verdict(StrEnum):
    RUN = "run"
    WAIT = "wait"
    SKIP = "skipped"
    UPSTREAM_FAILED = "upstream_failed"


def _when_done(parents: States, verdict: Verdict = Verdict.RUN) -> Verdict:
    return Verdict.WAIT if OPEN in parents else verdict


def all_success(parents: States) -> Verdict:
    if parents & FAILED_TASK_STATES:
        return Verdict.UPSTREAM_FAILED
    return _none_skipped(parents)


def _all_failed(parents: States) -> Verdict:
    return Verdict.SKIP if parents & {SUCCESS, SKIPPED} else _when_done(parents)


def _all_skipped(parents: States) -> Verdict:
    return Verdict.SKIP if parents - {SKIPPED, OPEN} else _when_done(parents)


def _all_done_min_one_success(parents: States) -> Verdict:
    if SKIPPED in parents:
        return Verdict.SKIP
    return _when_done(parents, Verdict.RUN if SUCCESS in parents else Verdict.UPSTREAM_FAILED)


def _one_success(parents: States) -> Verdict:
    if SUCCESS in parents:
        return Verdict.RUN
    return _when_done(parents, Verdict.SKIP if parents == {SKIPPED} else Verdict.UPSTREAM_FAILED)


def _one_failed(parents: States) -> Verdict:
    return Verdict.RUN if parents & FAILED_TASK_STATES else _when_done(parents, Verdict.SKIP)


def _one_done(parents: States) -> Verdict:
    return Verdict.RUN if parents & {SUCCESS, FAILED} else _when_done(parents, Verdict.SKIP)


def _none_failed(parents: States) -> Verdict:
    return Verdict.UPSTREAM_FAILED if parents & FAILED_TASK_STATES else _when_done(parents)


def _none_failed_min_one_success(parents: States) -> Verdict:
    return Verdict.SKIP if parents == {SKIPPED} else _none_failed(parents)


def _none_skipped(parents: States) -> Verdict:
    return Verdict.SKIP if SKIPPED in parents else _when_done(parents)


_RULES: dict[str, Callable[[States], Verdict]] = {
    "all_success": all_success,
    "all_failed": _all_failed,
    "all_skipped": _all_skipped,
    "all_done": _when_done,
    "all_done_setup_success": _when_done,
    "all_done_min_one_success": _all_done_min_one_success,
    "one_success": _one_success,
    "one_failed": _one_failed,
    "one_done": _one_done,
    "none_failed": _none_failed,
    "none_failed_min_one_success": _none_failed_min_one_success,
    "none_skipped": _none_skipped,
    "always": lambda _parents: Verdict.RUN,
}

EAGER_RULES = frozenset({"one_success", "one_failed", "one_done", "always"})
"""These can let a task start while some of its parents have not ended."""


def evaluate(rule: str, parents: States, setups: States = frozenset()) -> Verdict:
    """`setups` are the states of the setup tasks that it relies on: see `Topology.setups`."""
    if not parents:
        return Verdict.RUN
    verdict = _RULES[rule](parents)
    if not setups or rule == "always":
        return verdict
    if rule == "all_done_setup_success":
        return _one_success(setups) if verdict is Verdict.RUN else verdict
    guard = all_success(setups)
    return verdict if guard is Verdict.RUN else guard
