"""Variables: named texts that DAGs share."""

import json
from typing import Any

from backbeat.authoring.logs import get_logger
from backbeat.authoring.masking import mask_secret
from backbeat.authoring.runtime import current_runtime, has_runtime
from backbeat.authoring.secrets import backends, variable_in_environment

_REQUIRED: Any = object()


class AirflowRuntimeError(Exception):
    """What Airflow 3 raises for a missing Variable."""


class VariableNotFound(AirflowRuntimeError, KeyError):
    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return (
            f"Variable {self.key} does not exist. "
            f"Set it with `backbeat variables set {self.key} VALUE`, or as {variable_in_environment(self.key)}."
        )


class Variable:
    @classmethod
    def get(
        cls, key: str, default_var: Any = _REQUIRED, deserialize_json: bool = False, *, default: Any = _REQUIRED
    ) -> Any:
        """`default_var` is Airflow 2's name for `default`."""
        text = cls.get_variable_from_secrets(key)
        if text is None:
            fallback = default_var if default is _REQUIRED else default
            if fallback is _REQUIRED:
                raise VariableNotFound(key)
            return fallback
        mask_secret(text, key)
        if not deserialize_json:
            return text
        try:
            value = json.loads(text)
        except json.JSONDecodeError as error:
            error.add_note(f"The Variable {key} does not hold JSON.")
            raise
        mask_secret(value, key)
        return value

    @staticmethod
    def get_variable_from_secrets(key: str) -> str | None:
        text = _from_backends(key)
        return current_runtime().get_variable(key) if text is None and has_runtime() else text

    @staticmethod
    def set(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        if _from_backends(key) is not None:
            get_logger(__name__).warning(
                "The Variable %s is also in the environment or the secrets backend, which is read first.", key
            )
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        mask_secret([text, value], key)
        current_runtime().set_variable(key, text, description)

    @classmethod
    def update(cls, key: str, value: Any, serialize_json: bool = False) -> None:
        """Like `set`, for a Variable that must exist."""
        cls.get(key)
        cls.set(key, value, serialize_json=serialize_json)

    @classmethod
    def setdefault(cls, key: str, default: Any, description: str | None = None, deserialize_json: bool = False) -> Any:
        if (value := cls.get(key, None, deserialize_json)) is not None:
            return value
        if default is None:
            raise ValueError(f"The Variable {key} does not exist, and None cannot be its default.")
        cls.set(key, default, description, serialize_json=deserialize_json)
        return default

    @staticmethod
    def delete(key: str) -> int:
        """How many were deleted: 1 or 0."""
        return int(current_runtime().delete_variable(key))


def _from_backends(key: str) -> str | None:
    return next((text for backend in backends() if (text := backend.get_variable(key=key)) is not None), None)


class VariableAccessor:
    """`var.value` or `var.json` in a template."""

    def __init__(self, *, deserialize_json: bool) -> None:
        self._deserialize_json = deserialize_json

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):  # Python and Jinja probe objects for their own protocols.
            raise AttributeError(key)
        return self.get(key)

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        return Variable.get(key, default, self._deserialize_json)


class VariableAccessors(dict[str, VariableAccessor]):
    """`var` in the context."""

    def __init__(self) -> None:
        super().__init__(value=VariableAccessor(deserialize_json=False), json=VariableAccessor(deserialize_json=True))
