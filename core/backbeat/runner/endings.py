"""What an exception that leaves a task means for its try."""

from datetime import UTC, datetime

from backbeat.authoring.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    TaskDeferred,
)
from backbeat.authoring.logs import say
from backbeat.authoring.moments import in_utc
from backbeat.errors import InvalidInputError
from backbeat.rules.work import Deferral, Ending, Outcome
from backbeat.rules.xcom import encode
from backbeat.runner.tracebacks import cause_of, user_traceback


def outcome_of(error: BaseException) -> Outcome:
    """It also says so in the log."""
    try:
        if isinstance(error, TaskDeferred):
            deferral = _deferral(error)
            say(f"Deferred until {deferral.classpath} fires.")
            return Outcome(Ending.DEFERRED, deferral=deferral)
        if isinstance(error, AirflowRescheduleException):
            wait = in_utc(error.reschedule_date) - datetime.now(UTC)
            return Outcome(Ending.RESCHEDULED, reschedule_in=max(wait.total_seconds(), 0))
    except Exception as problem:
        error = problem
    if isinstance(error, AirflowSkipException):
        say(f"Skipped: {error}" if str(error) else "Skipped.")
        return Outcome(Ending.SKIPPED)
    say(f"The task failed.\n{user_traceback(error)}", "ERROR")
    is_final = isinstance(error, AirflowFailException | AirflowSensorTimeout)
    return Outcome(Ending.GAVE_UP if is_final else Ending.FAILED, error=cause_of(error))


def _deferral(deferred: TaskDeferred) -> Deferral:
    classpath, trigger_kwargs = deferred.trigger.serialize()
    seconds = None if deferred.timeout is None else deferred.timeout.total_seconds()
    try:
        return Deferral(classpath, encode(trigger_kwargs), deferred.method_name, encode(deferred.kwargs or {}), seconds)
    except InvalidInputError as error:
        raise InvalidInputError(f"The arguments of a deferral to {classpath} cannot be stored: {error}.") from None
