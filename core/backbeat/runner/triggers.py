"""Awaits the trigger of one deferred task. Many of these calls share an event loop."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from typing import Any

from backbeat.authoring.helpers import import_string
from backbeat.authoring.masking import redact
from backbeat.authoring.trigger import END_TASK, BaseTaskEndEvent, BaseTrigger, TriggerEvent
from backbeat.rules import xcom
from backbeat.rules.work import Deferral, Resumption
from backbeat.runner.tracebacks import cause_of, user_traceback

log = logging.getLogger(__name__)


async def await_trigger(deferral: Deferral) -> Resumption:
    """How the task goes on. Whatever the trigger raises becomes the resumption's error; only cancelling escapes."""
    try:
        # Importing a provider's module can take seconds, which must not hold up the other triggers.
        trigger = await asyncio.to_thread(_make, deferral)
        try:
            event = await _first_event(trigger)
        finally:
            await _clean_up(trigger)
        payload = xcom.prepare_write("event", event.payload).value
    except GeneratorExit:
        raise
    except BaseException as error:
        # A trigger may raise anything while it is cancelled, and may itself await something that was.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from error
        return _failure(deferral, error)
    if isinstance(event, BaseTaskEndEvent):
        return Resumption(END_TASK, xcom.encode({}), payload)
    return Resumption(deferral.method_name, deferral.method_kwargs, payload)


def _make(deferral: Deferral) -> Any:
    return import_string(deferral.classpath)(**xcom.decode(deferral.trigger_kwargs))


async def _first_event(trigger: BaseTrigger) -> TriggerEvent:
    events = trigger.run()
    try:
        event = await anext(events, None)
    finally:
        if isinstance(events, AsyncGenerator):
            await events.aclose()
    if not isinstance(event, TriggerEvent):
        raise TypeError(f"{type(trigger).__name__}.run() must yield a TriggerEvent, and gave {event!r}.")
    return event


async def _clean_up(trigger: BaseTrigger) -> None:
    try:
        await trigger.cleanup()
    except Exception:
        log.exception("The cleanup of %s failed.", type(trigger).__name__)


def _failure(deferral: Deferral, error: BaseException) -> Resumption:
    """The first line names the cause, and the traceback follows."""
    text = f"{cause_of(error)}\n{redact(user_traceback(error))}"
    return Resumption(deferral.method_name, deferral.method_kwargs, error=text)
