"""A sensor that waits until a function returns something true."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Unpack

from backbeat.authoring.calling import call_with_context
from backbeat.authoring.context import Context
from backbeat.authoring.sensor import BaseSensorOperator, PokeReturnValue, SensorArguments


class PythonSensor(BaseSensorOperator):
    template_fields: Collection[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        provide_context: bool = True,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        """`provide_context` is Airflow 1.10's. The function gets the context keys that it names in any case."""
        super().__init__(**kwargs)
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict

    def poke(self, context: Context) -> PokeReturnValue:
        context["templates_dict"] = self.templates_dict
        result = call_with_context(self.python_callable, context, self.op_args, self.op_kwargs)
        return result if isinstance(result, PokeReturnValue) else PokeReturnValue(bool(result))
