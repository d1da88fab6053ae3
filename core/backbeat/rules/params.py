"""A run's params: the DAG's defaults, overridden by the run's conf and checked against their JSON schemas."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from backbeat.errors import InvalidInputError
from backbeat.rules.dag import ParamSpec

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def resolve_params(specs: Mapping[str, ParamSpec], conf: Mapping[str, Any]) -> dict[str, Any]:
    """Keys of `conf` that no param declares become params too."""
    values = {name: spec.default for name, spec in specs.items()} | dict(conf)
    for name, spec in specs.items():
        if values[name] is msgspec.UNSET:
            raise InvalidInputError(f"Param {name!r} has no default, so the run's conf must give it.")
        if problem := schema_problem(values[name], spec.schema):
            raise InvalidInputError(f"Param {name!r} cannot be used: {problem}.")
    return values


def schema_problem(value: Any, schema: Mapping[str, Any]) -> str | None:
    """Why the schema refuses the value, if it does."""
    if not schema:
        return None
    from jsonschema.exceptions import SchemaError, best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(msgspec.json.encode(schema, enc_hook=str)).iter_errors(value))
    except SchemaError as wrong:
        return f"its schema is wrong, as {wrong.message}"
    except Unresolvable as missing:
        return f"its schema refers to {missing.ref}, which is not a part of it"
    return None if error is None else str(error.message)


@lru_cache(maxsize=1024)
def _validator(schema_json: bytes) -> "Validator":
    """Cached, as checking a schema takes a hundred times longer than checking a value."""
    import jsonschema
    import referencing

    schema = msgspec.json.decode(schema_json)
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    formats = jsonschema.FormatChecker()
    # jsonschema checks this format only if an optional package is installed.
    formats.checks("date-time", ValueError)(
        lambda text: not isinstance(text, str) or bool(datetime.fromisoformat(text))
    )
    # Without a registry of its own it would download whatever address a `$ref` names.
    return kind(schema, format_checker=formats, registry=referencing.Registry())
