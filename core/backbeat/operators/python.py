"""Operators that call a Python function."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Unpack

from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.calling import call, determine_kwargs
from backbeat.authoring.context import Context
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.logs import say
from backbeat.authoring.operator import BaseOperator
from backbeat.operators.branch import BranchMixIn, SkipMixin
from backbeat.rules.xcom import MAX_XCOM_BYTES


class PythonArguments(OperatorArguments, total=False):
    op_args: Collection[Any] | None
    op_kwargs: Mapping[str, Any] | None
    templates_dict: dict[str, Any] | None
    templates_exts: Sequence[str] | None
    show_return_value_in_logs: bool


class PythonOperator(BaseOperator):
    """The function gets `op_args`, and whichever of `op_kwargs` and the context's keys its signature asks for."""

    template_fields: Collection[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        if not callable(python_callable):
            raise AirflowException(f"`python_callable` must be a function, not {python_callable!r}.")
        super().__init__(**kwargs)
        self.python_callable = python_callable
        self.op_args = () if op_args is None else op_args
        self.op_kwargs = {} if op_kwargs is None else op_kwargs
        self.templates_dict = templates_dict
        self.show_return_value_in_logs = show_return_value_in_logs
        if templates_exts:
            self.template_ext = templates_exts

    def execute(self, context: Context) -> Any:
        context["templates_dict"] = self.templates_dict
        if self.op_kwargs:
            context.update(self.op_kwargs)
        self.op_kwargs = self.determine_kwargs(context)
        result = self.execute_callable()
        if result is not None and self.show_return_value_in_logs:
            say(f"Returned value was: {str(result)[:MAX_XCOM_BYTES]}")
        return result

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        return determine_kwargs(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        return call(self.python_callable, self.running_context, *self.op_args, **self.op_kwargs)


class BranchPythonOperator(PythonOperator, BranchMixIn):
    """The function returns the id, or ids, of the children to follow. The others are skipped."""

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """If the function returns something false, all that follows is skipped, but for teardowns.

    With `ignore_downstream_trigger_rules=False` only the children are, and trigger rules decide the rest.
    """

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        ignore_downstream_trigger_rules: bool = True,
        **kwargs: Unpack[PythonArguments],
    ) -> None:
        super().__init__(python_callable=python_callable, **kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        if not condition:
            below = self.get_flat_relatives() if self.ignore_downstream_trigger_rules else self.downstream_list
            context["task_instance"].skip(task.task_id for task in below if not task.is_teardown)
        return condition
