"""Mapped tasks: one node of the graph that becomes an operator for each of its inputs when it runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backbeat.authoring.arguments import COMMON_NAMES, keywords_of, refuse_unknown
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.expansion import Expansion, Listed, Mappable, Product, refuse_repeats
from backbeat.authoring.node import AbstractOperator

if TYPE_CHECKING:
    from backbeat.authoring.context import Context
    from backbeat.authoring.operator import BaseOperator
    from backbeat.authoring.xcom_arg import XComArg

# What an instance's operator takes over from the mapped task, instead of joining the DAG as a task of its own.
_SHARED = (
    "task_id",
    "task_group",
    "upstream_task_ids",
    "downstream_task_ids",
    "custom_operator_name",
    "subdag_prefix",
    "_dag",
    "_own_expansion",
)


class OperatorPartial:
    """An operator class and its fixed arguments. It is no task until it is expanded."""

    def __init__(self, operator_class: type[BaseOperator], kwargs: dict[str, Any]) -> None:
        self.operator_class = operator_class
        self.kwargs = kwargs
        self._refuse_unknown(kwargs)

    def expand(self, **inputs: Mappable) -> MappedOperator:
        """An instance for every combination of the inputs' items."""
        self._refuse_unknown(inputs)
        refuse_repeats(self.kwargs, inputs)
        return MappedOperator(self.operator_class, self.kwargs, Product(inputs))

    def expand_kwargs(
        self, kwargs: XComArg | Sequence[XComArg | Mapping[str, Any]], *, strict: bool = True
    ) -> MappedOperator:
        """An instance for each dict of arguments. Unless `strict`, these may override the fixed ones."""
        return MappedOperator(self.operator_class, self.kwargs, Listed(kwargs), strict=strict)

    def _refuse_unknown(self, arguments: Mapping[str, Any]) -> None:
        inits = [vars(base)["__init__"] for base in self.operator_class.__mro__[:-1] if "__init__" in vars(base)]
        known = COMMON_NAMES.union({"task_id"}, *(keywords_of(init)[0] for init in inits))
        refuse_unknown(arguments, known, self.operator_class.__name__)


class MappedOperator(AbstractOperator):
    _own_expansion: Expansion

    def __init__(
        self,
        operator_class: type[BaseOperator],
        partial_kwargs: dict[str, Any],
        expansion: Expansion,
        *,
        strict: bool = False,
    ) -> None:
        super().__init__()
        self._operator_class = operator_class
        self.partial_kwargs = partial_kwargs
        self.template_fields = operator_class.template_fields
        self._own_expansion = expansion
        self._strict = strict
        common = {name: value for name, value in partial_kwargs.items() if name in COMMON_NAMES}
        self._take_common_arguments(partial_kwargs["task_id"], common)
        self._join_dag(common.get("dag"), common.get("task_group"))
        if self.mapped_group is not None:
            raise AirflowException(f"Task {self.task_id!r} is in a mapped group, so it cannot be mapped itself.")
        self.set_upstream(expansion.sources)
        self.set_xcomargs_dependencies()

    def __repr__(self) -> str:
        return f"<Mapped({self.task_type}): {self.task_id}>"

    @property
    def operator_class(self) -> type[BaseOperator]:
        return self._operator_class

    def templated_values(self) -> list[Any]:
        return [value for name, value in self.partial_kwargs.items() if name in self.template_fields]

    def unmap(self, context: Context) -> BaseOperator:
        """The operator for the running instance."""
        mapped, pulled = self._own_expansion.arguments(context)
        # Read from the task, as the file may have set some of them after `expand`.
        common = {name: value for name, value in vars(self).items() if name in COMMON_NAMES}
        fixed = self.partial_kwargs | common | {"dag": self.dag, "task_group": self.task_group}
        operator = self._operator_class.__new__(self._operator_class)
        operator.instance_of = self
        operator.pulled_arguments = [mapped[name] for name in pulled]
        type(operator).__init__(operator, **self._combine(fixed, mapped))
        return operator

    def _combine(self, fixed: dict[str, Any], mapped: dict[str, Any]) -> dict[str, Any]:
        if self._strict:
            refuse_repeats(self.partial_kwargs, mapped)
        return fixed | mapped

    def share_place_with(self, operator: BaseOperator) -> None:
        for name in _SHARED:
            setattr(operator, name, getattr(self, name))


class MappedCall(MappedOperator):
    """A mapped `@task`: the inputs are its function's arguments, not its operator's."""

    def _combine(self, fixed: dict[str, Any], mapped: dict[str, Any]) -> dict[str, Any]:
        if self._strict:
            refuse_repeats(fixed["op_kwargs"], mapped)
        return fixed | {"op_kwargs": fixed["op_kwargs"] | mapped}


def function_of(task: AbstractOperator) -> Any:
    """The `python_callable` of a task, mapped or not, if it has one."""
    return (task.partial_kwargs if isinstance(task, MappedOperator) else vars(task)).get("python_callable")
