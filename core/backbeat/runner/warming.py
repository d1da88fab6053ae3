"""Work that every try would otherwise do for itself, done beforehand. None of it runs user code or changes a result."""

import importlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType

from backbeat.authoring.calling import parameters_of
from backbeat.authoring.context_variables import CONTEXT_KEYS
from backbeat.authoring.dag import DAG
from backbeat.authoring.mapping import function_of
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.references import leaves_of
from backbeat.authoring.templates import has_template_syntax

MOST_TEMPLATES_COMPILED = 50
"""Compiling holds up a run's first task, at about half a millisecond each."""

_DATED_KEYS = frozenset(key for key in CONTEXT_KEYS if "date" in key or "interval" in key) | {"dag_run"}


def warm_up(dag: DAG) -> None:
    """Call it once in the process that forks the DAG's tries: it imports and compiles what they will need."""
    uses: Counter[str] = Counter()
    for task in dag.tasks:
        for text in _templates_of(task):
            uses[text] += 1 if task.expansion is None else 2
    if uses or dag.render_template_as_native_obj:
        _compile_shared(dag, uses)
    if uses or any(map(_may_read_dates, dag.tasks)):
        for module in ("pendulum", "backbeat.authoring.macros"):
            importlib.import_module(module)


def _templates_of(task: AbstractOperator) -> Iterator[str]:
    extensions = tuple(task.operator_class.template_ext)
    for value in leaves_of([task.map_index_template, *task.templated_values()]):
        if isinstance(value, str) and (has_template_syntax(value) or value.endswith(extensions)):
            yield value


def _compile_shared(dag: DAG, uses: Counter[str]) -> None:
    from backbeat.authoring import jinja

    # A template that does not compile is for its own task to report.
    with suppress(Exception):
        env = dag.get_template_env()
        for text, count in uses.most_common(MOST_TEMPLATES_COMPILED):
            if count > 1:
                jinja.compile_text(env, text)


def _may_read_dates(task: AbstractOperator) -> bool:
    if not task.operator_class.__module__.startswith("backbeat."):
        return True
    function = function_of(task)
    if not isinstance(function, FunctionType):
        return function is not None
    names, _, takes_all = parameters_of(function)
    return takes_all or not _DATED_KEYS.isdisjoint(names) or "get_current_context" in function.__code__.co_names
