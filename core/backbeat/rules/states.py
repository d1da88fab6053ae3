"""The states of tasks and runs. The strings are Airflow's."""

from enum import StrEnum


class TaskState(StrEnum):
    NONE = "none"
    """Its trigger rule is not met yet."""
    SCHEDULED = "scheduled"
    """Ready, and parked until its limits have room."""
    QUEUED = "queued"
    RUNNING = "running"
    RESTARTING = "restarting"
    """Cleared while running; it starts afresh once its process has been stopped."""
    UP_FOR_RETRY = "up_for_retry"
    UP_FOR_RESCHEDULE = "up_for_reschedule"
    DEFERRED = "deferred"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class RunType(StrEnum):
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    BACKFILL = "backfill"
    ASSET_TRIGGERED = "asset_triggered"


FAILED_TASK_STATES = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
FINISHED_TASK_STATES = FAILED_TASK_STATES | {TaskState.SUCCESS, TaskState.SKIPPED}
FINISHED_RUN_STATES = frozenset({RunState.SUCCESS, RunState.FAILED})
