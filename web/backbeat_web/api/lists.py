"""Airflow's parameters for filtering, ordering and paging a list, turned into a `Paging`."""

import fnmatch
import glob
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Depends, Query
from msgspec.structs import replace
from pydantic import BaseModel, Field, create_model

from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.store.paging import Condition, Page, Paging, Test, having
from backbeat_web.api.shapes import ANY, Body, Count, Text, When

Item = TypeVar("Item")

DEFAULT_LIMIT = 50
MAX_LIMIT = 100
"""As in Airflow, a larger limit is lowered to this."""

_Cursor = Annotated[str | None, Field(pattern=r"^[0-9]{0,9}$", description="Empty for the first page.")]


class Filter(NamedTuple):
    field: str
    test: Test
    kind: Any
    read: Callable[[Any], Any] = lambda value: value


Filters = Mapping[str, Filter]
"""By the name of the parameter."""


def among(field: str, kind: Any = Text, test: Test = "in") -> Filter:
    return Filter(field, test, list[kind])


def equal(field: str, kind: Any = Text) -> Filter:
    return Filter(field, "in", kind, lambda value: [value])


def between(*fields: str, kind: Any = When) -> dict[str, Filter]:
    tests: tuple[Test, ...] = ("gt", "gte", "lt", "lte")
    return {f"{field}_{test}": Filter(field, test, kind) for field in fields for test in tests}


def matching(**fields: str) -> dict[str, Filter]:
    kinds: dict[str, Test] = {"pattern": "like", "prefix_pattern": "prefix"}
    return {
        f"{name}_{suffix}": Filter(field, test, Text, _alternatives)
        for name, field in fields.items()
        for suffix, test in kinds.items()
    }


def _alternatives(pattern: str) -> list[str]:
    return ["" if part.strip() == ANY else part.strip() for part in pattern.split("|") if part.strip()] or [""]


class Listed:
    """What one list can be filtered by, and ordered by. `renamed` maps Airflow's names of orders to fields."""

    base: type[Body] = Body
    """What its models of parameters extend."""

    def __init__(self, name: str, filters: Filters, orders: str, **renamed: str) -> None:
        self._name = name
        self._filters = filters
        self._orders = {order: order for order in orders.split()} | renamed

    def from_query(self, *, default_order: tuple[str, ...] = (), limit: int = DEFAULT_LIMIT) -> Any:
        """A route's dependency that gives the `Paging`."""
        model = self.parameters(limit=limit)

        async def dependency(given: Annotated[model, Query()]) -> Paging:  # type: ignore[valid-type]
            paging = self.paging(given)
            return replace(paging, order_by=paging.order_by or default_order)

        return Depends(dependency)

    def parameters(self, *, limit: int = DEFAULT_LIMIT, **more: Any) -> Any:
        order_by: Any = Field([], description=f"Among {', '.join(self._orders)}; a minus sign reverses.")
        paging = {"limit": (Count, limit), "offset": (Count, 0), "cursor": (_Cursor, None)}
        return self._model("Query", **paging, order_by=(list[str], order_by), **more)

    def batch_body(self) -> Any:
        return self._model("Batch", page_limit=(Count, MAX_LIMIT), page_offset=(Count, 0), order_by=(str | None, None))

    def paging(self, given: BaseModel) -> Paging:
        values = {name.removeprefix("page_"): value for name, value in given if value not in (None, [])}
        order_by = values.get("order_by", [])
        filters = ((each, values[name]) for name, each in self._filters.items() if name in values)
        return Paging(
            offset=int(values.get("cursor") or values["offset"]),
            limit=min(values["limit"], MAX_LIMIT),
            order_by=tuple(map(self._order, [order_by] if isinstance(order_by, str) else order_by)),
            where=tuple(Condition(each.field, each.test, each.read(value)) for each, value in filters),
        )

    def _model(self, suffix: str, **fields: Any) -> Any:
        filters: dict[str, Any] = {name: (each.kind | None, None) for name, each in self._filters.items()}
        return create_model(self._name + suffix, __base__=self.base, **(filters | fields))

    def _order(self, order: str) -> str:
        name = order.removeprefix("-")
        if name not in self._orders:
            raise InvalidInputError(f"order_by cannot be {order!r}. Choose among {', '.join(self._orders)}.")
        return order.removesuffix(name) + self._orders[name]


def within(paging: Paging, **ids: Any) -> Paging:
    """Narrowed to the ids of a path."""
    return replace(paging, where=paging.where + having(**{name: value for name, value in ids.items() if value != ANY}))


def only(find: Callable[[Paging], Page[Item]], what: str, **ids: Any) -> Item:
    if items := find(Paging(where=having(**ids), limit=2)).items:
        return items[0]
    raise NotFoundError(f"There is no {what}.")


class LongCollection(BaseModel):
    total_entries: int
    total_entries_limit: int | None = Field(description="Set if counting stopped, so that there may be more.")
    next_cursor: str | None
    previous_cursor: str | None


def extent(page: Page[Any], paging: Paging) -> dict[str, Any]:
    """The fields of a `LongCollection`."""
    end = paging.offset + len(page.items)
    return {
        "total_entries": page.total,
        "total_entries_limit": page.total if page.has_more else None,
        "next_cursor": str(end) if paging.offset < end < page.total else None,
        "previous_cursor": str(max(paging.offset - (paging.limit or 0), 0)) if paging.offset else None,
    }


def select(items: Iterable[Item], paging: Paging) -> Page[Item]:
    """A page of a short list that is not a table of its own, or is encrypted there."""
    found = [item for item in items if all(_holds(each, getattr(item, each.field)) for each in paging.where)]
    for order in reversed(paging.order_by):
        found.sort(key=_sort_key(order.removeprefix("-")), reverse=order.startswith("-"))
    return Page(found[paging.offset :][: paging.limit], len(found))


def _sort_key(field: str) -> Callable[[Any], Any]:
    return lambda item: (getattr(item, field) is None, getattr(item, field))


def _holds(condition: Condition, value: Any) -> bool:
    match condition.test:
        case "like":
            globs = (glob.escape(text.lower()).replace("%", "*").replace("_", "?") for text in condition.value)
            return any(fnmatch.fnmatchcase(value.lower(), f"*{each}*") for each in globs)
        case "prefix":
            return bool(value.startswith(tuple(condition.value)))
        case "any":
            return not set(value).isdisjoint(condition.value)
        case _:
            return value in condition.value
