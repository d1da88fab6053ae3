"""What Variables, Connections and pools have in common: creating, changing and deleting by name, singly or in bulk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

from backbeat.errors import ConflictError, InvalidInputError, NotFoundError
from backbeat_web.api.shapes import Body, Text
from backbeat_web.errors import status_of

Entity = TypeVar("Entity", bound=BaseModel)

UpdateMask = Annotated[list[str] | None, Query()]


class Create(Body, Generic[Entity]):
    action: Literal["create"]
    entities: list[Entity]
    action_on_existence: Literal["fail", "skip", "overwrite"] = "fail"


class Update(Body, Generic[Entity]):
    action: Literal["update"]
    entities: list[Entity]
    update_mask: list[str] | None = None
    action_on_non_existence: Literal["fail", "skip"] = "fail"


class Delete(Body, Generic[Entity]):
    action: Literal["delete"]
    entities: list[Text | Entity]
    action_on_non_existence: Literal["fail", "skip"] = "fail"


class Bulk(Body, Generic[Entity]):
    actions: list[Annotated[Create[Entity] | Update[Entity] | Delete[Entity], Field(discriminator="action")]]


class ActionResult(BaseModel):
    success: list[str] = []
    errors: list[dict[str, Any]] = []


class BulkResult(BaseModel):
    create: ActionResult | None = None
    update: ActionResult | None = None
    delete: ActionResult | None = None


@dataclass(frozen=True)
class Named(Generic[Entity]):
    """`key` is the field that holds an entity's name. `save` stores all that it is given, or none."""

    kind: str
    key: str
    stored: Callable[[], list[Entity]]
    save: Callable[[list[Entity]], object]
    remove: Callable[[str], object]

    def get(self, name: str) -> Entity:
        known = self._by_name(self.stored())
        if name not in known:
            raise NotFoundError.among(self.kind, name, known)
        return known[name]

    def create(self, entities: list[Entity], if_there: str = "fail") -> list[str]:
        new, known = self._by_name(entities), self._by_name(self.stored())
        if if_there == "fail" and (taken := sorted(new.keys() & known.keys())):
            raise ConflictError(f"There is a {self.kind} with the {self.key} {', '.join(map(repr, taken))} already.")
        chosen = {name: each for name, each in new.items() if if_there == "overwrite" or name not in known}
        self.save(list(chosen.values()))
        return list(chosen)

    def patch(self, name: str, changes: dict[str, Any], mask: list[str] | None) -> None:
        if changes.get(self.key, name) != name:
            raise InvalidInputError(f"The {self.key} in the body is not {name!r}. A {self.kind} cannot be renamed.")
        self.save([self._changed(self.get(name), changes, mask)])

    def delete(self, name: str) -> None:
        self.get(name)
        self.remove(name)

    def bulk(self, body: Bulk[Entity]) -> BulkResult:
        """An action that fails is reported, and the others go on."""
        results: dict[str, ActionResult] = {}
        for action in body.actions:
            result = results.setdefault(action.action, ActionResult())
            try:
                result.success += self._apply(action)
            except (InvalidInputError, NotFoundError, ConflictError) as error:
                result.errors.append({"error": str(error), "status_code": status_of(error)})
        return BulkResult(**results)

    def _apply(self, action: Create[Entity] | Update[Entity] | Delete[Entity]) -> list[str]:
        if isinstance(action, Create):
            return self.create(action.entities, action.action_on_existence)
        known = self._by_name(self.stored())
        given = {each if isinstance(each, str) else getattr(each, self.key): each for each in action.entities}
        if action.action_on_non_existence == "fail" and (missing := sorted(given.keys() - known.keys())):
            raise NotFoundError.among(self.kind, missing[0], known)
        names = [name for name in given if name in known]
        if isinstance(action, Update):
            changes = {
                name: each.model_dump(exclude_unset=True) for name, each in self._by_name(action.entities).items()
            }
            self.save([self._changed(known[name], changes[name], action.update_mask) for name in names])
        else:
            for name in names:
                self.remove(name)
        return names

    def _changed(self, old: Entity, changes: dict[str, Any], mask: list[str] | None) -> Entity:
        if unknown := sorted(set(mask or ()) - {field.removesuffix("_") for field in type(old).model_fields}):
            raise InvalidInputError(f"update_mask names {unknown[0]!r}, which a {self.kind} does not have.")
        return old.model_copy(
            update={k: value for k, value in changes.items() if not mask or k.removesuffix("_") in mask}
        )

    def _by_name(self, entities: Iterable[Entity]) -> dict[str, Entity]:
        return {getattr(each, self.key): each for each in entities}
