"""Secrets that are made once and kept in a file."""

import base64
import contextlib
import os
import tempfile
from pathlib import Path


def kept_secret(path: Path, first: str | None = None) -> str:
    """The secret in `path`, which only its owner can read. Of two processes that make it at once, one wins.

    A new one is `first`, or else random.
    """
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
            draft.write(first.encode() if first else base64.urlsafe_b64encode(os.urandom(32)))
            os.fsync(draft.fileno())
            with contextlib.suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
