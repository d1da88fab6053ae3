"""Work out what follows from tasks that have ended: who is ready, who is skipped, who can never run.

Every write here is guarded by "still undecided", so advancing twice, or advancing too much, does no harm.
"""

from collections import defaultdict
from collections.abc import Container, Iterable

from backbeat.engine import instances
from backbeat.engine.instances import EVERY, Indexes, within
from backbeat.engine.step import Step
from backbeat.rules import expansion, trigger_rules
from backbeat.rules.graph import UNMAPPED, Pulled, TaskSpec
from backbeat.rules.states import FAILED_TASK_STATES, FINISHED_TASK_STATES, RunState, TaskState
from backbeat.rules.topology import Span
from backbeat.rules.trigger_rules import EAGER_RULES, OPEN, States, Verdict
from backbeat.store import runs, tasks, xcoms
from backbeat.store.runs import RunRow

_GOOD_PAST = frozenset({TaskState.SUCCESS, TaskState.SKIPPED})


class Advance:
    """Tell it what has ended or what to look at, then call `settle`."""

    def __init__(self, step: Step, run: RunRow) -> None:
        self.step = step
        self.run = run
        self.topology = step.topology(run)
        self.awaited: set[str] = set()
        """Tasks of the next run that waited for something that has now ended."""
        self.parked_some = False
        self._visits: dict[str, set[int] | None] = {}
        self._final: dict[Span, States] = {}
        self._states: dict[Span, States] = {}
        self._changed_states = False

    def visit(self, task_ids: Iterable[str]) -> None:
        self._visits.update(dict.fromkeys(task_id for task_id in task_ids if task_id in self.topology.tasks))

    def ended(self, task: TaskSpec, indexes: list[int], state: TaskState | None = None) -> None:
        if state is not None and task.expansion is None:
            self._final[self._span(task.task_id)] = {state}
        self.awaited.update(self.topology.awaited_by_next_run.get(task.task_id, ()))
        for dependant in self.topology.dependants[task.task_id]:
            if UNMAPPED in indexes or not self.topology.index_to_index(task, dependant):
                self._visits[dependant.task_id] = None
            elif (visit := self._visits.setdefault(dependant.task_id, set())) is not None:
                visit.update(indexes)

    def skip(self, map_index: int, task_ids: Iterable[str]) -> None:
        """As a branch or short circuit asks. An instance of a mapped one speaks only for its own `map_index`."""
        for task in filter(None, map(self.topology.tasks.get, task_ids)):
            self._finish(task, EVERY if map_index == UNMAPPED else (map_index, map_index), TaskState.SKIPPED)

    def repeat_skips(self, task_ids: Container[str]) -> None:
        """For instances of these tasks that were made or cleared after whoever skips them had ended."""
        for skipper in self.step.tx.all(tasks.SKIPPERS, run_pk=self.run.id):
            self.skip(skipper.map_index, (task_id for task_id in skipper.skips if task_id in task_ids))

    def settle(self) -> bool:
        """Returns True if it came across a task that has not ended, so that the run is certainly not over."""
        unfinished = False
        while self._visits:
            visits, self._visits = self._visits, {}
            spans = {span for task_id in visits for span in self._spans_for(self.topology.tasks[task_id])}
            self._states = self._final | instances.states_in(self.step.tx, self.run, spans - self._final.keys())
            self._changed_states = False
            for task_id, indexes in visits.items():
                self._decide(self.topology.tasks[task_id], indexes)
            unfinished = any(OPEN in states for states in self._states.values()) and not self._changed_states
        return unfinished

    def _span(self, task_id: str) -> Span:
        position = self.topology.graph.positions[task_id]
        return position, position

    def _setup_spans(self, task: TaskSpec) -> tuple[Span, ...]:
        by_index = self.topology.same_index_setups.get(task.task_id, ())
        return self.topology.spans(one for one in self.topology.setups.get(task.task_id, ()) if one not in by_index)

    def _source_spans(self, task: TaskSpec) -> list[Span]:
        return [self._span(source.task_id) for source in expansion.sources(task.expansion)]

    def _spans_for(self, task: TaskSpec) -> tuple[Span, ...]:
        return (*self.topology.parent_spans[task.task_id], *self._setup_spans(task), *self._source_spans(task))

    def _among(self, spans: Iterable[Span]) -> States:
        return {state for span in spans for state in self._states[span]}

    def _decide(self, task: TaskSpec, indexes: set[int] | None) -> None:
        parents = self._among(self.topology.parent_spans[task.task_id])
        setups = self._among(self._setup_spans(task))
        verdict = trigger_rules.evaluate(task.trigger_rule, parents, setups)
        by_index = bool(self.topology.same_index_parents[task.task_id])

        if indexes is None and task.mapped_group and (whole := self._verdict_unexpanded(task, parents, setups)):
            if whole is not Verdict.RUN:
                self._apply(task, EVERY, whole)
                return
            self.visit(child.task_id for child in self.topology.children[task.task_id])

        # Once a group's member has expanded, those below it do, since each index goes through the group by itself.
        expands = task.expansion and indexes is None and (task.mapped_group or verdict is Verdict.RUN)
        if expands and not self._expand(task) and (by_index or verdict is Verdict.RUN):
            return
        if not by_index:
            self._apply(task, EVERY, verdict)
        elif indexes is not None or verdict is not Verdict.WAIT or task.trigger_rule in EAGER_RULES:
            self._decide_by_index(task, indexes, parents, setups)

    def _verdict_unexpanded(self, task: TaskSpec, outside: States, setups: States) -> Verdict | None:
        """For a group's member as a whole. None if it, or a member that it depends on, has been expanded."""
        inside = self.topology.same_index_parents[task.task_id]
        setups_inside = self.topology.same_index_setups.get(task.task_id, ())
        states = {}
        for task_id in (task.task_id, *inside, *setups_inside):
            if not (rows := self._instances(task_id, instances.PLACEHOLDER)):
                return None
            states[task_id] = _as_parent(rows[0])
        parents = {*outside, *(states[parent] for parent in inside)}
        return trigger_rules.evaluate(task.trigger_rule, parents, {*setups, *(states[one] for one in setups_inside)})

    def _decide_by_index(self, task: TaskSpec, indexes: set[int] | None, outside: States, setups: States) -> None:
        looked_at = EVERY if indexes is None else (min(indexes), max(indexes))
        inside = self._states_by_index(self.topology.same_index_parents[task.task_id], looked_at)
        setups_inside = self._states_by_index(self.topology.same_index_setups.get(task.task_id, ()), looked_at)

        decided: dict[Verdict, list[tuple[str, int]]] = defaultdict(list)
        for index in indexes or [row.map_index for row in self._instances(task.task_id, EVERY)]:
            parents = {*outside, *inside[index], *inside[UNMAPPED]}
            own_setups = {*setups, *setups_inside[index], *setups_inside[UNMAPPED]}
            decided[trigger_rules.evaluate(task.trigger_rule, parents, own_setups)].append((task.task_id, index))
        for verdict, found in decided.items():
            for _, each in instances.ranges(found):
                self._apply(task, each, verdict)

    def _states_by_index(self, task_ids: Iterable[str], indexes: Indexes) -> dict[int, set[TaskState]]:
        states: dict[int, set[TaskState]] = defaultdict(set)
        for task_id in task_ids:
            for row in self._instances(task_id, indexes) or self._instances(task_id, instances.PLACEHOLDER):
                states[row.map_index].add(_as_parent(row))
        return states

    def _instances(self, task_id: str, indexes: Indexes) -> list[tasks.Instance]:
        return self.step.tx.all(tasks.INSTANCES, **within(self.run, task_id, indexes))

    def _apply(self, task: TaskSpec, indexes: Indexes, verdict: Verdict) -> None:
        if verdict is Verdict.RUN:
            if blocking_run(self.step, self.run, task) is None:
                self.step.tx.send(tasks.READY_IF_UNDECIDED, **within(self.run, task.task_id, indexes))
                self.step.admit_in.add(self.run.scope)
                self.parked_some = True
        elif verdict is not Verdict.WAIT:
            self._finish(task, indexes, TaskState(verdict))

    def _finish(self, task: TaskSpec, indexes: Indexes, state: TaskState, error: str | None = None) -> None:
        where = within(self.run, task.task_id, indexes)
        if settled := self.step.tx.all(tasks.SETTLE_IF_UNDECIDED, **where, state=state, error=error):
            self._changed_states = True
            self.ended(task, settled, state)

    def _expand(self, task: TaskSpec) -> bool:
        """Whether the task now has its instances. If it never can, it is settled."""
        assert task.expansion is not None
        if 0 < self.topology.fixed_lengths.get(task.task_id, 0) <= expansion.MAX_INSTANCES:
            return True
        upstream = self._among(self._source_spans(task))
        if OPEN in upstream or not self._is_undecided(task):
            return False

        pulled = {source: self._length(source) for source in expansion.sources(task.expansion)}
        known = {source: length for source, length in pulled.items() if length is not None}
        length = expansion.count(task.expansion, known) if len(known) == len(pulled) else None
        if length and length <= expansion.MAX_INSTANCES:
            instances.resize(self.step, self.run, task, length)
            if any(self.topology.tasks[parent].expansion for parent in task.upstream):
                self.repeat_skips({task.task_id})
            if self.run.clear_number:
                # It may have shrunk to instances that have all ended.
                self._changed_states = True
                self.ended(task, [UNMAPPED])
            return True

        if length is not None:
            instances.resize(self.step, self.run, task, 0)
        if length:
            problem = f"It would have {length:,} instances, over the limit of {expansion.MAX_INSTANCES:,}."
            self._finish(task, EVERY, TaskState.FAILED, problem)
        elif upstream & FAILED_TASK_STATES or (length is None and TaskState.SKIPPED not in upstream):
            self._finish(task, EVERY, TaskState.UPSTREAM_FAILED)
        else:
            self._finish(task, EVERY, TaskState.SKIPPED)
        return False

    def _is_undecided(self, task: TaskSpec) -> bool:
        """After a clear, a group's members change their length together, or a new index would lack its parents."""
        task_ids = [task.task_id]
        if task.mapped_group and self.run.clear_number:
            task_ids = [other.task_id for other in self.topology.graph.tasks if other.mapped_group == task.mapped_group]
        return any(self.step.tx.one(tasks.ANY_UNDECIDED, **within(self.run, task_id)) for task_id in task_ids)

    def _length(self, source: Pulled) -> int | None:
        where = {"run_pk": self.run.id, "task_id": source.task_id, "key": source.key}
        if self.topology.tasks[source.task_id].expansion:
            return self.step.tx.one(xcoms.COUNT_MAPPED, **where)
        succeeded = TaskState.SUCCESS in self._states[self._span(source.task_id)]
        return self.step.tx.first(xcoms.LENGTH, **where) if succeeded else None


def _as_parent(instance: tasks.Instance) -> TaskState:
    return instance.state if instance.state in FINISHED_TASK_STATES else OPEN


def blocking_run(step: Step, run: RunRow, task: TaskSpec) -> RunRow | None:
    """The earlier run that a task must wait for, under `depends_on_past` or `wait_for_downstream`."""
    if not (needed := step.topology(run).past_dependencies(task)):
        return None
    spec = step.dag.spec
    previous = step.tx.first(runs.PREVIOUS, dag_id=run.dag_id, dated=run.dated, catchup=spec.catchup)
    if previous is None or (spec.catchup and spec.start_date and previous.dated < spec.start_date <= run.dated):
        return None
    if previous.state is RunState.QUEUED:
        return previous
    past = step.topology(previous)
    states = instances.states_in(step.tx, previous, past.spans(set(needed) & past.tasks.keys()))
    found = {state for each in states.values() for state in each}
    return None if found <= _GOOD_PAST and (found or task.ignore_first_depends_on_past) else previous
