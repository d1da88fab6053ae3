"""Params: values that a DAG declares and a run's conf may override."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from backbeat.authoring.exceptions import ParamValidationError
from backbeat.authoring.references import Reference
from backbeat.authoring.unset import NOTSET
from backbeat.rules.params import schema_problem

if TYPE_CHECKING:
    from backbeat.authoring.context import Context


class Param:
    """A default, and JSON Schema keywords that every value must satisfy: `Param(10, type="integer", minimum=1)`."""

    def __init__(self, default: Any = NOTSET, description: str | None = None, **keywords: Any) -> None:
        self.value = default
        self.description = description
        self.schema: dict[str, Any] = keywords.get("schema", keywords)

    @property
    def has_value(self) -> bool:
        return self.value is not NOTSET and self.value is not None

    def resolve(self, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        """The value, or else the default, once the schema has accepted it."""
        chosen = self.value if value is NOTSET else value
        problem = (
            "it has no default and was given no value" if chosen is NOTSET else schema_problem(chosen, self.schema)
        )
        if problem and not suppress_exception:
            raise ParamValidationError(problem)
        return None if problem else chosen


class ParamsDict(MutableMapping[str, Any]):
    """Reads as plain values; `get_param` gives the `Param` behind one."""

    def __init__(self, *sources: Mapping[str, Any] | None) -> None:
        self._params: dict[str, Param] = {}
        for source in sources:
            if source:
                self.update(source._params if isinstance(source, ParamsDict) else source)

    def __getitem__(self, name: str) -> Any:
        value = self._params[name].value
        return None if value is NOTSET else value

    def __setitem__(self, name: str, value: Any) -> None:
        """A plain value replaces the default of a declared param, and keeps its schema."""
        if not isinstance(value, Param):
            declared = self._params.get(name, Param())
            value = Param(value, declared.description, schema=declared.schema)
        self._params[name] = value

    def __delitem__(self, name: str) -> None:
        del self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __repr__(self) -> str:
        return repr(self.dump())

    def get_param(self, name: str) -> Param:
        return self._params[name]

    def dump(self) -> dict[str, Any]:
        return dict(self)

    def validate(self) -> dict[str, Any]:
        return {name: self.checked(name) for name in self}

    def checked(self, name: str, value: Any = NOTSET) -> Any:
        try:
            return self._params[name].resolve(value)
        except ParamValidationError as error:
            raise ParamValidationError(f"Param {name!r} cannot be used: {error}.") from None


class DagParam(Reference):
    """An argument of a `@dag` function, or `dag.param(name)`: the run's value of that param."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return f"{{{{ params[{self._name!r}] }}}}"

    def resolve(self, context: Context) -> Any:
        return context["params"][self._name]
