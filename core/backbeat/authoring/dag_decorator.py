"""`@dag`: a function that builds a DAG each time it is called. Its arguments become the DAG's params."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, overload

from backbeat.authoring.dag import DAG

_Options = ParamSpec("_Options")
_P = ParamSpec("_P")


class DagDecorator(Generic[_Options]):
    """It takes the arguments of `DAG`; `dag_id` defaults to the function's name."""

    def __init__(self, dag_class: Callable[_Options, DAG]) -> None:
        self._dag_class: Callable[..., DAG] = dag_class

    @overload
    def __call__(self, function: Callable[_P, object], /) -> Callable[_P, DAG]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(
        self, *args: _Options.args, **options: _Options.kwargs
    ) -> Callable[[Callable[_P, object]], Callable[_P, DAG]]: ...
    def __call__(self, *args: Any, **options: Any) -> Any:
        if args and callable(args[0]):
            return self._builder(args[0], (), options)
        return lambda function: self._builder(function, args, options)

    def _builder(
        self, function: Callable[_P, object], positional: tuple[Any, ...], options: dict[str, Any]
    ) -> Callable[_P, DAG]:
        if not positional:
            options = options | {"dag_id": options.get("dag_id") or function.__name__}

        @functools.wraps(function)
        def build(*args: _P.args, **kwargs: _P.kwargs) -> DAG:
            call = inspect.signature(function).bind(*args, **kwargs)
            call.apply_defaults()
            with self._dag_class(*positional, **options) as built:
                built.doc_md = built.doc_md or inspect.getdoc(function)
                for name, parameter in call.signature.parameters.items():
                    if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                        call.arguments[name] = built.param(name, call.arguments[name])
                function(*call.args, **call.kwargs)
            return built

        return build


dag = DagDecorator(DAG)
