"""Names of features that Backbeat does not have. They import, so that a file which only mentions one still loads."""

from typing import NoReturn

from backbeat.compat.missing import MissingAirflowName


class _Absent(type):
    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise MissingAirflowName(cls.__name__)

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(f"Backbeat does not have {cls.__name__}.{name}.")


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Absent(name, (), {})
