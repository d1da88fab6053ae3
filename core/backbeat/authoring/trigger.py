"""Triggers: the async waits to which a deferred task hands over, and the events that end them."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, NoReturn

from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowException, AirflowSkipException, TaskDeferred
from backbeat.authoring.logs import LoggingMixin

END_TASK = "__end__"
"""Takes the place of the method to resume with when an event has decided the task's end."""


@dataclass
class TriggerEvent:
    payload: Any
    """Reaches the operator's method as `event`. It must be a value that an XCom could hold."""


class BaseTaskEndEvent(TriggerEvent):
    """Ends the task without a call to the operator's method."""

    task_instance_state: ClassVar[str]

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__({"state": self.task_instance_state, "xcoms": xcoms or {}})


class TaskSuccessEvent(BaseTaskEndEvent):
    task_instance_state = "success"


class TaskSkippedEvent(BaseTaskEndEvent):
    task_instance_state = "skipped"


class TaskFailedEvent(BaseTaskEndEvent):
    task_instance_state = "failed"


def end_task(context: Context, event: dict[str, Any]) -> None:
    """Do what the payload of a `BaseTaskEndEvent` says."""
    for key, value in event["xcoms"].items():
        context["ti"].xcom_push(key, value)
    if event["state"] == "skipped":
        raise AirflowSkipException("Its trigger skipped the task.")
    if event["state"] == "failed":
        raise AirflowException("Its trigger failed the task.")


class BaseTrigger(LoggingMixin):
    """Subclass it in an importable module. Many triggers share one event loop, so `run` must never block."""

    # A trigger is not told whose it is. Providers read these, and allow for None.
    task_instance = None
    trigger_id = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class's dotted path, and the arguments that make this trigger again in another process."""
        raise NotImplementedError(f"{type(self).__name__} does not define serialize().")

    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator whose first event ends the wait. It starts afresh if its worker goes away."""
        raise NotImplementedError(f"{type(self).__name__} does not define run().")

    async def cleanup(self) -> None:
        """Called when the wait is over, however it ended."""


class BaseEventTrigger(BaseTrigger):
    """Providers derive from it the triggers that could also watch an asset."""


@dataclass
class StartTriggerArgs:
    """The deferral with which an operator that sets `start_from_trigger` begins, in place of `execute`."""

    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return self.trigger_cls, self.trigger_kwargs or {}

    def defer(self) -> NoReturn:
        raise TaskDeferred(trigger=self, method_name=self.next_method, kwargs=self.next_kwargs, timeout=self.timeout)
