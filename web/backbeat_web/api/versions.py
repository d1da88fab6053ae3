"""A DAG's versions, and the source of each."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.store.listed_dags import ListedVersion
from backbeat.store.paging import Condition, Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, equal, only, within
from backbeat_web.api.shapes import ANY, BUNDLE, Count, Name, fields_of

router = APIRouter(tags=["DAG versions"])

LIST = Listed("DagVersion", {"version_number": equal("version_number", Count)}, "id version_number")


class DagVersion(BaseModel):
    id: uuid.UUID
    version_number: int
    dag_id: str
    dag_display_name: str
    created_at: datetime
    bundle_name: str = BUNDLE
    bundle_version: None = None
    bundle_url: None = None


class DagVersions(BaseModel):
    dag_versions: list[DagVersion]
    total_entries: int


class DagSource(BaseModel):
    dag_id: str
    dag_display_name: str
    version_number: int
    content: str


def versions_by_id(client: Client, ids: Iterable[int | None]) -> dict[int | None, DagVersion]:
    wanted = Paging(where=(Condition("id", "in", list(filter(None, set(ids)))),), limit=None)
    return {version.id: _shown(version) for version in client.listing.versions(wanted).items}


@router.get("/dags/{dag_id}/dagVersions")
def get_dag_versions(client: Caller, dag_id: Name, paging: Annotated[Paging, LIST.from_query()]) -> DagVersions:
    if dag_id != ANY:
        client.dag(dag_id)
    page = client.listing.versions(within(paging, dag_id=dag_id))
    return DagVersions(dag_versions=list(map(_shown, page.items)), total_entries=page.total)


@router.get("/dags/{dag_id}/dagVersions/{version_number}")
def get_dag_version(client: Caller, dag_id: Name, version_number: Count) -> DagVersion:
    return _shown(_version(client, dag_id, version_number))


@router.get("/dagSources/{dag_id}", response_model=DagSource, responses={200: {"content": {"text/plain": {}}}})
def get_dag_source(
    client: Caller, dag_id: Name, version_number: Count | None = None, accept: Annotated[str, Header()] = ""
) -> DagSource | PlainTextResponse:
    version = _version(client, dag_id, version_number)
    content = client.summaries.source(version.id)
    if accept.startswith("text/plain"):
        return PlainTextResponse(content)
    return DagSource(**fields_of(version, "dag_id", "dag_display_name", "version_number"), content=content)


def _version(client: Client, dag_id: str, number: int | None) -> ListedVersion:
    present = client.dag(dag_id).version_id
    which = {"id": present} if number is None else {"version_number": number}
    return only(client.listing.versions, f"version {number} of DAG {dag_id!r}", dag_id=dag_id, **which)


def _shown(version: ListedVersion) -> DagVersion:
    same = fields_of(version, "version_number", "dag_id", "dag_display_name", "created_at")
    return DagVersion(**same, id=uuid.UUID(int=version.id))
