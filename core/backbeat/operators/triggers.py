"""The standard triggers: for a time, a file, and another DAG's runs or tasks.

Every task of a DAG that has a sensor imports this module, so asyncio is imported only where a trigger runs.
"""

import glob
import os
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

from backbeat.authoring import timezone
from backbeat.authoring.helpers import qualname
from backbeat.authoring.moments import in_utc
from backbeat.authoring.trigger import BaseTrigger, TaskSuccessEvent, TriggerEvent
from backbeat.errors import InvalidInputError
from backbeat.operators.external_runs import Watched, pauses

T = TypeVar("T")

# The event loop's clock stands still while a machine is suspended, so a long sleep is taken in parts.
_LONGEST_SLEEP = 60


class DateTimeTrigger(BaseTrigger):
    """Fires at `moment`, which is also its event."""

    def __init__(self, moment: datetime, *, end_from_trigger: bool = False) -> None:
        super().__init__()
        if not isinstance(moment, datetime) or timezone.is_naive(moment):
            raise InvalidInputError(f"DateTimeTrigger needs a datetime with a time zone, not {moment!r}.")
        self.moment = timezone.convert_to_utc(moment)
        self.end_from_trigger = end_from_trigger

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return qualname(DateTimeTrigger), {"moment": self.moment, "end_from_trigger": self.end_from_trigger}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        while (left := (in_utc(self.moment) - timezone.utcnow()).total_seconds()) > 0:
            await asyncio.sleep(min(left, _LONGEST_SLEEP))
        yield TaskSuccessEvent() if self.end_from_trigger else TriggerEvent(self.moment)


class TimeDeltaTrigger(DateTimeTrigger):
    def __init__(self, delta: timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(timezone.utcnow() + delta, end_from_trigger=end_from_trigger)


@dataclass
class _FieldsTrigger(BaseTrigger):
    def serialize(self) -> tuple[str, dict[str, Any]]:
        return qualname(self), asdict(self)


@dataclass
class FileTrigger(_FieldsTrigger):
    filepath: str
    recursive: bool = False
    poke_interval: float = 5

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent(await _until(lambda: has_file(self.filepath, self.recursive), repeat(self.poke_interval)))


@dataclass
class FileDeleteTrigger(_FieldsTrigger):
    """Fires when the file exists, and deletes it."""

    filepath: str
    poke_interval: float = 5

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await _until(Path(self.filepath).is_file, repeat(self.poke_interval))
        Path(self.filepath).unlink(missing_ok=True)
        yield TriggerEvent(True)


@dataclass
class WorkflowTrigger(_FieldsTrigger):
    """Waits as `ExternalTaskSensor` does. Its event is `{"status": "success"}`, or "skipped" or "failed"."""

    external_dag_id: str
    run_ids: Collection[str] | None = None
    execution_dates: Collection[datetime] | None = None
    logical_dates: Collection[datetime] | None = None
    external_task_ids: Collection[str] | None = None
    external_task_group_id: str | None = None
    failed_states: Collection[str] | None = None
    skipped_states: Collection[str] | None = None
    allowed_states: Collection[str] | None = None
    poke_interval: float = 2
    soft_fail: bool = False

    async def run(self) -> AsyncIterator[TriggerEvent]:
        watched = Watched(
            self.external_dag_id,
            self.run_ids or (),
            self.logical_dates or self.execution_dates or (),
            self.external_task_ids or (),
            self.external_task_group_id,
        )
        states = self.allowed_states or ["success"], self.failed_states or (), self.skipped_states or ()
        yield TriggerEvent({"status": await _until(lambda: watched.verdict(*states), repeat(self.poke_interval))})


@dataclass
class DagStateTrigger(_FieldsTrigger):
    """Fires when each of the runs is in one of the states. Its event is what `serialize` gives."""

    dag_id: str
    states: Collection[str]
    run_ids: Collection[str] | None = None
    execution_dates: Collection[datetime] | None = None
    poll_interval: float = 5
    known_to_exist: bool = False

    async def run(self) -> AsyncIterator[TriggerEvent]:
        watched = Watched(
            self.dag_id, self.run_ids or (), self.execution_dates or (), known_to_exist=self.known_to_exist
        )
        await _until(lambda: watched.verdict(self.states), pauses(self.poll_interval))
        yield TriggerEvent(self.serialize())


def has_file(pattern: str, recursive: bool) -> bool:
    """Whether the pattern matches a file, or a folder with a file somewhere in it."""
    matches = map(Path, glob.iglob(pattern, recursive=recursive))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return any(path.is_file() or any(files for _, _, files in os.walk(path)) for path in matches)


async def _until(look: Callable[[], T | None], sleeps: Iterable[float]) -> T:
    """The first true result of a blocking call, made in a thread."""
    import asyncio

    pause = iter(sleeps)
    while not (result := await asyncio.to_thread(look)):
        await asyncio.sleep(next(pause))
    return result
