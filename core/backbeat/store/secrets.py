"""Variables and Connections, encrypted at rest."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from msgspec import Struct

from backbeat.errors import InvalidInputError
from backbeat.store.database import Command, Statement


class Cipher:
    """Encrypts with the first of the comma-separated keys and decrypts with any, so that keys can be rotated."""

    def __init__(self, keys: str) -> None:
        digests = (hashlib.sha256(key.strip().encode()).digest() for key in keys.split(","))
        self._fernet = MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])

    def encrypt(self, plain: bytes) -> str:
        return self._fernet.encrypt(plain).decode()

    def decrypt(self, encrypted: str) -> bytes:
        try:
            return self._fernet.decrypt(encrypted)
        except InvalidToken:
            raise InvalidInputError(
                "This secret key is not the one that the database was set up with. Give every service and command "
                "the same BACKBEAT_SECRET_KEY; without that setting, the key is the file in BACKBEAT_HOME."
            ) from None


class Secret(Struct, frozen=True):
    name: str
    encrypted: str
    description: str | None = None


# The first key to be used becomes the database's.
KEY_CHECK = Statement(
    """
    WITH first AS (INSERT INTO installation (key_check) VALUES (:key_check) ON CONFLICT DO NOTHING RETURNING key_check)
    SELECT key_check FROM first UNION ALL SELECT key_check FROM installation
    """,
    str,
)

_VARIABLES = "SELECT key AS name, encrypted, description FROM variable"

VARIABLE = Statement(f"{_VARIABLES} WHERE key = :name", Secret)

VARIABLES = Statement(f"{_VARIABLES} ORDER BY key", Secret)

SAVE_VARIABLE = Command("""
    INSERT INTO variable VALUES (:name, :encrypted, :description)
    ON CONFLICT (key) DO UPDATE
    SET encrypted = excluded.encrypted, description = coalesce(excluded.description, variable.description)
""")

DELETE_VARIABLE = Statement("DELETE FROM variable WHERE key = :name RETURNING key", str)

_CONNECTIONS = "SELECT conn_id AS name, encrypted FROM connection"

CONNECTION = Statement(f"{_CONNECTIONS} WHERE conn_id = :name", Secret)

CONNECTIONS = Statement(f"{_CONNECTIONS} ORDER BY conn_id", Secret)

SAVE_CONNECTION = Command("""
    INSERT INTO connection VALUES (:name, :encrypted) ON CONFLICT (conn_id) DO UPDATE SET encrypted = excluded.encrypted
""")

DELETE_CONNECTION = Statement("DELETE FROM connection WHERE conn_id = :name RETURNING conn_id", str)
