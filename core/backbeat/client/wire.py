"""An operation's arguments, result and errors as JSON. Their shapes come from its annotations."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Any

import msgspec

from backbeat import errors
from backbeat.client.operations import Direct
from backbeat.client.run import Run
from backbeat.errors import BackbeatError, InvalidInputError
from backbeat.rules import access
from backbeat.store.runs import RunRow

if typing.TYPE_CHECKING:
    from backbeat.client.remote import WebServer

PATH = "/api/client"

STATUSES: dict[type[BackbeatError], int] = {
    errors.InvalidInputError: 400,
    access.LoginError: 401,
    access.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    access.ThrottledError: 429,
    errors.UnavailableError: 503,
    errors.SchemaError: 503,
}


def encode_arguments(arguments: dict[str, Any]) -> bytes:
    """A dict, such as a conf, must be JSON as it stands: msgspec would quietly turn a NaN or a date into something."""
    try:
        plain = {
            name: value if isinstance(value, dict) else msgspec.to_builtins(value, enc_hook=_plain)
            for name, value in arguments.items()
        }
        return json.dumps(plain, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"This cannot be sent as JSON: {error}.") from None


def decode_arguments(method: Callable[..., Any], body: bytes) -> dict[str, Any]:
    try:
        given = msgspec.structs.asdict(msgspec.json.decode(body, type=_arguments_of(method)))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"The arguments of {method.__name__} cannot be used: {error}.") from None
    return {name: value for name, value in given.items() if value is not msgspec.UNSET}


def encode_result(result: object, notices: list[str]) -> bytes:
    return msgspec.json.encode((result, notices), enc_hook=_plain)


def decode_result(method: Callable[..., Any], body: bytes, link: "Direct | WebServer") -> tuple[Any, list[str]]:
    def as_run(_type: type, fields: Any) -> Run:
        record, created = msgspec.convert(fields, tuple[RunRow, bool])
        return Run(link, record, created=created)

    result, notices = msgspec.json.decode(body, type=tuple[msgspec.Raw, list[str]])
    return msgspec.json.decode(result, type=_hints(method)["return"], dec_hook=as_run), notices


def _plain(value: object) -> object:
    if isinstance(value, Run):
        return value.record, value.created
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not data")


_hints = functools.cache(typing.get_type_hints)


@functools.cache
def _arguments_of(method: Callable[..., Any]) -> type[msgspec.Struct]:
    fields: list[Any] = []
    for name, parameter in list(inspect.signature(method).parameters.items())[1:]:
        hint = _hints(method)[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            options = _hints(typing.get_args(hint)[0])
            fields += [(option, _as_sent(kind), msgspec.UNSET) for option, kind in options.items()]
        else:
            default = msgspec.NODEFAULT if parameter.default is parameter.empty else msgspec.UNSET
            fields.append((name, _as_sent(hint), default))
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _as_sent(hint: Any) -> Any:
    parts = typing.get_args(hint)
    if typing.get_origin(hint) is Iterable:
        return Sequence[parts[0]]  # type: ignore[valid-type]
    if date in parts and str in parts:
        return str | None if type(None) in parts else str
    return hint
