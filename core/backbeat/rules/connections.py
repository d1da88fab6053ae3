"""A connection written as a URI or as JSON, in Airflow's forms. No message repeats the text, which holds a password."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec

from backbeat.errors import InvalidInputError
from backbeat.rules.records import ConnectionRecord

# An extra that is not a flat object of texts travels whole under this query key.
_WHOLE_EXTRA = "__extra__"

# A second scheme belongs to the host, as in spark://k8s://cluster:443.
_SCHEMES = re.compile(r"(?:(?P<type>[\w+.-]+):)?//(?P<protocol>[\w+.-]+://)?(?P<rest>.*)", re.DOTALL)


def from_uri(conn_id: str, uri: str) -> ConnectionRecord:
    refusal = InvalidInputError(
        f"The connection {conn_id!r} is not a URI of the form type://login:password@host:port/schema?key=value. "
        "Characters such as / # ? in a password must be percent-encoded."
    )
    if not (match := _SCHEMES.fullmatch(uri)):
        raise refusal
    try:
        parts = urlsplit("//" + match["rest"])
        port = parts.port
    except ValueError:
        raise refusal from None
    host = unquote(parts.hostname or "")
    if "/" in host:  # A socket's path, whose case matters.
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return ConnectionRecord(
        conn_id,
        conn_type=_conn_type((match["type"] or "").lower()),
        host=host and (match["protocol"] or "") + host,
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        schema=unquote(parts.path[1:]),
        port=port,
        extra=query.get(_WHOLE_EXTRA, json.dumps(query)) if query else None,
    )


def to_uri(record: ConnectionRecord) -> str:
    scheme = f"{record.conn_type.lower().replace('_', '-')}:" if record.conn_type else ""
    protocol, separator, host = (record.host or "").rpartition("://")
    user = quote(record.login or "", safe="")
    if record.password is not None:
        user += ":" + quote(record.password, safe="")
    address = quote(host, safe="") + (f":{record.port}" if record.port else "")
    at = "@" if user or address.startswith(":") else ""
    path = "/" + quote(record.schema or "", safe="") if record.schema or record.extra else ""
    return f"{scheme}//{protocol}{separator}{user}{at}{address}{path}{_query(record.extra)}"


def from_json(conn_id: str, text: str) -> ConnectionRecord:
    try:
        given = msgspec.json.decode(text, type=dict[str, Any])
        if unknown := sorted(given.keys() - set(ConnectionRecord.__struct_fields__)):
            raise msgspec.ValidationError(f"it has no field {unknown[0]!r}")
        extra = given.get("extra") or None
        given |= {
            "conn_id": conn_id,
            "port": given.get("port") or None,
            "extra": extra if isinstance(extra, str | None) else json.dumps(extra),
        }
        record = msgspec.convert(given, ConnectionRecord, strict=False)
    except msgspec.DecodeError as error:
        raise InvalidInputError(f"The JSON of the connection {conn_id!r} cannot be used: {error}.") from None
    return msgspec.structs.replace(record, conn_type=record.conn_type and _conn_type(record.conn_type))


def decode_extra(extra: str | None) -> dict[str, Any] | None:
    """None if it is something other than a JSON object."""
    try:
        value = json.loads(extra or "{}")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _query(extra: str | None) -> str:
    if not extra:
        return ""
    fields = decode_extra(extra)
    flat = fields and all(isinstance(value, str) for value in fields.values())
    return "?" + urlencode(fields if fields and flat else {_WHOLE_EXTRA: extra})


def _conn_type(scheme: str) -> str:
    return "postgres" if scheme == "postgresql" else scheme.replace("-", "_")
