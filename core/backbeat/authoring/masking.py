"""Which values are secrets. The supervisor of the process keeps them out of everything that it stores."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from backbeat.authoring.configuration import conf
from backbeat.authoring.runtime import current_runtime, has_runtime
from backbeat.rules.masking import Masker

# A shorter text would blank out ordinary words and numbers all over the log.
SHORTEST_SECRET = 5

SENSITIVE_WORDS = (
    "access_key",
    "api_key",
    "apikey",
    "auth_header",
    "authorization",
    "bearer",
    "connection_string",
    "dsn",
    "keyfile_dict",
    "passphrase",
    "passwd",
    "password",
    "private_key",
    "proxies",
    "proxy",
    "secret",
    "service_account",
    "service_key",
    "token",
    "webhook_url",
)

_known: set[str] = set()


def should_hide_value_for_key(name: Any) -> bool:
    own = conf.get("core", "sensitive_var_conn_names", fallback="").lower().replace(",", " ").split()
    spelt = re.sub(r"\W+", "_", str(name).lower())
    return any(word in spelt for word in (*SENSITIVE_WORDS, *own))


def mask_secret(secret: Any, name: str | None = None) -> None:
    """Hide a text from now on. If it has a `name`, or is a value in a dict, that name must sound like a secret's."""
    sensitive = not isinstance(secret, Mapping) if name is None else should_hide_value_for_key(name)
    texts = list(_secret_texts(secret, sensitive))
    _known.update(texts)
    if texts and has_runtime():
        current_runtime().mask(texts)


def redact(text: str) -> str:
    """For text in which the supervisor could not hide a secret: an alert, or one that is about to be cut or joined."""
    masker = Masker()
    masker.add(_known)
    return masker.mask_text(text)


def _secret_texts(value: Any, sensitive: bool) -> Iterator[str]:
    if isinstance(value, str):
        if sensitive and len(value) >= SHORTEST_SECRET:
            yield value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secret_texts(item, should_hide_value_for_key(key))
    elif isinstance(value, Iterable):
        for item in value:
            yield from _secret_texts(item, sensitive)
