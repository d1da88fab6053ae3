"""Pools and how full they are."""

from fastapi import APIRouter, Response

from backbeat.errors import ConflictError, NotFoundError
from backbeat.rules.access import Role
from backbeat.rules.graph import DEFAULT_POOL
from backbeat.store.pools import UNLIMITED
from backbeat_web.pages.forms import OptionalNumber, Text, Tick
from backbeat_web.pages.rendering import Visit, go_to

router = APIRouter(prefix="/pools")


@router.get("")
def pools(visit: Visit) -> Response:
    return visit.live_page("admin/pools.html", pools=visit.client.pools())


@router.get("/edit")
def form(visit: Visit, name: str = "") -> Response:
    visit.client.actor.require(Role.OP)
    known = {pool.name: pool for pool in visit.client.pools()}
    if name and name not in known:
        raise NotFoundError.among("pool", name, known)
    return visit.page("admin/pool.html", pool=known.get(name), is_default=name == DEFAULT_POOL)


@router.post("/edit")
def save(
    visit: Visit,
    name: Text,
    slots: OptionalNumber = None,
    description: Text = "",
    include_deferred: Tick = False,
    is_new: Tick = False,
) -> Response:
    if is_new and any(pool.name == name for pool in visit.client.pools()):
        raise ConflictError(f"There is a pool {name!r} already.")
    size = UNLIMITED if slots is None else slots
    visit.client.set_pool(name, size, description or None, include_deferred=include_deferred)
    return go_to("/pools")


@router.post("/delete")
def delete(visit: Visit, name: Text) -> Response:
    visit.client.delete_pool(name)
    return go_to("/pools")
