"""The moments at which a cron expression fires in a time zone.

Where the clocks change, an expression with fixed hours follows the wall clock: a time that is removed fires late by the
size of the change, and one that occurs twice fires the second time. With `*` for the hour it fires whenever the wall
clock matches, so that it neither pauses nor doubles up.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from backbeat.errors import InvalidInputError

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_SECOND = timedelta(seconds=1)


def expand_preset(expression: str) -> str:
    return PRESETS.get(expression.strip().lower(), expression)


@lru_cache(maxsize=256)
def check_cron(expression: str) -> str:
    """The expression, with a preset spelt out. Refuses one that is malformed or can never fire."""
    if expression.strip().lower() not in PRESETS:  # Spares the most common schedules the import of croniter.
        Cron(expression, UTC).after(datetime(2000, 1, 1, tzinfo=UTC))
    return expand_preset(expression)


class Cron:
    """Takes aware times and returns them in UTC. croniter keeps a cursor, so one object serves one thread."""

    def __init__(self, expression: str, tz: tzinfo) -> None:
        from croniter import croniter

        self._expression = expression
        self._tz = tz
        try:
            self._cursor = croniter(expand_preset(expression))
        except ValueError as error:
            raise InvalidInputError(f"{expression!r} is not a cron expression: {str(error).rstrip('.')}.") from None
        self._every_hour = self._cursor.expanded[1] == ["*"]

    def after(self, moment: datetime) -> datetime:
        return self._step(_whole_second(moment), forward=True)

    def before(self, moment: datetime) -> datetime:
        return self.at_or_before(moment.astimezone(UTC) - timedelta.resolution)

    def at_or_before(self, moment: datetime) -> datetime:
        return self._step(_whole_second(moment) + _SECOND, forward=False)

    def at_or_after(self, moment: datetime) -> datetime:
        latest = self.at_or_before(moment)
        return latest if latest >= moment else self.after(moment)

    def latest_end(self, now: datetime) -> datetime:
        return self.at_or_before(now)

    def _step(self, moment: datetime, *, forward: bool) -> datetime:
        if self._every_hour:
            return self._step_by_elapsed_time(moment, forward=forward)
        wall = moment.astimezone(self._tz).replace(tzinfo=None)
        while True:
            wall = self._match(wall, forward=forward)
            tick = max(wall.replace(tzinfo=self._tz, fold=fold).astimezone(UTC) for fold in (0, 1))
            if forward or tick < moment:
                return tick

    def _step_by_elapsed_time(self, moment: datetime, *, forward: bool) -> datetime:
        """Match under the present offset; if that changes on the way, go to the change and look again from there."""
        direction = _SECOND if forward else -_SECOND
        while True:
            offset = self._offset(moment + direction)
            tick = (self._match((moment + offset).replace(tzinfo=None), forward=forward) - offset).replace(tzinfo=UTC)
            if self._offset(tick) == offset:
                return tick
            moment = self._last_with_offset(moment + direction, tick)

    def _last_with_offset(self, near: datetime, far: datetime) -> datetime:
        """The last second on the way from `near` to `far` that still has the offset of `near`."""
        offset = self._offset(near)
        while abs(far - near) > _SECOND:
            middle = _whole_second(near + (far - near) / 2)
            near, far = (middle, far) if self._offset(middle) == offset else (near, middle)
        return near

    def _offset(self, moment: datetime) -> timedelta:
        return moment.astimezone(self._tz).utcoffset() or timedelta()

    def _match(self, wall: datetime, *, forward: bool) -> datetime:
        """The nearest matching wall-clock time, other than `wall` itself."""
        self._cursor.set_current(wall)
        try:
            return self._cursor.get_next(datetime) if forward else self._cursor.get_prev(datetime)
        except ValueError:
            raise InvalidInputError(f"The cron expression {self._expression!r} matches no date.") from None


def _whole_second(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(microsecond=0)
