"""What the scripts must come to, whatever the faults. It shares no code with Backbeat.

Each check yields a sentence for each violation. A position is a line number in the ledger.
"""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.chaos.scripts import POOLS

FIRST_DATE = datetime(2020, 1, 1, tzinfo=UTC)

BAD = {"failed", "upstream_failed"}
ENDINGS = {"fail": "failed", "skip": "skipped"}
EAGER = {"one_success": {"success"}, "one_failed": BAD, "one_done": {"success", "failed"}}


class Event(NamedTuple):
    kind: str
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    leg: int
    """0, or 1 after a reschedule or a deferral."""

    @classmethod
    def parse(cls, line):
        words = line.split()
        return cls(*words[:4], *map(int, words[4:]))


class Instance(NamedTuple):
    state: str
    try_number: int
    pushed_by: int | None
    """The try whose XCom is stored."""
    errors: list[str]
    """Of all of its tries."""


class Result(NamedTuple):
    """A run as the database has it. `instances` is by task id and then map index."""

    dag_id: str
    run_id: str
    date: datetime
    state: str
    instances: dict[str, dict[int, Instance]]


def violations(scripts, results, events):
    by_run = defaultdict(list)
    for position, event in enumerate(events):
        by_run[event.dag_id, event.run_id].append((position, event))
    for script in scripts:
        own = [result for result in results if result.dag_id == script.dag_id]
        yield from _check_dates(script, own)
        for result in own:
            noted = by_run[result.dag_id, result.run_id]
            for check in (_check_states, _check_tries, _check_order):
                yield from (f"{result.dag_id} {result.run_id}: {problem}" for problem in check(script, result, noted))
    yield from _check_limits({script.dag_id: script for script in scripts}, events)


def _check_dates(script, results):
    dates = sorted(result.date for result in results)
    hours = [FIRST_DATE + timedelta(hours=hour) for hour in range(script.runs)]
    if len(dates) != script.runs or (script.started_by != "trigger" and dates != hours):
        yield f"{script.dag_id}: a date is missed or doubled, with {len(dates)} runs for {script.runs}"


def _verdicts(rule, parents):
    """What may become of a task whose parents ended so. There are two answers where the first parent to end decides."""
    bad, skipped, succeeded = bool(parents & BAD), "skipped" in parents, "success" in parents
    all_skipped = parents == {"skipped"}
    fails, skips = {
        "all_success": (bad, skipped),
        "all_failed": (False, succeeded or skipped),
        "all_skipped": (False, not all_skipped),
        "none_failed": (bad, False),
        "none_skipped": (False, skipped),
        "none_failed_min_one_success": (bad, all_skipped),
        "one_success": (not succeeded and not all_skipped, all_skipped),
        "one_failed": (False, not bad),
        "one_done": (False, not parents & EAGER["one_done"]),
    }.get(rule, (False, False))
    return {verdict for verdict, holds in (("upstream_failed", fails), ("skipped", skips)) if holds} or {"run"}


def _expected(part, parts, states):
    """Each way in which the part's instances may end."""
    parents = {state for parent in part.parents for state in states[parent].values()}
    if parents == {"success"} and parts[part.parents[0]].chosen not in (None, part.task_id):
        return [{-1: "skipped"}]
    acts = dict(enumerate(part.acts)) if part.act == "mapped" else {-1: part.act}
    ran = {index: ENDINGS.get(act, "success") for index, act in acts.items()} or {-1: "skipped"}
    return [ran if verdict == "run" else {-1: verdict} for verdict in _verdicts(part.rule, parents)]


def _check_states(script, result, _noted):
    parts = {part.task_id: part for part in script.parts}
    states = {name: {index: each.state for index, each in result.instances[name].items()} for name in parts}
    for name, part in parts.items():
        if states[name] not in (expected := _expected(part, parts, states)):
            yield f"{name} ended as {states[name]}, not as one of {expected}"
    leaves = parts.keys() - {parent for part in script.parts for parent in part.parents}
    state = "failed" if any(BAD.intersection(states[leaf].values()) for leaf in leaves) else "success"
    if result.state != state:
        yield f"the run ended as {result.state}, not {state}"


def _check_tries(_script, result, noted):
    for event, count in Counter(event for _, event in noted).items():
        if count > 1:
            yield f"{event} happened {count} times"
    tries = defaultdict(list)
    for _, event in noted:
        tries[event.task_id, event.map_index].append(event.try_number)
    for name, instances in result.instances.items():
        for index, instance in instances.items():
            seen, last = tries[name, index], instance.try_number
            if seen != sorted(seen):
                yield f"tries of {name}[{index}] overlap: {seen}"
            if max(seen, default=0) != last or (instance.pushed_by or 0) != last:
                yield f"{name}[{index}] ended as {instance}, but its tries in the ledger are {seen}"
            if len(instance.errors) != max(last - (instance.state != "failed"), 0):
                yield f"{name}[{index}] used a try without a failure: {instance}"


def _check_order(script, result, noted):
    first, last = {}, {}
    for position, event in noted:
        first.setdefault(event.task_id, position)
        last[event.task_id, event.map_index] = position
    for part in script.parts:
        parents = [
            (instance.state, last[parent, index])
            for parent in part.parents
            for index, instance in result.instances[parent].items()
        ]
        ends = [end for state, end in parents if state in EAGER.get(part.rule, [state])]
        earliest = -1 if part.rule == "always" else (min if part.rule in EAGER else max)(ends, default=-1)
        if first.get(part.task_id, math.inf) < earliest:
            yield f"{part.task_id} started before its rule {part.rule} allowed"
        # What never ran leaves no line. It cannot have been settled before the first of its parents ended.
        for index in result.instances[part.task_id]:
            last.setdefault((part.task_id, index), min((end for _, end in parents), default=-1))


def _check_limits(scripts, events):
    """A try that was killed noted no end, so it counts only at its start."""
    events = [event for event in events if event.kind != "callback"]
    ended = {event[1:] for event in events if event.kind == "end"}
    last_of_run = {(event.dag_id, event.run_id): event for event in events}
    going = defaultdict(set)
    for event in events:
        script = scripts[event.dag_id]
        [part] = (part for part in script.parts if part.task_id == event.task_id)
        task_is_over = event.kind == "end" or event[1:] not in ended
        run_is_over = last_of_run[event.dag_id, event.run_id] is event
        for name, limit, holder, is_over in (
            (f"pool {part.pool}", POOLS.get(part.pool), event[1:], task_is_over),
            (f"max_active_tasks of {script.dag_id}", script.max_active_tasks, event[1:], task_is_over),
            (f"max_active_tis_per_dag of {script.dag_id}.{part.task_id}", part.limit, event[1:], task_is_over),
            (f"max_active_runs of {script.dag_id}", script.max_active_runs, event.run_id, run_is_over),
        ):
            going[name].add(holder)
            if len(going[name]) > (limit or math.inf):
                yield f"{name} is exceeded by {sorted(going[name])}"
            if is_over:
                going[name].remove(holder)
