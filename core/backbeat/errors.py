"""Errors that a person can act on. The CLI prints each as one line, without a traceback."""

from collections.abc import Iterable
from typing import Self


class BackbeatError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class InvalidInputError(BackbeatError, ValueError):
    """An argument, a setting or a value that cannot be used."""


class NotFoundError(BackbeatError, LookupError):
    """No DAG, run, task or other object has that name."""

    @classmethod
    def among(cls, kind: str, name: str, known: Iterable[str], where: str = "") -> Self:
        """The error for a misspelt name, suggesting the nearest of `known`."""
        import difflib

        nearest = difflib.get_close_matches(name, list(known), n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return cls(f"There is no {kind} {name!r}{f' in {where}' if where else ''}.{hint}")


class ConflictError(BackbeatError):
    """The request is well formed, but the present state does not allow it."""


class UnavailableError(BackbeatError, ConnectionError):
    """Postgres or Redis does not answer. Services try again; one-shot commands exit."""


class SchemaError(BackbeatError):
    """The database's schema is not the one that this release uses."""
