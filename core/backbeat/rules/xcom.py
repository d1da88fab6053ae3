"""XCom values as compact JSON.

A value that JSON lacks is written `{"__kind__": KIND, "value": ...}`. The kinds are a fixed list, so reading a value
never imports a class that the value names.
"""

import binascii
import dataclasses
import importlib
import io
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from backbeat.errors import InvalidInputError
from backbeat.rules.work import XComWrite

MAX_XCOM_BYTES = 49_152

_KIND = "__kind__"
_PLAIN = frozenset({str, int, bool, type(None)})


def encode(value: object, *, nested_tuples: bool = True) -> str:
    """Without `nested_tuples`, as in Airflow 2, a tuple inside a list or dict becomes a list."""
    try:
        return msgspec.json.encode(_to_json(value, nested_tuples or isinstance(value, tuple))).decode()
    except RecursionError:
        raise InvalidInputError("it contains itself, or is nested too deeply") from None
    except UnicodeEncodeError as error:
        raise InvalidInputError(f"it holds text that is not valid Unicode ({error.reason})") from None


def decode(text: str) -> Any:
    value = msgspec.json.decode(text)
    return _from_json(value) if f'"{_KIND}"' in text else value


def prepare_write(key: str, value: object, *, nested_tuples: bool = True) -> XComWrite:
    """The row for a value, or an error that names the key and says why there can be none."""
    try:
        text = encode(value, nested_tuples=nested_tuples)
    except InvalidInputError as error:
        raise InvalidInputError(f"XCom {key!r} cannot be stored: {error}.") from None
    check_size(key, text)
    return XComWrite(key, text, mappable_length(value))


def check_size(key: str, text: str) -> None:
    size = len(text) if text.isascii() else len(text.encode())
    if size > MAX_XCOM_BYTES:
        raise InvalidInputError(
            f"XCom {key!r} is {size:,} bytes of JSON, over the limit of {MAX_XCOM_BYTES:,} bytes (48 KB). "
            "Store the data elsewhere and pass on its path."
        )


def mappable_length(value: object) -> int | None:
    """How many instances a task mapped over the value would have; None if it cannot be mapped over."""
    if type(value) in _PLAIN or isinstance(value, (str, bytes)) or not isinstance(value, (Sequence, Mapping)):
        return None
    return len(value)


def _tagged(kind: str, value: object) -> dict[str, object]:
    return {_KIND: kind, "value": value}


def _to_json(value: Any, tuples: bool) -> object:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return _to_json(value.value, tuples)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else _tagged("float", str(value))
    if isinstance(value, (dict, Mapping)):
        fields = {_key(key): _to_json(item, tuples) for key, item in value.items()}
        return _tagged("dict", list(fields.items())) if _KIND in fields else fields
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        items = [item if type(item) in _PLAIN else _to_json(item, tuples) for item in value]
        return _tagged("tuple", items) if tuples and isinstance(value, tuple) else items
    if isinstance(value, set | frozenset):
        return _tagged("set" if isinstance(value, set) else "frozenset", [_to_json(item, True) for item in value])
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
        return _tagged("dataframe", binascii.b2a_base64(value.to_parquet(), newline=False).decode())
    return _tagged_scalar(value) or _to_json(_plain_form(value), tuples)


def _key(key: object) -> str:
    plain = key if type(key) is str else _to_json(key, True)
    if isinstance(plain, str):
        return plain
    if isinstance(plain, dict | list):
        raise InvalidInputError(f"a dict key must be text, a number, a bool or None, not {type(key).__name__}")
    return msgspec.json.encode(plain).decode()


def _tagged_scalar(value: object) -> dict[str, object] | None:
    match value:
        case datetime():
            kind = "pendulum" if type(value).__module__.startswith("pendulum") else "datetime"
            return _tagged(kind, [value.isoformat(), getattr(value.tzinfo, "key", None)])
        case date():
            return _tagged("date", value.isoformat())
        case time():
            return _tagged("time", value.isoformat())
        case timedelta():
            return _tagged("timedelta", value.total_seconds())
        case Decimal():
            return _tagged("decimal", str(value))
        case UUID():
            return _tagged("uuid", str(value))
    return None


def _plain_form(value: Any) -> object:
    """Records become dicts, and NumPy's numbers Python's. Their libraries are recognised without importing them."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if "numpy" in sys.modules and isinstance(value, (sys.modules["numpy"].number, sys.modules["numpy"].bool_)):
        return value.item()
    raise InvalidInputError(f"a value of type {kind.__name__} has no JSON form")


def _datetime(value: list[Any]) -> datetime:
    text, zone = value
    moment = datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _pendulum(value: list[Any]) -> datetime:
    import pendulum

    return pendulum.instance(_datetime(value), tz=None)


def _dataframe(parquet: str) -> object:
    return importlib.import_module("pandas").read_parquet(io.BytesIO(binascii.a2b_base64(parquet)))


_READERS: dict[str, Callable[[Any], object]] = {
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "float": float,
    "datetime": _datetime,
    "pendulum": _pendulum,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=seconds),
    "decimal": Decimal,
    "uuid": UUID,
    "dataframe": _dataframe,
}


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _KIND in value:
        return _READERS[value[_KIND]](_from_json(value["value"]))
    return {key: _from_json(item) for key, item in value.items()}
