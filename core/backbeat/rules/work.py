"""What a worker hands to a task's process, and what comes back."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from backbeat.rules.graph import AssetSpec
from backbeat.rules.records import RunRecord, TaskRecord, XComRecord


class Deferral(Struct, frozen=True, omit_defaults=True):
    """A trigger to await, and how its task goes on. Both sets of arguments are JSON, as `rules.xcom` encodes it."""

    classpath: str
    trigger_kwargs: str
    method_name: str
    method_kwargs: str
    timeout: float | None = None


class Resumption(Struct, frozen=True, omit_defaults=True):
    """How a deferral ended: with an event's payload (JSON), a trigger's error, or its time limit."""

    method_name: str
    method_kwargs: str
    event: str | None = None
    error: str | None = None
    timed_out: bool = False


class Assignment(Struct, frozen=True, omit_defaults=True):
    """One claim of one try. `task.start_date` is when the try began, even if it has been rescheduled since."""

    run: RunRecord
    task: TaskRecord
    inputs: tuple[XComRecord, ...] = ()
    """Return values of some of `TaskSpec.inputs`, to save asking for them. Absence proves nothing."""
    first_start_date: datetime | None = None
    """When the first try since the last clear began: a sensor's timeout spans its retries."""
    reschedules: int = 0
    resumption: Resumption | None = None
    clock_error: timedelta = timedelta(0)
    """How far the worker's clock is ahead of the database's, by which the dates here were taken."""


class Ending(StrEnum):
    SUCCESS = "success"
    SKIPPED = "skipped"
    FAILED = "failed"
    """Tried again if it has retries left."""
    GAVE_UP = "gave_up"
    """Failed, whatever retries are left."""
    RESCHEDULED = "rescheduled"
    DEFERRED = "deferred"


class XComWrite(Struct, frozen=True):
    key: str
    value: str
    """JSON, as `rules.xcom` encodes it."""
    length: int | None = None
    """The number of items, if a task can be mapped over the value."""


class AssetUpdate(Struct, frozen=True, omit_defaults=True):
    asset: AssetSpec
    extra: dict[str, Any] = {}
    aliases: tuple[str, ...] = ()


class Outcome(Struct, frozen=True, omit_defaults=True):
    """How a claim ended. All of it is recorded in one transaction, or none of it."""

    ending: Ending
    xcoms: tuple[XComWrite, ...] = ()
    error: str | None = None
    """One line, such as `TypeError: greet() missing 1 required positional argument`."""
    skip: tuple[str, ...] = ()
    """Tasks that a branch or a short circuit skips, whatever their trigger rules."""
    assets: tuple[AssetUpdate, ...] = ()
    reschedule_in: float = 0
    deferral: Deferral | None = None
    callbacks_follow: bool = False
    """The process goes on to run callbacks once the outcome is recorded, so its log stays open."""


class CallbackJob(Struct, frozen=True, omit_defaults=True):
    """User code that belongs to no live try.

    `success` and `failure` are the DAG's callbacks, and `tasks` holds the task that the context is built for.
    `task_died` is the callbacks and e-mail of the one task in `tasks`, by the state that it has there. For
    `sla_miss`, `tasks` are the late ones.
    """

    kind: Literal["success", "failure", "sla_miss", "task_died"]
    run: RunRecord
    tasks: tuple[TaskRecord, ...]
    reason: str
