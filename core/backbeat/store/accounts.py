"""Users, their tokens and their failed logins. Passwords and tokens are stored only as hashes."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from backbeat.rules.access import Role
from backbeat.store.database import Command, Statement

TokenKind = Literal["session", "login", "api"]
"""A browser's cookie, what /auth/token gives for a password, or one made and named on purpose."""


class UserRecord(Struct, frozen=True):
    id: int
    username: str
    role: Role
    first_name: str
    last_name: str
    email: str
    created_at: datetime


class TokenRecord(Struct, frozen=True):
    id: int
    username: str
    kind: TokenKind
    name: str
    created_at: datetime
    expires_at: datetime | None


class Standing(Struct, frozen=True):
    """What decides a login. The role and the hash are None if there is no such user."""

    role: Role | None
    password_hash: str | None
    failures_here: int
    """Recent ones, for this name from this address."""
    failures_of_address: int
    failures_of_name: int


_USER = ", ".join(UserRecord.__struct_fields__)
_TOKEN = ", ".join(TokenRecord.__struct_fields__)
_VALID = "coalesce(expires_at > now(), true)"

USERS = Statement(f"SELECT {_USER} FROM account ORDER BY username", UserRecord)

CREATE_USER = Statement(
    f"""
    INSERT INTO account (username, role, password_hash, first_name, last_name, email)
    VALUES (:username, :role, :password_hash, :first_name, :last_name, :email)
    ON CONFLICT DO NOTHING RETURNING {_USER}
    """,
    UserRecord,
)

UPDATE_USER = Statement(
    f"""
    UPDATE account
    SET role = coalesce(:role, role), password_hash = coalesce(:password_hash, password_hash),
        first_name = coalesce(:first_name, first_name), last_name = coalesce(:last_name, last_name),
        email = coalesce(:email, email)
    WHERE username = :username RETURNING {_USER}
    """,
    UserRecord,
)

DELETE_USER = Statement("DELETE FROM account WHERE username = :username RETURNING username", str)

STANDING = Statement(
    """
    SELECT (SELECT role FROM account WHERE username = :username),
           (SELECT password_hash FROM account WHERE username = :username),
           count(*) FILTER (WHERE username = :username AND address = :address) AS failures_here,
           count(*) FILTER (WHERE address = :address) AS failures_of_address,
           count(*) FILTER (WHERE username = :username) AS failures_of_name
    FROM failed_login WHERE at > now() - make_interval(secs => :window)
    """,
    Standing,
)

NOTE_FAILURE = Command("""
    WITH forgotten AS (DELETE FROM failed_login WHERE at < now() - make_interval(secs => :window))
    INSERT INTO failed_login (username, address) VALUES (:username, :address)
""")

FORGET_FAILURES = Command("DELETE FROM failed_login WHERE username = :username")

ISSUE_TOKEN = Statement(
    f"""
    WITH expired AS (DELETE FROM token WHERE expires_at < now())
    INSERT INTO token (digest, username, kind, name, expires_at)
    SELECT :digest::text, username, :kind::text, :name::text, now() + make_interval(secs => :seconds)
    FROM account WHERE username = :username RETURNING {_TOKEN}
    """,
    TokenRecord,
)

HOLDER = Statement(
    f"""
    SELECT {_USER} FROM account
    WHERE username = (SELECT username FROM token WHERE digest = :digest AND kind = ANY(:kinds) AND {_VALID})
    """,
    UserRecord,
)

TOKENS = Statement(
    f"SELECT {_TOKEN} FROM token WHERE username = :username AND kind <> 'session' AND {_VALID} ORDER BY id", TokenRecord
)

REVOKE_TOKEN = Statement(
    "DELETE FROM token WHERE id = :id AND username = coalesce(:username, username) RETURNING id", int
)

END_SESSION = Command("DELETE FROM token WHERE digest = :digest")

END_LOGINS = Command("DELETE FROM token WHERE username = :username AND kind <> 'api'")
