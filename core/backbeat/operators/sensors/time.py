"""Sensors that wait for a time or a day."""

from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta
from typing import Any, Unpack

from backbeat.authoring import timezone
from backbeat.authoring.context import Context
from backbeat.authoring.dates import date_of_run
from backbeat.authoring.logs import say
from backbeat.authoring.sensor import BaseSensorOperator, SensorArguments, resolve_deferrable
from backbeat.authoring.weekday import WeekDay, WeekDays
from backbeat.operators.triggers import DateTimeTrigger

_SHORTEST_WAIT = 0.1


class _MomentArguments(SensorArguments, total=False):
    deferrable: bool | None
    start_from_trigger: bool
    end_from_trigger: bool


class _MomentSensor(BaseSensorOperator):
    _times_out_when_deferred = False
    """As in Airflow, where only `TimeDeltaSensor` does."""
    _always_defers = False
    _due: datetime | None = None

    def __init__(
        self,
        *,
        deferrable: bool | None = None,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        """The last two save Airflow a slow task start, and change no result."""
        super().__init__(**kwargs)
        self.deferrable = self._always_defers or resolve_deferrable(deferrable)

    def _moment(self, context: Context) -> datetime:
        raise NotImplementedError

    def poke(self, context: Context) -> bool:
        self._due = due = self._moment(context)
        say(f"Waiting until {due.isoformat()}")
        return timezone.utcnow() >= due

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        if not self.poke(context):
            trigger = DateTimeTrigger(self._moment(context))
            timeout = self.timeout if self._times_out_when_deferred else None
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)
        return None

    def execute_complete(self, context: Context, event: Any = None) -> None:
        say("The time has come.")

    def _wait_after(self, pokes: int, left: float) -> float:
        """There is no reason to sleep past a moment that is known."""
        wait = super()._wait_after(pokes, left)
        return min(wait, max((self._due - timezone.utcnow()).total_seconds(), _SHORTEST_WAIT)) if self._due else wait


class DateTimeSensor(_MomentSensor):
    template_fields: Collection[str] = ("target_time",)

    def __init__(self, *, target_time: datetime | str, **kwargs: Unpack[_MomentArguments]) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def _moment(self, context: Context) -> datetime:
        return timezone.as_moment(self.target_time)


class TimeSensor(_MomentSensor):
    """Waits for a time of day, in the DAG's zone, on the day that the try began."""

    def __init__(self, *, target_time: time, **kwargs: Unpack[_MomentArguments]) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def _moment(self, context: Context) -> datetime:
        day = context["ti"].start_date.astimezone(self.dag.timezone).date()
        return datetime.combine(day, self.target_time, self.target_time.tzinfo or self.dag.timezone).astimezone(UTC)


class TimeDeltaSensor(_MomentSensor):
    """Waits until `delta` after the end of the run's data interval. A number is minutes."""

    template_fields: Collection[str] = ("delta",)
    _times_out_when_deferred = True

    def __init__(self, *, delta: timedelta | int | str, **kwargs: Unpack[_MomentArguments]) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def _moment(self, context: Context) -> datetime:
        end: datetime = context.get("data_interval_end") or context["dag_run"].run_after
        return end + _span(self.delta)


class WaitSensor(_MomentSensor):
    """Waits for a length of time. A number is minutes."""

    template_fields: Collection[str] = ("time_to_wait",)

    def __init__(self, *, time_to_wait: timedelta | int | str, **kwargs: Unpack[_MomentArguments]) -> None:
        super().__init__(**kwargs)
        self.time_to_wait = time_to_wait

    def _moment(self, context: Context) -> datetime:
        began: datetime = context["ti"].by_own_clock(context["ti"].start_date)
        return began + _span(self.time_to_wait)


class DateTimeSensorAsync(DateTimeSensor):
    _always_defers = True


class TimeSensorAsync(TimeSensor):
    _always_defers = True


class TimeDeltaSensorAsync(TimeDeltaSensor):
    _always_defers = True


class DayOfWeekSensor(BaseSensorOperator):
    """Waits until today, in UTC, is one of the days; or checks the run's logical date instead."""

    def __init__(
        self,
        *,
        week_day: WeekDays,
        use_task_logical_date: bool = False,
        use_task_execution_day: bool = False,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        super().__init__(**kwargs)
        self.week_day = WeekDay.validate_week_day(week_day)
        self.use_task_logical_date = use_task_logical_date or use_task_execution_day

    def poke(self, context: Context) -> bool:
        day = date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        return day.isoweekday() in self.week_day


def _span(value: timedelta | int | str) -> timedelta:
    return timedelta(minutes=int(value)) if isinstance(value, int | str) else value
