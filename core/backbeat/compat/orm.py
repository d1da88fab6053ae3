"""Airflow's sessions, and the tables that have no counterpart here. They import, and a query through them fails."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, Self

from backbeat.authoring.no_database import Column, Model, NoDatabaseError


class Session:
    """It can be opened, handed to calls such as `DagRun.find`, and closed. It never has anything to commit."""

    def __init__(self, **options: object) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = commit = rollback = flush = expunge_all = close

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return _refuse

    @staticmethod
    def query(subject: object = None, *_: object) -> NoReturn:
        _refuse(subject)


def _refuse(subject: object = None, *args: object, **kwargs: object) -> NoReturn:
    if isinstance(subject, Column):
        raise NoDatabaseError(subject.model)
    model = subject if isinstance(subject, type) else type(subject)
    raise NoDatabaseError(model.__name__ if model.__module__.startswith("backbeat.") else None)


create_session = Session
engine = Session()
NEW_SESSION = None


def provide_session(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def with_session(*args: Any, **kwargs: Any) -> Any:
        if "session" not in signature.bind_partial(*args, **kwargs).arguments:
            kwargs["session"] = Session()
        return function(*args, **kwargs)

    return with_session


class _Table(metaclass=Model):
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NoDatabaseError(type(self).__name__)


@functools.cache
def __getattr__(name: str) -> type:
    """A table, such as `Log`."""
    if name.startswith("_"):
        raise AttributeError(name)
    return Model(name, (_Table,), {"__module__": __name__})
