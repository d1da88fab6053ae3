"""How a decorator turns a function into tasks of some operator class."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, Unpack, overload

from backbeat.authoring import scopes
from backbeat.authoring.arguments import TaskArguments, inherited_defaults
from backbeat.authoring.calling import parameters_of, source_of
from backbeat.authoring.context_variables import CONTEXT_KEYS
from backbeat.authoring.expansion import Expansion
from backbeat.authoring.factories import Factory, P, R, name_of
from backbeat.authoring.mapping import MappedCall, OperatorPartial
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.operator import BaseOperator

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.groups import TaskGroup
    from backbeat.authoring.xcom_arg import Output

Options = ParamSpec("Options")


class Task(Factory[P, R]):
    """A `@task` function. Each call adds a task, and gives its output."""

    def __init__(
        self, function: Callable[P, R], operator_class: type[BaseOperator], name: str | None, options: dict[str, Any]
    ) -> None:
        super().__init__(function, options)
        self.operator_class = operator_class
        self._name = name
        if options.get("multiple_outputs") is None:
            # A sensor's function answers whether to go on waiting: what it returns is not the task's result.
            options["multiple_outputs"] = _returns_mapping(function) and not hasattr(operator_class, "poke")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Output:
        arguments = self._operator_arguments(args, kwargs)
        self._check_call(args, arguments["op_kwargs"])
        arguments["op_args"] = args
        return self._named(self.operator_class(**arguments))

    def override(self, **options: Unpack[TaskArguments]) -> Self:
        """The same function with other arguments for its operator."""
        return self._with(**options)

    def _expand(self, expansion: Expansion, names: Collection[str] | None, *, strict: bool) -> Output:
        partial = OperatorPartial(self.operator_class, self._operator_arguments((), {}))
        return self._named(MappedCall(self.operator_class, partial.kwargs, expansion, strict=strict))

    def _operator_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {"python_callable": self.function, **self.kwargs}
        task_id = arguments.get("task_id") or name_of(self.function)
        arguments["task_id"] = get_unique_task_id(task_id, arguments.get("dag"), arguments.get("task_group"))
        defaults = inherited_defaults(arguments)
        names = parameters_of(self.function)[0][len(args) :] if defaults else ()
        inherited = {name: defaults[name] for name in names if name in defaults}
        arguments["op_kwargs"] = {**inherited, **arguments.get("op_kwargs", {}), **self._fixed, **kwargs}
        return arguments

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def _check_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """A call that could never work is an error now, on its own line, rather than in every run."""
        try:
            given = self._signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name_of(self.function)}(): {error}.") from None
        for name, one in self._signature.parameters.items():
            required = one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
            if required and name not in given and name not in CONTEXT_KEYS:
                raise TypeError(f"{name_of(self.function)}() is missing its argument {name!r}.")

    def _named(self, task: AbstractOperator) -> Output:
        if self._name:
            task.custom_operator_name = self._name
        if self.function.__doc__ and not (task.doc_md or task.doc):
            task.doc_md = inspect.cleandoc(self.function.__doc__)
        return task.output


def _returns_mapping(function: Callable[..., Any]) -> bool:
    hint = getattr(function, "__annotations__", {}).get("return")
    if isinstance(hint, str):
        try:
            # Only this annotation: those of the parameters often name types imported under TYPE_CHECKING.
            hint = eval(hint, getattr(inspect.unwrap(function), "__globals__", {}))
        except (NameError, AttributeError, SyntaxError, TypeError):
            return False
    kind = typing.get_origin(hint) or hint
    return isinstance(kind, type) and issubclass(kind, Mapping)


class TaskDecorator(Generic[Options]):
    """Works bare or with arguments.

    It is made from a function that returns the operator class, so that the class is imported only when it is used.
    That function's signature tells editors and type checkers which arguments the decorator takes.
    """

    def __init__(self, find_class: Callable[Options, type[BaseOperator]], name: str | None) -> None:
        self._find_class: Callable[..., type[BaseOperator]] = find_class
        self._name = name

    @overload
    def __call__(self, function: Callable[P, R], /, *_: Options.args, **options: Options.kwargs) -> Task[P, R]: ...
    @overload
    def __call__(self, /, *_: Options.args, **options: Options.kwargs) -> Callable[[Callable[P, R]], Task[P, R]]: ...
    def __call__(self, /, *args: Any, **options: Any) -> Any:
        def decorate(function: Callable[P, R]) -> Task[P, R]:
            return Task(function, self._find_class(), self._name, dict(options))

        function = args[0] if args else options.pop("python_callable", None)
        return decorate if function is None else decorate(function)


def task_decorator_factory(
    python_callable: Callable[..., Any] | None = None, *, decorated_operator_class: type[BaseOperator], **kwargs: Any
) -> Any:
    """How providers make their decorators, such as `@task.docker`."""
    decorator: Any = TaskDecorator(lambda: decorated_operator_class, None)
    return decorator(python_callable, **kwargs)


def get_unique_task_id(task_id: str, dag: DAG | None = None, task_group: TaskGroup | None = None) -> str:
    _, group = scopes.place(dag, task_group)
    return group.unused_label(task_id) if group else task_id


class DecoratedOperator(BaseOperator):
    """Mixed into an operator that knows nothing of functions, to hold a decorated one and its arguments."""

    template_fields: Collection[str] = ("op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        kwargs_to_upstream: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        super().__init__(**(kwargs_to_upstream or {}), **kwargs)

    def get_python_source(self) -> str:
        return source_of(self.python_callable)
