"""What `@task` and `@task_group` functions have in common: `override`, `partial` and `expand`."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar

from backbeat.authoring.arguments import refuse_unknown
from backbeat.authoring.calling import parameters_of
from backbeat.authoring.expansion import Expansion, Listed, Mappable, Product, refuse_repeats

if TYPE_CHECKING:
    from backbeat.authoring.xcom_arg import Output, XComArg

P = ParamSpec("P")
R = TypeVar("R")


class Factory(Generic[P, R]):
    """A decorated function. Calling it adds to the DAG; `function` is the plain one."""

    def __init__(self, function: Callable[P, R], options: dict[str, Any]) -> None:
        if not callable(function):
            raise TypeError(f"This decorator takes keyword arguments only, not {function!r}.")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.kwargs = options
        self._fixed: dict[str, Any] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        raise NotImplementedError

    def _with(self, **options: Any) -> Self:
        changed = copy.copy(self)
        changed.kwargs = self.kwargs | options
        return changed

    def partial(self, **kwargs: Any) -> Self:
        """Arguments of the function that all instances share. Follow it with `.expand()` or `.expand_kwargs()`."""
        self._check_names(kwargs)
        changed = self._with()
        changed._fixed = self._fixed | kwargs
        return changed

    def expand(self, **inputs: Mappable) -> Output:
        """An instance for every combination of the inputs' items."""
        self._check_names(inputs)
        return self._expand(Product(inputs), inputs, strict=False)

    def expand_kwargs(self, kwargs: XComArg | Sequence[XComArg | Mapping[str, Any]], *, strict: bool = True) -> Output:
        """An instance for each dict of arguments. Unless `strict`, these may override the fixed ones."""
        return self._expand(Listed(kwargs), None, strict=strict)

    def _expand(self, expansion: Expansion, names: Collection[str] | None, *, strict: bool) -> Output:
        """`names` are the mapped arguments, where the file spells them out."""
        raise NotImplementedError

    def _check_names(self, arguments: Collection[str]) -> None:
        refuse_repeats(self._fixed, arguments)
        names, _, takes_more = parameters_of(self.function)
        if not takes_more:
            refuse_unknown(arguments, names, f"{name_of(self.function)}()")


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
