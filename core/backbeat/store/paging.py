"""One page of a long list: filtered, ordered and counted."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Literal, TypeVar

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import array

from backbeat.errors import InvalidInputError
from backbeat.store.database import Session

Item = TypeVar("Item")

MOST_COUNTED = 50_000
"""How many rows past a page's offset are counted. Counting a million takes longer than a list may."""

Test = Literal["in", "not_in", "gt", "gte", "lt", "lte", "like", "prefix", "any", "all"]
Fields = Mapping[str, Any]


class Page(Struct, Generic[Item], frozen=True):
    items: list[Item]
    total: int
    has_more: bool = False
    """Counting stopped at `total`."""


class Condition(Struct, frozen=True):
    """`like` (with % and _, anywhere in the text, in any case) and `prefix` take several texts, of which one must fit.

    `any` and `all` are for a field that is a list.
    """

    field: str
    test: Test
    value: Any


class Paging(Struct, frozen=True, kw_only=True):
    offset: int = 0
    limit: int | None = 100
    order_by: tuple[str, ...] = ()
    """Names of fields. A minus sign before one reverses its order."""
    where: tuple[Condition, ...] = ()


def having(**values: Any) -> tuple[Condition, ...]:
    """Each field equals its value. None means any."""
    return tuple(Condition(field, "in", [value]) for field, value in values.items() if value is not None)


_TESTS: dict[Test, Callable[[Any, Any], Any]] = {
    "in": lambda field, values: field.in_(values),
    "not_in": lambda field, values: field.not_in(values),
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "like": lambda field, texts: sa.or_(sa.false(), *(field.ilike(f"%{text}%", escape="") for text in texts)),
    "prefix": lambda field, texts: sa.or_(sa.false(), *(field.startswith(text, autoescape=True) for text in texts)),
    "any": lambda field, values: field.op("&&")(array(values, type_=sa.Text)),
    "all": lambda field, values: field.op("@>")(array(values, type_=sa.Text)),
}


def page(
    session: Session,
    rows: sa.Select[Any],
    paging: Paging,
    item: type[Item],
    *,
    ties: Iterable[Any],
    fields: Fields | None = None,
    details: Callable[[Any], Iterable[Any]] = lambda _row: (),
    near: Iterable[Any] = (),
) -> Page[Item]:
    """The columns of `rows` can be filtered and ordered by, and so can `fields`.

    `ties` make the order total, so that pages never overlap. `details` are columns that are worked out only for the
    rows of the page. `near` are conditions known to hold for every row up to the page's end, which shorten the search.
    """
    known, rows = _known(rows, fields), narrowed(rows, paging, fields)
    ordered = rows.where(*near).order_by(*_order(paging, known, ties))
    chosen = ordered.offset(paging.offset).limit(paging.limit).subquery()
    items = session.select(sa.select(chosen, *details(chosen.c)), item)
    if paging.limit is None or len(items) < paging.limit:
        is_past_the_end = paging.offset and not items
        if not is_past_the_end:
            return Page(items, paging.offset + len(items))
    most = paging.offset + MOST_COUNTED
    counted = rows.with_only_columns(sa.true(), maintain_column_froms=True).limit(most).subquery()
    [total] = session.select(sa.select(sa.func.count()).select_from(counted), int)
    return Page(items, total, has_more=total == most)


def narrowed(rows: sa.Select[Any], paging: Paging, fields: Fields | None) -> sa.Select[Any]:
    known = _known(rows, fields)
    return rows.where(*(_TESTS[each.test](_field(known, each.field), each.value) for each in paging.where))


def _known(rows: sa.Select[Any], fields: Fields | None) -> Fields:
    return {**dict(rows.selected_columns.items()), **(fields or {})}


def _field(fields: Fields, name: str) -> Any:
    if name not in fields:
        raise InvalidInputError(f"This list has no field {name!r}. It has {', '.join(sorted(fields))}.")
    return fields[name]


def _order(paging: Paging, fields: Fields, ties: Iterable[Any]) -> list[Any]:
    order = [(_field(fields, name.removeprefix("-")), name.startswith("-")) for name in paging.order_by]
    order += [(tie, bool(order) and order[0][1]) for tie in ties]
    return [column.desc() if backwards else column for column, backwards in order]
