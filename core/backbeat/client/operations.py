"""What every operation shares: the permission check, the audit entry, and the way to a web server."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import msgspec

from backbeat.client.folder import Folder
from backbeat.client.logins import Logins
from backbeat.engine.engine import Engine
from backbeat.errors import InvalidInputError
from backbeat.installation import Installation
from backbeat.rules.access import Actor, Role
from backbeat.store import audit
from backbeat.store.database import Session

if TYPE_CHECKING:
    from backbeat.client.remote import WebServer

Group = TypeVar("Group", bound="Operations")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OPERATIONS: dict[str, tuple[type["Operations"], Callable[..., Any]]] = {}
"""What a web server offers to remote clients: each operation and its group, by qualified name."""

# They may hold secrets.
_NEVER_AUDITED = frozenset({"password", "new_password", "conf", "extra", "value"})


@dataclass(frozen=True)
class Direct:
    """A client's way to an installation whose database it can reach."""

    installation: Installation
    folder: Folder
    logins: Logins
    actor: Actor
    notice: Callable[[str], object]
    """Hears what the caller should know although the call succeeded."""


class Operations:
    def __init__(self, link: "Direct | WebServer") -> None:
        self._link = link

    def __init_subclass__(cls) -> None:
        OPERATIONS.update({each.__qualname__: (cls, each) for each in vars(cls).values() if hasattr(each, "role")})

    def perform(self, name: str, arguments: dict[str, Any]) -> Any:
        """Carry out an operation of any group, as a web server does for a remote client."""
        kind, method = OPERATIONS[name]
        return method(self if isinstance(self, kind) else kind(self._link), **arguments)

    @property
    def actor(self) -> Actor:
        """On whose behalf it acts."""
        return self._link.actor

    @property
    def installation(self) -> Installation:
        return self._direct.installation

    @property
    def _direct(self) -> Direct:
        if not isinstance(self._link, Direct):
            raise InvalidInputError("This needs the database itself, so a client made with a url cannot do it.")
        return self._link

    @property
    def _engine(self) -> Engine:
        return self._direct.installation.engine

    @property
    def _folder(self) -> Folder:
        return self._direct.folder

    def _session(self) -> AbstractContextManager[Session]:
        return self._engine.database.session()

    def _audit(self, event: str, **details: Any) -> None:
        with self._session() as session:
            self._audit_in(session, event, **details)

    def _audit_in(
        self, session: Session, event: str, dag_id: str | None = None, run_id: str | None = None, **details: Any
    ) -> None:
        given = {name: value for name, value in details.items() if value is not None and name not in _NEVER_AUDITED}
        who = {"username": self.actor.username, "via": self.actor.via}
        text = msgspec.json.encode(given, enc_hook=str).decode()
        session.send(audit.WRITE, **who, event=event, dag_id=dag_id, run_id=run_id, details=text)


def operation(
    role: Role, *, audited: bool = False
) -> Callable[[Callable[Concatenate[Group, Arguments], Result]], Callable[Concatenate[Group, Arguments], Result]]:
    """A method for those who have `role`, which a remote client has its web server carry out.

    Its arguments and result must be data that msgspec can carry. If `audited`, a call that succeeds and is not a dry
    run is entered in the audit log with its arguments.
    """

    def decorate(method: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(method)
        def guarded(self: Operations, /, *positional: Any, **named: Any) -> Any:
            if not isinstance(self._link, Direct):
                return self._link.call(guarded, _by_name(method, self, positional, named))
            self._link.actor.require(role)
            result = method(self, *positional, **named)
            if audited and not named.get("dry_run"):
                self._audit(method.__name__, **_by_name(method, self, positional, named))
            return result

        vars(guarded)["role"] = role
        return guarded

    return decorate


_signature = functools.cache(inspect.signature)


def _by_name(method: Callable[..., Any], group: Operations, positional: Any, named: dict[str, Any]) -> dict[str, Any]:
    signature = _signature(method)
    signature.bind(group, *positional, **named)
    return dict(zip(list(signature.parameters)[1:], positional, strict=False)) | named
