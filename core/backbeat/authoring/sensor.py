"""Sensors: tasks that wait until something is true."""

import random
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict, TypeVar, Unpack

from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.configuration import conf
from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
    TaskDeferralTimeout,
)
from backbeat.authoring.logs import say
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.timezone import utcnow
from backbeat.errors import InvalidInputError

Sensor = TypeVar("Sensor", bound=type["BaseSensorOperator"])

# Past this many doublings every wait is cut short by the timeout, and the number would only overflow.
_MOST_DOUBLINGS = 40


@dataclass
class PokeReturnValue:
    """What `poke` returns to give the task a return value."""

    is_done: bool
    xcom_value: Any = None

    def __bool__(self) -> bool:
        return bool(self.is_done)


class PokingArguments(TypedDict, total=False):
    poke_interval: timedelta | float
    timeout: timedelta | float | None
    mode: str
    exponential_backoff: bool
    max_wait: timedelta | float | None
    soft_fail: bool
    silent_fail: bool
    never_fail: bool


class SensorArguments(OperatorArguments, PokingArguments):
    pass


class BaseSensorOperator(BaseOperator):
    """Subclass it and define `poke`.

    In the mode `poke` the task sleeps between pokes; in `reschedule` it gives up its worker slot. With `soft_fail` a
    timeout or an `AirflowFailException` skips the task, and with `never_fail` any error from `poke` does. With
    `silent_fail` an ordinary error is logged and counts as "not yet".
    """

    valid_modes: tuple[str, ...] = ("poke", "reschedule")

    def __init__(
        self,
        *,
        poke_interval: timedelta | float = 60,
        timeout: timedelta | float | None = None,
        mode: str = "poke",
        exponential_backoff: bool = False,
        max_wait: timedelta | float | None = None,
        soft_fail: bool = False,
        silent_fail: bool = False,
        never_fail: bool = False,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        super().__init__(**kwargs)
        if mode not in self.valid_modes:
            raise InvalidInputError(f"A sensor's mode is {' or '.join(self.valid_modes)}, not {mode!r}.")
        if soft_fail and never_fail:
            raise InvalidInputError("A sensor takes soft_fail or never_fail, not both.")
        self.poke_interval = _seconds("poke_interval", poke_interval)
        self.timeout = _seconds("timeout", conf.getfloat("sensors", "default_timeout") if timeout is None else timeout)
        self.mode = mode
        self.exponential_backoff = exponential_backoff
        self.max_wait = None if max_wait is None else timedelta(seconds=_seconds("max_wait", max_wait))
        self.soft_fail = soft_fail
        self.silent_fail = silent_fail
        self.never_fail = never_fail

    @property
    def reschedule(self) -> bool:
        return self.mode == "reschedule"

    def poke(self, context: Context) -> bool | PokeReturnValue:
        raise NotImplementedError(f"{type(self).__name__} does not define poke().")

    def execute(self, context: Context) -> Any:
        # As in Airflow, the timeout of a rescheduling sensor spans its retries, and that of a poking one does not.
        began, pokes = utcnow(), 0
        if self.reschedule:
            ti = context["ti"]
            began, pokes = ti.by_own_clock(ti.first_start_date), ti.reschedules
        while not (result := self._poke_once(context)):
            pokes += 1
            left = self.timeout - (utcnow() - began).total_seconds()
            if left < 0:
                timed_out = AirflowSkipException if self.soft_fail else AirflowSensorTimeout
                raise timed_out(f"The sensor has timed out after {self.timeout:g} seconds.")
            wait = self._wait_after(pokes, left)
            say(f"Not yet. The next poke is in {wait:g} seconds.")
            if self.reschedule:
                raise AirflowRescheduleException(utcnow() + timedelta(seconds=wait))
            time.sleep(wait)
        return result.xcom_value if isinstance(result, PokeReturnValue) else None

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except AirflowException as error:
            if self.soft_fail or self.never_fail:
                raise AirflowSkipException(str(error)) from error
            if isinstance(error, TaskDeferralTimeout) and not self.dag.dialect.retries_deferred_sensor_after_timeout:
                raise AirflowSensorTimeout(str(error)) from error
            raise

    def _poke_once(self, context: Context) -> bool | PokeReturnValue:
        try:
            return self.poke(context)
        except (AirflowSkipException, AirflowRescheduleException):
            raise
        except (AirflowSensorTimeout, AirflowTaskTimeout, AirflowFailException) as error:
            if self.soft_fail or self.never_fail:
                raise AirflowSkipException(f"The sensor skips instead of failing: {error}") from error
            raise
        except Exception as error:
            if self.silent_fail:
                self.log.exception("The poke failed, which counts as not yet.")
                return False
            if self.never_fail:
                raise AirflowSkipException(f"The sensor skips instead of failing: {error}") from error
            raise

    def _wait_after(self, pokes: int, left: float) -> float:
        if not self.exponential_backoff:
            return self.poke_interval
        shortest = max(int(self.poke_interval * 2.0 ** min(pokes - 2, _MOST_DOUBLINGS)), 1)
        # The jitter keeps sensors that started together from poking together.
        wait = min(random.randrange(shortest, 2 * shortest), left)
        return min(wait, self.max_wait.total_seconds()) if self.max_wait else wait


def poke_mode_only(cls: Sensor) -> Sensor:
    """Marks a sensor that keeps state between pokes, which a reschedule would lose."""
    cls.valid_modes = ("poke",)
    return cls


def resolve_deferrable(deferrable: bool | None) -> bool:
    """None leaves it to `[operators] default_deferrable`."""
    return conf.getboolean("operators", "default_deferrable") if deferrable is None else deferrable


def _seconds(name: str, span: timedelta | float) -> float:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not isinstance(seconds, int | float) or seconds < 0:
        raise InvalidInputError(f"A sensor's {name} must be a timedelta or a number of seconds, not {span!r}.")
    return float(seconds)
