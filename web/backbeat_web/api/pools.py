"""Pools. -1 slots is unlimited."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from backbeat.client import Client
from backbeat.engine.pools import MAX_NAME_LENGTH, MAX_SLOTS, PoolSize
from backbeat.rules.states import TaskState
from backbeat.store.paging import Paging
from backbeat.store.pools import UNLIMITED, PoolRecord
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, matching, only, select
from backbeat_web.api.named import Bulk, BulkResult, Named, UpdateMask
from backbeat_web.api.shapes import Body, Name, Text, fields_of

router = APIRouter(prefix="/pools", tags=["Pools"])

LIST = Listed("Pool", matching(pool_name="name"), "name", id="name", pool="name")

_Slots = Annotated[int, Field(ge=UNLIMITED, le=MAX_SLOTS)]


class PoolBody(Body):
    name: Annotated[Text, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
    slots: _Slots
    description: Text | None = None
    include_deferred: bool = False
    team_name: None = None


class PoolPatch(Body):
    name: Text | None = Field(default=None, alias="pool")
    slots: _Slots | None = None
    description: Text | None = None
    include_deferred: bool | None = None
    team_name: None = None


class Pool(BaseModel):
    name: str
    slots: int
    description: str | None
    include_deferred: bool
    open_slots: int
    occupied_slots: int
    running_slots: int
    queued_slots: int
    scheduled_slots: int
    deferred_slots: int
    team_name: None = None


class Pools(BaseModel):
    pools: list[Pool]
    total_entries: int


@router.get("")
def get_pools(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> Pools:
    page = select(_shown(client), paging)
    return Pools(pools=page.items, total_entries=page.total)


@router.post("", status_code=201)
def post_pool(client: Caller, body: PoolBody) -> Pool:
    _pools(client).create([body])
    return get_pool(client, body.name)


@router.patch("")
def bulk_pools(client: Caller, body: Bulk[PoolBody]) -> BulkResult:
    return _pools(client).bulk(body)


@router.get("/{pool_name:path}")
def get_pool(client: Caller, pool_name: Name) -> Pool:
    return only(lambda paging: select(_shown(client), paging), f"pool {pool_name!r}", name=pool_name)


@router.patch("/{pool_name:path}")
def patch_pool(client: Caller, pool_name: Name, body: PoolPatch, update_mask: UpdateMask = None) -> Pool:
    _pools(client).patch(pool_name, body.model_dump(exclude_none=True), update_mask)
    return get_pool(client, pool_name)


@router.delete("/{pool_name:path}", status_code=204)
def delete_pool(client: Caller, pool_name: Name) -> None:
    client.delete_pool(pool_name)


def _pools(client: Client) -> Named[PoolBody]:
    return Named(
        "pool",
        "name",
        stored=lambda: [PoolBody.model_construct(**_size(pool)) for pool in client.pools()],
        save=lambda bodies: client.set_pools([PoolSize(**_size(body)) for body in bodies]),
        remove=client.delete_pool,
    )


def _size(pool: PoolRecord | PoolBody) -> dict[str, Any]:
    return fields_of(pool, *PoolSize.__struct_fields__)


def _shown(client: Client) -> list[Pool]:
    used = Counter({(use.pool, use.state): use.slots for use in client.listing.pool_use()})
    return [
        Pool(
            **_size(pool),
            open_slots=UNLIMITED if pool.slots == UNLIMITED else int(pool.open_slots),
            occupied_slots=pool.occupied_slots,
            running_slots=used[pool.name, TaskState.RUNNING] + used[pool.name, TaskState.RESTARTING],
            queued_slots=used[pool.name, TaskState.QUEUED],
            scheduled_slots=used[pool.name, TaskState.SCHEDULED],
            deferred_slots=used[pool.name, TaskState.DEFERRED],
        )
        for pool in client.pools()
    ]
