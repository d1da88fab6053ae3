"""Airflow's named constants. Each member equals its string."""

from datetime import datetime
from enum import StrEnum, auto


class TriggerRule(StrEnum):
    ALL_SUCCESS = auto()
    ALL_FAILED = auto()
    ALL_DONE = auto()
    ALL_DONE_MIN_ONE_SUCCESS = auto()
    ALL_DONE_SETUP_SUCCESS = auto()
    ALL_SKIPPED = auto()
    ONE_SUCCESS = auto()
    ONE_FAILED = auto()
    ONE_DONE = auto()
    NONE_FAILED = auto()
    NONE_FAILED_MIN_ONE_SUCCESS = auto()
    NONE_SKIPPED = auto()
    ALWAYS = auto()

    # Airflow 1.10's names.
    DUMMY = ALWAYS
    NONE_FAILED_OR_SKIPPED = NONE_FAILED_MIN_ONE_SUCCESS

    @classmethod
    def _missing_(cls, value: object) -> "TriggerRule | None":
        return {"dummy": cls.DUMMY, "none_failed_or_skipped": cls.NONE_FAILED_OR_SKIPPED}.get(str(value))

    @classmethod
    def all_triggers(cls) -> set["TriggerRule"]:
        return set(cls)

    @classmethod
    def is_valid(cls, trigger_rule: str) -> bool:
        return trigger_rule in cls.all_triggers()


class WeightRule(StrEnum):
    DOWNSTREAM = auto()
    UPSTREAM = auto()
    ABSOLUTE = auto()


class DagRunType(StrEnum):
    SCHEDULED = auto()
    MANUAL = auto()
    BACKFILL_JOB = "backfill"
    ASSET_TRIGGERED = auto()
    DATASET_TRIGGERED = ASSET_TRIGGERED

    def generate_run_id(self, logical_date: datetime) -> str:
        return f"{self}__{logical_date.isoformat()}"


class DagRunState(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    SUCCESS = auto()
    FAILED = auto()


class TaskInstanceState(StrEnum):
    REMOVED = auto()
    SCHEDULED = auto()
    QUEUED = auto()
    RUNNING = auto()
    RESTARTING = auto()
    UP_FOR_RETRY = auto()
    UP_FOR_RESCHEDULE = auto()
    DEFERRED = auto()
    SUCCESS = auto()
    FAILED = auto()
    SKIPPED = auto()
    UPSTREAM_FAILED = auto()


class State:
    """The states of tasks and runs in one place. A task that is not ready yet has the state None."""

    NONE = None
    REMOVED = TaskInstanceState.REMOVED
    SCHEDULED = TaskInstanceState.SCHEDULED
    QUEUED = TaskInstanceState.QUEUED
    RUNNING = TaskInstanceState.RUNNING
    RESTARTING = TaskInstanceState.RESTARTING
    UP_FOR_RETRY = TaskInstanceState.UP_FOR_RETRY
    UP_FOR_RESCHEDULE = TaskInstanceState.UP_FOR_RESCHEDULE
    DEFERRED = TaskInstanceState.DEFERRED
    SUCCESS = TaskInstanceState.SUCCESS
    FAILED = TaskInstanceState.FAILED
    SKIPPED = TaskInstanceState.SKIPPED
    UPSTREAM_FAILED = TaskInstanceState.UPSTREAM_FAILED

    task_states = (None, *TaskInstanceState)
    failed_states = frozenset({FAILED, UPSTREAM_FAILED})
    success_states = frozenset({SUCCESS, SKIPPED})
    finished = failed_states | success_states | {REMOVED}
    unfinished = frozenset(task_states) - finished

    dag_states = tuple(DagRunState)
    finished_dr_states = frozenset({DagRunState.SUCCESS, DagRunState.FAILED})
    unfinished_dr_states = frozenset(dag_states) - finished_dr_states
