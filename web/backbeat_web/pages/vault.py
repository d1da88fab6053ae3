"""Connections and Variables. The client hides their secrets, and keeps those that come back still hidden."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from backbeat.client.redaction import HIDDEN
from backbeat.errors import ConflictError, NotFoundError
from backbeat.rules.records import ConnectionRecord
from backbeat_web.pages import forms
from backbeat_web.pages.forms import OptionalNumber, Text, Tick
from backbeat_web.pages.rendering import PageNumber, Visit, go_to, render

PAGE_SIZE = 100

router = APIRouter()


async def _connection(
    conn_id: Text,
    conn_type: Text = "",
    description: Text = "",
    host: Text = "",
    login: Text = "",
    password: Text = "",
    database: Text = "",
    port: OptionalNumber = None,
    extra: Text = "",
) -> ConnectionRecord:
    return ConnectionRecord(
        conn_id.strip(),
        conn_type=conn_type.strip() or None,
        description=description or None,
        host=host.strip() or None,
        login=login or None,
        password=password or None,
        schema=database or None,
        port=port,
        extra=forms.as_typed(extra).strip() or None,
    )


Connection = Annotated[ConnectionRecord, Depends(_connection)]


@router.get("/connections")
def connections(visit: Visit, q: str = "", page: PageNumber = 1) -> Response:
    found = [each for each in visit.client.vault.connections() if q.lower() in each.conn_id.lower()]
    return _list(visit, "admin/connections.html", found, q, page)


@router.get("/connections/edit")
def connection_form(visit: Visit, conn_id: str = "") -> Response:
    connection = visit.client.vault.connection(conn_id)
    if conn_id and connection is None:
        raise NotFoundError(f"There is no connection {conn_id!r}.")
    return visit.page("admin/connection.html", connection=connection or ConnectionRecord(""))


@router.post("/connections/edit")
def save_connection(visit: Visit, connection: Connection, is_new: Tick = False) -> Response:
    if is_new and visit.client.vault.connection(connection.conn_id):
        raise ConflictError(f"There is a connection {connection.conn_id!r} already.")
    if connection.extra and connection.extra != HIDDEN:
        forms.json_object(connection.extra, "Extra")
    visit.client.set_connection(connection)
    return go_to("/connections")


@router.post("/connections/test")
def test_connection(visit: Visit, connection: Connection) -> Response:
    result = visit.client.vault.test_connection(connection)
    return render("message.html", title="Connection test", message=result.message, is_good=result.ok)


@router.post("/connections/delete")
def delete_connection(visit: Visit, conn_id: Text) -> Response:
    visit.client.vault.delete_connection(conn_id)
    return go_to("/connections")


@router.get("/variables")
def variables(visit: Visit, q: str = "", page: PageNumber = 1) -> Response:
    found = [each for each in visit.client.vault.variables() if q.lower() in each.key.lower()]
    return _list(visit, "admin/variables.html", found, q, page)


@router.get("/variables/edit")
def variable_form(visit: Visit, key: str = "") -> Response:
    variable = visit.client.vault.variable(key)
    if key and variable is None:
        raise NotFoundError(f"There is no Variable {key!r}.")
    return visit.page("admin/variable.html", variable=variable)


@router.post("/variables/edit")
def save_variable(visit: Visit, key: Text, value: Text = "", description: Text = "", is_new: Tick = False) -> Response:
    if is_new and visit.client.vault.variable(key):
        raise ConflictError(f"There is a Variable {key!r} already.")
    visit.client.set_variable(key, forms.as_typed(value), description)
    return go_to("/variables")


@router.post("/variables/delete")
def delete_variable(visit: Visit, key: Text) -> Response:
    visit.client.vault.delete_variable(key)
    return go_to("/variables")


def _list(visit: Visit, template: str, found: Sequence[object], q: str, page: int) -> Response:
    shown = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return visit.page(template, items=shown, q=q, page=page, has_more=len(found) > page * PAGE_SIZE)
