"""A DAG's params as the fields of a form, and the form's answers as a run's conf."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from backbeat.rules.dag import ParamSpec
from backbeat_web.pages import forms
from backbeat_web.pages.formats import as_json

Control = Literal["choice", "tick", "number", "line", "date", "lines", "json"]

_TYPE_NAMES = {bool: "boolean", int: "number", float: "number", str: "string"}
_CONTROLS: dict[str, Control] = {"boolean": "tick", "integer": "number", "number": "number", "string": "line"}


@dataclass(frozen=True)
class Field:
    name: str
    spec: ParamSpec
    value: Any
    """What it starts out with; UNSET for nothing."""

    @property
    def key(self) -> str:
        """Its name in the form, apart from the form's own fields."""
        return f"param:{self.name}"

    @property
    def is_nullable(self) -> bool:
        return "null" in self._types or (not self._types and self.spec.default is None)

    @property
    def is_required(self) -> bool:
        return self.spec.default is msgspec.UNSET and not self.is_nullable

    @property
    def choices(self) -> list[Any]:
        if "enum" in self.spec.schema:
            return list(self.spec.schema["enum"])
        return [None, True, False] if self._type == "boolean" and self.is_nullable else []

    @property
    def control(self) -> Control:
        if self.choices:
            return "choice"
        if self._type == "string" and self.spec.schema.get("format") == "date":
            return "date"
        if self._type == "string" and (self.spec.schema.get("format") == "multiline" or "\n" in self.text):
            return "lines"
        return _CONTROLS.get(self._type, "json")

    @property
    def text(self) -> str:
        if self.value is None or self.value is msgspec.UNSET:
            return ""
        return str(self.value) if self._type == "string" else as_json(self.value)

    def label_of(self, choice: Any) -> str:
        shown = choice if isinstance(choice, str) else as_json(choice)
        return str(self.spec.schema.get("values_display", {}).get(shown, shown))

    def read(self, answer: str) -> Any:
        """UNSET leaves the default in force."""
        if self.control == "tick":
            return bool(answer)
        if not answer and self.is_nullable:
            return None
        if self.control in ("line", "date", "lines"):
            return forms.as_typed(answer)
        return forms.json_value(answer, f"Param {self.name!r}") if answer.strip() else msgspec.UNSET

    @property
    def _types(self) -> list[str]:
        given = self.spec.schema.get("type", [])
        return [given] if isinstance(given, str) else list(given)

    @property
    def _type(self) -> str:
        """The one type that it takes, by its schema or else by its value. Empty if there is no telling."""
        if not self._types:
            has_no_value = self.value is None or self.value is msgspec.UNSET
            return "string" if has_no_value else _TYPE_NAMES.get(type(self.value), "")
        others = set(self._types) - {"null"}
        return others.pop() if len(others) == 1 else ""


def fields(specs: Mapping[str, ParamSpec], conf: Mapping[str, Any]) -> list[Field]:
    return [Field(name, spec, conf.get(name, spec.default)) for name, spec in specs.items()]


def conf_from(shown: list[Field], answers: Mapping[str, str]) -> dict[str, Any]:
    """A field that was not sent keeps its default. An empty tick box is never sent, so the form sends "" before it."""
    values = {field.name: field.read(answers[field.key]) for field in shown if field.key in answers}
    return {name: value for name, value in values.items() if value is not msgspec.UNSET}
