"""Series of moments from which timetables make runs."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from backbeat.rules.schedule import Delta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Ticks(Protocol):
    def after(self, moment: datetime) -> datetime: ...

    def before(self, moment: datetime) -> datetime: ...

    def at_or_after(self, moment: datetime) -> datetime: ...

    def at_or_before(self, moment: datetime) -> datetime: ...

    def latest_end(self, now: datetime) -> datetime:
        """Where the newest whole interval ends, for a DAG that does not catch up."""


@dataclass(frozen=True)
class Every:
    """Ticks a fixed time apart. The series can start anywhere, so every moment counts as a tick."""

    delta: Delta

    def after(self, moment: datetime) -> datetime:
        return self._shift(moment, 1)

    def before(self, moment: datetime) -> datetime:
        return self._shift(moment, -1)

    def at_or_after(self, moment: datetime) -> datetime:
        return moment.astimezone(UTC)

    def at_or_before(self, moment: datetime) -> datetime:
        return moment.astimezone(UTC)

    def latest_end(self, now: datetime) -> datetime:
        """Counted from the Unix epoch, as in Airflow, with 365 days to a year and 30 to a month."""
        years, months = divmod(self.delta.months, 12)
        length = timedelta(days=365 * years + 30 * months + self.delta.days, seconds=self.delta.seconds)
        return now.astimezone(UTC) - (now - _EPOCH) % length

    def _shift(self, moment: datetime, sign: int) -> datetime:
        moment = moment.astimezone(UTC)
        if self.delta.months:
            from dateutil.relativedelta import relativedelta

            moment += relativedelta(months=sign * self.delta.months)
        return moment + sign * timedelta(days=self.delta.days, seconds=self.delta.seconds)
