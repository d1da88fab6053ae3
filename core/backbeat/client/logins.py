"""Telling who someone is, by a password or a token."""

import hashlib
import hmac
import secrets
import threading
import time
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules.access import LoginError, Role, ThrottledError
from backbeat.store import accounts
from backbeat.store.accounts import Standing, TokenKind, TokenRecord, UserRecord
from backbeat.store.database import Database, Session

if TYPE_CHECKING:
    import argon2

MAX_NAME_LENGTH = 250
MAX_PASSWORD_LENGTH = 1024

THROTTLE_SECONDS = 60
# The tightest limit is on a name from one address, so that a stranger's guesses seldom shut the real user out.
MAX_FAILURES_HERE = 5
MAX_FAILURES_OF_ADDRESS = 30
MAX_FAILURES_OF_NAME = 50

# Argon2 is slow on purpose, and basic auth brings the password with every request.
REMEMBER_SECONDS = 60

_WRONG = "The user name or the password is wrong."


class IssuedToken(Struct, frozen=True):
    secret: str
    """It cannot be shown again."""
    record: TokenRecord


def _hasher() -> "argon2.PasswordHasher":
    import argon2

    return argon2.PasswordHasher()


def hash_password(password: str) -> str:
    if not 0 < len(password) <= MAX_PASSWORD_LENGTH:
        raise InvalidInputError(f"A password must be 1 to {MAX_PASSWORD_LENGTH:,} characters.")
    return _hasher().hash(password)


def is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()


def issue(session: Session, username: str, kind: TokenKind, name: str, lifetime: timedelta | None) -> IssuedToken:
    secret, seconds = f"bb_{secrets.token_urlsafe(32)}", lifetime and lifetime.total_seconds()
    token = {"digest": _digest(secret), "username": username, "kind": kind, "name": name, "seconds": seconds}
    if record := session.first(accounts.ISSUE_TOKEN, **token):
        return IssuedToken(secret, record)
    raise NotFoundError(f"There is no user {username!r}.")


class Logins:
    def __init__(self, database: Database) -> None:
        self._session = database.session
        # One check at a time: each takes 64 MB, and guesses made together must not slip past the count.
        self._checking = threading.Lock()
        self._key = secrets.token_bytes(32)
        self._verified: dict[str, tuple[bytes, float]] = {}

    def verify(self, username: str, password: str, address: str) -> Role:
        """The role of the user whose password this is."""
        if not is_name(username) or len(password) > MAX_PASSWORD_LENGTH:
            raise LoginError(_WRONG)
        if role := self._remembered(self._standing(username, address), password):
            return role
        with self._checking:
            standing = self._standing(username, address)
            if role := self._remembered(standing, password) or self._checked(standing, password):
                return role
            with self._session() as session:
                session.send(accounts.NOTE_FAILURE, username=username, address=address, window=THROTTLE_SECONDS)
        raise LoginError(_WRONG)

    def log_in(self, username: str, password: str, address: str, kind: TokenKind, lifetime: timedelta) -> str:
        self.verify(username, password, address)
        with self._session() as session:
            return issue(session, username, kind, f"Login from {address}", lifetime).secret

    def holder(self, secret: str, *kinds: TokenKind) -> UserRecord:
        with self._session() as session:
            if user := session.first(accounts.HOLDER, digest=_digest(secret), kinds=list(kinds)):
                return user
        raise LoginError("This token is wrong, has expired or was revoked.")

    def log_out(self, secret: str) -> None:
        with self._session() as session:
            session.send(accounts.END_SESSION, digest=_digest(secret))

    def _standing(self, username: str, address: str) -> Standing:
        with self._session() as session:
            standing = session.one(accounts.STANDING, username=username, address=address, window=THROTTLE_SECONDS)
        if (
            standing.failures_here >= MAX_FAILURES_HERE
            or standing.failures_of_address >= MAX_FAILURES_OF_ADDRESS
            or standing.failures_of_name >= MAX_FAILURES_OF_NAME
        ):
            raise ThrottledError("Too many logins have failed. Try again in a minute.")
        return standing

    def _remembered(self, standing: Standing, password: str) -> Role | None:
        """Keyed by the stored hash, so a changed password is forgotten at once."""
        proof, until = self._verified.get(standing.password_hash or "", (b"", 0))
        return standing.role if time.monotonic() < until and hmac.compare_digest(proof, self._proof(password)) else None

    def _checked(self, standing: Standing, password: str) -> Role | None:
        from argon2.exceptions import VerificationError

        stored = standing.password_hash or self._decoy
        try:
            _hasher().verify(stored, password)
        except VerificationError:
            return None
        self._verified[stored] = self._proof(password), time.monotonic() + REMEMBER_SECONDS
        return standing.role

    def _proof(self, password: str) -> bytes:
        return hmac.digest(self._key, password.encode(), "sha256")

    @cached_property
    def _decoy(self) -> str:
        """An unknown name takes as long to refuse as a wrong password."""
        return hash_password(secrets.token_hex())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
