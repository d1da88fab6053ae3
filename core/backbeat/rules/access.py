"""Who is asking, and what they may do."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from backbeat.errors import BackbeatError, InvalidInputError


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "Viewer"
    """Reads DAGs, runs, logs, XComs, pools and assets."""
    USER = "User"
    """Triggers, pauses, clears, marks, backfills and deletes DAGs and runs."""
    OP = "Op"
    """Manages Variables, Connections and pools."""
    ADMIN = "Admin"
    """Manages users and reads the audit log."""

    @classmethod
    def named(cls, name: str) -> "Role":
        try:
            return cls(name.capitalize())
        except ValueError:
            raise InvalidInputError(f"There is no role {name!r}. The roles are {', '.join(cls)}.") from None


_RANKS = {role: rank for rank, role in enumerate(Role)}


class LoginError(BackbeatError):
    """The password or token is missing, wrong or no longer valid."""


class ThrottledError(BackbeatError):
    """Too many logins have failed lately."""


class ForbiddenError(BackbeatError, PermissionError):
    """The user is known, and may not do this."""


class Actor(Struct, frozen=True):
    username: str
    role: Role
    via: Literal["web", "api", "local"]
    """`local` is a command or a program that holds the database's URL, under the name of its system user."""

    def may(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise ForbiddenError(f"This needs the role {role}, and {self.username!r} has the role {self.role}.")
