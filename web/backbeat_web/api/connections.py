"""Connections. A password, and each secret in the extra, is shown as `***`; sending that back keeps it."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, Field

from backbeat.client import Client
from backbeat.engine.vault import MAX_NAME_LENGTH
from backbeat.errors import NotFoundError
from backbeat.rules.connections import decode_extra
from backbeat.rules.records import ConnectionRecord
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, matching, select
from backbeat_web.api.named import Bulk, BulkResult, Named, UpdateMask
from backbeat_web.api.shapes import Body, Name, Text, fields_of

router = APIRouter(prefix="/connections", tags=["Connections"])

LIST = Listed(
    "Connection",
    matching(connection_id="conn_id"),
    "conn_id conn_type description host port",
    id="conn_id",
    connection_id="conn_id",
)

_SAME = ("description", "host", "login", "port", "password", "extra")


def _json_object(extra: str) -> str:
    if extra != "***" and decode_extra(extra) is None:
        raise ValueError("it must be the text of a JSON object")
    return extra


class ConnectionBody(Body):
    connection_id: Annotated[Text, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
    conn_type: Text
    description: Text | None = None
    host: Text | None = None
    login: Text | None = None
    schema_: Text | None = Field(default=None, alias="schema")
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    password: Text | None = None
    extra: Annotated[Text, AfterValidator(_json_object)] | None = None
    team_name: None = None


class Connection(BaseModel):
    connection_id: str
    conn_type: str
    description: str | None
    host: str | None
    login: str | None
    schema_: str | None = Field(serialization_alias="schema")
    port: int | None
    password: str | None
    extra: str | None
    team_name: None = None


class Connections(BaseModel):
    connections: list[Connection]
    total_entries: int


class ConnectionTest(BaseModel):
    status: bool
    message: str


@router.get("")
def get_connections(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> Connections:
    page = select(client.vault.connections(), paging)
    return Connections(connections=[Connection(**_fields(each)) for each in page.items], total_entries=page.total)


@router.post("", status_code=201)
def post_connection(client: Caller, body: ConnectionBody) -> Connection:
    _connections(client).create([body])
    return get_connection(client, body.connection_id)


@router.patch("")
def bulk_connections(client: Caller, body: Bulk[ConnectionBody]) -> BulkResult:
    return _connections(client).bulk(body)


@router.post("/test")
def test_connection(client: Caller, body: ConnectionBody) -> ConnectionTest:
    """A worker tries it with its provider's hook. Nothing is stored."""
    result = client.vault.test_connection(_record(body))
    return ConnectionTest(status=result.ok, message=result.message)


@router.get("/{connection_id}")
def get_connection(client: Caller, connection_id: Name) -> Connection:
    if connection := client.vault.connection(connection_id):
        return Connection(**_fields(connection))
    raise NotFoundError(f"There is no Connection {connection_id!r}.")


@router.patch("/{connection_id}")
def patch_connection(
    client: Caller, connection_id: Name, body: ConnectionBody, update_mask: UpdateMask = None
) -> Connection:
    _connections(client).patch(connection_id, body.model_dump(exclude_unset=True), update_mask)
    return get_connection(client, connection_id)


@router.delete("/{connection_id}", status_code=204)
def delete_connection(client: Caller, connection_id: Name) -> None:
    _connections(client).delete(connection_id)


def _connections(client: Client) -> Named[ConnectionBody]:
    return Named(
        "Connection",
        "connection_id",
        stored=lambda: [ConnectionBody.model_construct(**_fields(each)) for each in client.vault.connections()],
        save=lambda bodies: client.vault.set_connections(map(_record, bodies)),
        remove=client.vault.delete_connection,
    )


def _fields(record: ConnectionRecord) -> dict[str, Any]:
    renamed = {"connection_id": record.conn_id, "conn_type": record.conn_type or "", "schema_": record.schema}
    return fields_of(record, *_SAME) | renamed


def _record(body: ConnectionBody) -> ConnectionRecord:
    return ConnectionRecord(body.connection_id, body.conn_type, schema=body.schema_, **fields_of(body, *_SAME))
