"""Keeping secrets out of logs, errors and rendered fields."""

import json
import re
from collections.abc import Iterable

MASK = b"***"


class Masker:
    def __init__(self) -> None:
        self._secrets: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None

    def add(self, secrets: Iterable[str]) -> None:
        # A secret is as likely to be printed inside a dict or JSON, where it is escaped.
        forms = (form for secret in secrets for form in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]))
        if new := {form.encode(errors="surrogatepass") for form in forms if form} - self._secrets:
            self._secrets |= new
            self._pattern = re.compile(b"|".join(map(re.escape, sorted(self._secrets, key=len, reverse=True))))

    def mask(self, data: bytes) -> bytes:
        return self._pattern.sub(MASK, data) if self._pattern else data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass") if self._pattern else text

    def unsafe_tail(self, data: bytes) -> int:
        """How many bytes at the end of a stream so far may be the beginning of a secret, and must be held back."""
        sizes = (size for secret in self._secrets for size in range(1, len(secret)) if data.endswith(secret[:size]))
        return max(sizes, default=0)
