"""Variables. One whose key sounds like a secret's is shown as `***`, and so are such fields of a JSON value."""

import json
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from backbeat.client import Client
from backbeat.engine.vault import MAX_NAME_LENGTH, VariableRecord
from backbeat.errors import NotFoundError
from backbeat.store.paging import Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, matching, select
from backbeat_web.api.named import Bulk, BulkResult, Named, UpdateMask
from backbeat_web.api.shapes import Body, Name, Shallow, Text, fields_of

router = APIRouter(prefix="/variables", tags=["Variables"])

LIST = Listed("Variable", matching(variable_key="key"), "key description", id="key")


class VariableBody(Body):
    key: Annotated[Text, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
    value: Annotated[Any, Shallow] = Field(description="Anything but text is stored as its JSON.")
    description: Text | None = None
    team_name: None = None


class Variable(BaseModel):
    key: str
    value: str
    description: str | None
    is_encrypted: bool = True
    team_name: None = None


class Variables(BaseModel):
    variables: list[Variable]
    total_entries: int


@router.get("")
def get_variables(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> Variables:
    page = select(client.vault.variables(), paging)
    return Variables(variables=[Variable(**_fields(each)) for each in page.items], total_entries=page.total)


@router.post("", status_code=201)
def post_variable(client: Caller, body: VariableBody) -> Variable:
    _variables(client).create([body])
    return get_variable(client, body.key)


@router.patch("")
def bulk_variables(client: Caller, body: Bulk[VariableBody]) -> BulkResult:
    return _variables(client).bulk(body)


@router.get("/{variable_key:path}")
def get_variable(client: Caller, variable_key: Name) -> Variable:
    if variable := client.vault.variable(variable_key):
        return Variable(**_fields(variable))
    raise NotFoundError(f"There is no Variable {variable_key!r}.")


@router.patch("/{variable_key:path}")
def patch_variable(client: Caller, variable_key: Name, body: VariableBody, update_mask: UpdateMask = None) -> Variable:
    _variables(client).patch(variable_key, body.model_dump(exclude_unset=True), update_mask)
    return get_variable(client, variable_key)


@router.delete("/{variable_key:path}", status_code=204)
def delete_variable(client: Caller, variable_key: Name) -> None:
    _variables(client).delete(variable_key)


def _variables(client: Client) -> Named[VariableBody]:
    return Named(
        "Variable",
        "key",
        stored=lambda: [VariableBody.model_construct(**_fields(each)) for each in client.vault.variables()],
        save=lambda bodies: client.vault.set_variables(map(_record, bodies)),
        remove=client.vault.delete_variable,
    )


def _fields(variable: VariableRecord) -> dict[str, Any]:
    return fields_of(variable, "key", "value", "description")


def _record(body: VariableBody) -> VariableRecord:
    return VariableRecord(
        body.key, body.value if isinstance(body.value, str) else json.dumps(body.value), body.description
    )
