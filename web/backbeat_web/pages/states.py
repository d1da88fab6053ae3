"""Many task instances seen as one: a mapped task, a group or a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from backbeat.rules.outline import Entry
from backbeat.rules.states import TaskState
from backbeat.store.summaries import Tally

Counts = Mapping[str, int]
ByEntry = Mapping[tuple[str, int], Counts]
"""By the id of a task or a group, and the key of a run."""

MOST_TELLING_FIRST = (
    TaskState.FAILED,
    TaskState.UPSTREAM_FAILED,
    TaskState.UP_FOR_RETRY,
    TaskState.RUNNING,
    TaskState.RESTARTING,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
    TaskState.QUEUED,
    TaskState.SCHEDULED,
    TaskState.NONE,
    TaskState.SUCCESS,
    TaskState.SKIPPED,
)

_RANKS: dict[str, int] = {state: rank for rank, state in enumerate(MOST_TELLING_FIRST)}
_ENDED_FIRST = (TaskState.SUCCESS, TaskState.SKIPPED, *MOST_TELLING_FIRST[:-2])


class Share(NamedTuple):
    """A state's part of a bar, in percent."""

    state: str
    amount: int
    start: float
    width: float


def overall(counts: Counts) -> str:
    return min(counts, key=_RANKS.__getitem__, default=TaskState.NONE)


def shares(counts: Counts) -> Iterator[Share]:
    start, total = 0.0, sum(counts.values())
    for state in filter(counts.get, _ENDED_FIRST):
        width = 100 * counts[state] / total
        yield Share(state, counts[state], round(start, 2), round(width, 2))
        start += width


def by_entry(entries: Iterable[Entry], tallies: Iterable[Tally]) -> ByEntry:
    """The states of what each task or group stands for, in each run."""
    holders: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        for task_id in entry.task_ids:
            holders[task_id].append(entry.id)
    counts: dict[tuple[str, int], dict[str, int]] = {}
    for tally in tallies:
        for holder in holders[tally.task_id]:
            cell = counts.setdefault((holder, tally.run_pk), {})
            cell[tally.state] = cell.get(tally.state, 0) + tally.count
    return counts


def totals(tallies: Iterable[Tally]) -> Counts:
    counts = Counter[str]()
    for tally in tallies:
        counts[tally.state] += tally.count
    return counts
