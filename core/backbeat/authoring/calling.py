"""Calling the user's functions with the arguments that they ask for."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Collection, Generator, Mapping
from types import CoroutineType, FunctionType, GeneratorType
from typing import TYPE_CHECKING, Any

from backbeat.authoring.assets import Metadata

if TYPE_CHECKING:
    from backbeat.authoring.context import Context


def parameters_of(function: Callable[..., Any]) -> tuple[tuple[str, ...], int, bool]:
    """Its named parameters, how many of them are positional, and whether it takes `**kwargs`."""
    if type(function) is FunctionType and not function.__dict__:
        # `inspect.signature` gives the same answer, at a cost that shows in a try of a millisecond.
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return names, code.co_argcount, bool(code.co_flags & inspect.CO_VARKEYWORDS)
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return (
        tuple(one.name for one in named),
        sum(one.kind is not one.KEYWORD_ONLY for one in named),
        any(one.kind is one.VAR_KEYWORD for one in parameters),
    )


def determine_kwargs(func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]) -> Mapping[str, Any]:
    """Those of `kwargs` that `func` names, or all of them if it takes `**kwargs`."""
    names, positional, takes_all = parameters_of(func)
    for name in names[: min(len(args), positional)]:
        if name in kwargs:
            raise ValueError(
                f"The parameter {name!r} gets a positional argument, but the context or op_kwargs has that name too. "
                "Rename the parameter, or pass the argument by keyword."
            )
    return kwargs if takes_all else {name: kwargs[name] for name in names if name in kwargs}


def call(function: Callable[..., Any], context: Context | None, /, *args: Any, **kwargs: Any) -> Any:
    """Run a function to its end, be it `async` or one that yields `Metadata` for its outlets."""
    result = function(*args, **kwargs)
    if isinstance(result, CoroutineType):
        import asyncio

        return asyncio.run(result)
    if isinstance(result, GeneratorType) and inspect.isgeneratorfunction(function):
        return _drain(result, context)
    return result


def call_with_context(
    function: Callable[..., Any], context: Context, args: Collection[Any], kwargs: Mapping[str, Any]
) -> Any:
    """It gets `args`, and whichever of `kwargs` and the context's keys its signature asks for."""
    context.update(kwargs)
    return call(function, context, *args, **determine_kwargs(function, args, context))


def _drain(generator: Generator[Any, None, Any], context: Context | None) -> Any:
    while True:
        try:
            yielded = next(generator)
        except StopIteration as end:
            return end.value
        if isinstance(yielded, Metadata) and context is not None:
            context["outlet_events"].record(yielded)


def as_list(one_or_many: Any) -> list[Any]:
    """Callbacks, inlets and outlets may each be given as nothing, as one or as several."""
    if one_or_many is None:
        return []
    return list(one_or_many) if isinstance(one_or_many, (list, tuple, set, frozenset)) else [one_or_many]


def make_kwargs_callable(func: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, but ignoring keyword arguments that it does not name."""
    return functools.wraps(func)(lambda *args, **kwargs: func(*args, **determine_kwargs(func, args, kwargs)))


def source_of(function: Callable[..., Any]) -> str:
    """For another Python. Its decorators and annotations are left out, as both may name what is not there."""
    source = inspect.getsource(function)
    # Dedenting would change multi-line strings, so a nested function is parsed as the body of a block.
    definition: Any = ast.parse(f"if True:\n{source}" if source[0].isspace() else source).body[0]
    if isinstance(definition, ast.If):
        definition = definition.body[0]
    definition.decorator_list = []
    definition.returns = None
    for parameter in (node for node in ast.walk(definition.args) if isinstance(node, ast.arg)):
        parameter.annotation = None
    return f"{ast.unparse(definition)}\n"
