"""Operators that branch on the day or the time: now, or the run's logical date."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import Required, Unpack

from backbeat.authoring import timezone
from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.context import Context
from backbeat.authoring.dates import date_of_run
from backbeat.authoring.weekday import WeekDay, WeekDays
from backbeat.errors import InvalidInputError
from backbeat.operators.branch import BaseBranchOperator

TaskIds = str | Iterable[str]


class _TimeBranchArguments(OperatorArguments, total=False):
    follow_task_ids_if_true: Required[TaskIds]
    follow_task_ids_if_false: Required[TaskIds]
    use_task_logical_date: bool


class _TimeBranch(BaseBranchOperator):
    def __init__(
        self,
        *,
        follow_task_ids_if_true: TaskIds,
        follow_task_ids_if_false: TaskIds,
        use_task_logical_date: bool = False,
        use_task_execution_date: bool = False,
        use_task_execution_day: bool = False,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        """The last two are older names of `use_task_logical_date`."""
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date or use_task_execution_date or use_task_execution_day

    def choose_branch(self, context: Context) -> TaskIds:
        moment = date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        return self.follow_task_ids_if_true if self._holds_at(moment) else self.follow_task_ids_if_false

    def _holds_at(self, moment: datetime) -> bool:
        raise NotImplementedError


class BranchDayOfWeekOperator(_TimeBranch):
    """As in Airflow, today is judged in the DAG's zone, and a logical date in UTC."""

    def __init__(self, *, week_day: WeekDays, **kwargs: Unpack[_TimeBranchArguments]) -> None:
        super().__init__(**kwargs)
        self.week_day = WeekDay.validate_week_day(week_day)

    def _holds_at(self, moment: datetime) -> bool:
        day = moment if self.use_task_logical_date else moment.astimezone(self.dag.timezone)
        return day.isoweekday() in self.week_day


class BranchDateTimeOperator(_TimeBranch):
    """Both limits count. A time of day is in the DAG's zone, and an upper one before the lower is on the next day."""

    def __init__(
        self,
        *,
        target_lower: datetime | time | None,
        target_upper: datetime | time | None,
        **kwargs: Unpack[_TimeBranchArguments],
    ) -> None:
        super().__init__(**kwargs)
        if target_lower is None and target_upper is None:
            raise InvalidInputError("BranchDateTimeOperator needs target_lower, target_upper or both.")
        self.target_lower = target_lower
        self.target_upper = target_upper

    def _holds_at(self, moment: datetime) -> bool:
        lower, upper = (self._on_day_of(moment, limit) for limit in (self.target_lower, self.target_upper))
        if lower and upper and upper < lower and isinstance(self.target_upper, time):
            upper += timedelta(days=1)
        return (lower or moment) <= moment <= (upper or moment)

    def _on_day_of(self, moment: datetime, limit: datetime | time | None) -> datetime | None:
        dated = datetime.combine(moment.date(), limit) if isinstance(limit, time) else limit
        return timezone.coerce_datetime(dated, self.dag.timezone)
