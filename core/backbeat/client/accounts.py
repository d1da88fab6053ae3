"""Users and their API tokens."""

import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import asdict

from backbeat.client import logins
from backbeat.client.logins import IssuedToken
from backbeat.client.operations import Operations, operation
from backbeat.errors import ConflictError, InvalidInputError, NotFoundError
from backbeat.rules.access import Actor, LoginError, Role
from backbeat.store import accounts
from backbeat.store.accounts import TokenRecord, UserRecord

FIRST_ADMIN = "admin"
MAX_TOKEN_DAYS = 36_500


class Profile(Struct, frozen=True):
    """A user, but for the password. What is None stays as it is."""

    username: str
    role: Role
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None


class Accounts(Operations):
    @operation(Role.VIEWER)
    def whoami(self) -> Actor:
        return self.actor

    @operation(Role.ADMIN)
    def users(self) -> list[UserRecord]:
        with self._session() as session:
            return session.all(accounts.USERS)

    @operation(Role.ADMIN)
    def user(self, username: str) -> UserRecord:
        users = {user.username: user for user in self.users()}
        if username not in users:
            raise NotFoundError.among("user", username, users)
        return users[username]

    @operation(Role.ADMIN, audited=True)
    def create_user(
        self, username: str, password: str, role: str, first_name: str = "", last_name: str = "", email: str = ""
    ) -> UserRecord:
        _check_name(username)
        login = {"username": username, "role": Role.named(role), "password_hash": logins.hash_password(password)}
        with self._session() as session:
            user = session.first(accounts.CREATE_USER, **login, first_name=first_name, last_name=last_name, email=email)
        if user is None:
            raise ConflictError(f"There is a user {username!r} already.")
        return user

    @operation(Role.ADMIN)
    def set_users(self, profiles: Sequence[Profile]) -> list[str]:
        """Make or update all of them or, if one is refused, none. Returns the new names, which have no password yet."""
        for username, count in Counter(each.username for each in profiles).items():
            _check_name(username)
            if count > 1:
                raise InvalidInputError(f"User {username!r} is given more than once.")
        unguessable, new = logins.hash_password(secrets.token_urlsafe()), []
        with self._engine.database.transaction() as tx:
            for profile in profiles:
                if profile.role is not Role.ADMIN:
                    self._refuse_own(profile.username, "take away your own Admin role")
                if not tx.first(accounts.UPDATE_USER, **asdict(profile), password_hash=None):
                    fields = {name: value or "" for name, value in asdict(profile).items()}
                    tx.send(accounts.CREATE_USER, **fields, password_hash=unguessable)
                    new.append(profile.username)
            self._audit_in(tx, "set_users", roles={each.username: each.role for each in profiles})
        return new

    def create_first_admin(self) -> str | None:
        """If there are no users, make `admin` and return its new, random password."""
        if self.users():
            return None
        password = secrets.token_urlsafe(12)
        self.create_user(FIRST_ADMIN, password, Role.ADMIN)
        return password

    @operation(Role.ADMIN)
    def update_user(
        self,
        username: str,
        *,
        role: str | None = None,
        password: str | None = None,
        first_name: str | None = None,
        last_name: str | None = None,
        email: str | None = None,
    ) -> UserRecord:
        """Change what is given. A new password ends the user's logins, and leaves their named tokens."""
        self.user(username)
        if role is not None and Role.named(role) is not Role.ADMIN:
            self._refuse_own(username, "take away your own Admin role")
        return self._update(username, password, role=role, first_name=first_name, last_name=last_name, email=email)

    @operation(Role.VIEWER)
    def change_password(self, password: str, new_password: str) -> None:
        """For users who know their present one."""
        try:
            self._direct.logins.verify(self.actor.username, password, "a session")
        except LoginError:
            raise InvalidInputError("The present password is wrong.") from None
        self._update(self.actor.username, new_password)

    @operation(Role.ADMIN, audited=True)
    def delete_user(self, username: str) -> None:
        self.user(username)
        self._refuse_own(username, "delete yourself")
        with self._session() as session:
            session.send(accounts.DELETE_USER, username=username)

    @operation(Role.VIEWER, audited=True)
    def create_token(self, name: str, username: str | None = None, days: float | None = None) -> IssuedToken:
        """A token that acts as its user, for `days` or until it is revoked."""
        if not logins.is_name(name):
            raise InvalidInputError(f"A token's name must be 1 to {logins.MAX_NAME_LENGTH} printable characters.")
        if days is not None and not 0 < days <= MAX_TOKEN_DAYS:
            raise InvalidInputError(f"A token's days must be more than 0 and at most {MAX_TOKEN_DAYS:,}.")
        with self._session() as session:
            return logins.issue(session, self._owner(username), "api", name, None if days is None else timedelta(days))

    @operation(Role.VIEWER)
    def tokens(self, username: str | None = None) -> list[TokenRecord]:
        """By default, the caller's own. Their secrets are not stored."""
        with self._session() as session:
            return session.all(accounts.TOKENS, username=self._owner(username))

    @operation(Role.VIEWER, audited=True)
    def revoke_token(self, token_id: int) -> None:
        owner = None if self.actor.may(Role.ADMIN) else self.actor.username
        with self._session() as session:
            if session.first(accounts.REVOKE_TOKEN, id=token_id, username=owner) is None:
                raise NotFoundError(f"There is no token {token_id}.")

    def _update(self, username: str, password: str | None, role: str | None = None, **given: str | None) -> UserRecord:
        fields = dict.fromkeys(("first_name", "last_name", "email")) | given | {"role": role and Role.named(role)}
        password_hash = None if password is None else logins.hash_password(password)
        with self._engine.database.transaction() as tx:
            user = tx.first(accounts.UPDATE_USER, username=username, password_hash=password_hash, **fields)
            if user is None:
                raise NotFoundError(f"There is no user {username!r}.")
            if password_hash:
                tx.send(accounts.END_LOGINS, username=username)
                tx.send(accounts.FORGET_FAILURES, username=username)
            self._audit_in(tx, "update_user", username=username, password_changed=bool(password_hash), **fields)
        return user

    def _owner(self, username: str | None) -> str:
        """Only an admin handles other people's tokens."""
        if username not in (None, self.actor.username):
            self.actor.require(Role.ADMIN)
        return username or self.actor.username

    def _refuse_own(self, username: str, deed: str) -> None:
        """So the last admin cannot shut everybody out."""
        if self.actor.via != "local" and username == self.actor.username:
            raise ConflictError(f"You cannot {deed}. Ask another admin.")


def _check_name(username: str) -> None:
    if not logins.is_name(username) or ":" in username:
        raise InvalidInputError(
            f"The user name {username[:40]!r} is not 1 to {logins.MAX_NAME_LENGTH} printable characters with no colon."
        )
