"""`@task_group`: a function whose tasks make a group each time it is called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any, Generic, ParamSpec, Self, overload

from backbeat.authoring.expansion import Expansion, MappedArgument
from backbeat.authoring.factories import Factory, P, R, name_of
from backbeat.authoring.groups import MappedTaskGroup, TaskGroup
from backbeat.authoring.unset import NOTSET

_Options = ParamSpec("_Options")


class GroupFactory(Factory[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        """What the function returns or, if that is None, the group."""
        return self._fill(TaskGroup(**self._options()), *args, **(self._fixed | kwargs))

    def override(self, **options: Any) -> Self:
        """The same function with other arguments for its `TaskGroup`."""
        return self._with(**options)

    def _expand(self, expansion: Expansion, names: Collection[str] | None, *, strict: bool) -> Any:
        if names is None:
            parameters = inspect.signature(self.function).parameters
            defaults = {name: NOTSET if one.default is one.empty else one.default for name, one in parameters.items()}
        else:
            defaults = dict.fromkeys(names, NOTSET)
        mapped = {name: MappedArgument(expansion, name, default) for name, default in defaults.items()}
        return self._fill(MappedTaskGroup(expansion, **self._options()), **(mapped | self._fixed))

    def _options(self) -> dict[str, Any]:
        return {
            "tooltip": inspect.cleandoc(self.function.__doc__ or ""),
            "add_suffix_on_collision": True,
            **self.kwargs,
            "group_id": self.kwargs.get("group_id") or name_of(self.function),
        }

    def _fill(self, group: TaskGroup, /, *args: Any, **kwargs: Any) -> Any:
        with group:
            result = self.function(*args, **kwargs)
        return group if result is None else result


class _GroupDecorator(Generic[_Options]):
    """It takes the arguments of `TaskGroup`. The class is passed in so that editors and type checkers know them."""

    def __init__(self, _group_class: Callable[_Options, TaskGroup]) -> None:
        pass

    @overload
    def __call__(self, function: Callable[P, R], /) -> GroupFactory[P, R]: ...
    @overload
    def __call__(
        self, *args: _Options.args, **options: _Options.kwargs
    ) -> Callable[[Callable[P, R]], GroupFactory[P, R]]: ...
    def __call__(self, *args: Any, **options: Any) -> Any:
        if args and callable(args[0]):
            return GroupFactory(args[0], options)
        return lambda function: GroupFactory(function, dict(zip(["group_id"], args, strict=False)) | options)


task_group = _GroupDecorator(TaskGroup)
