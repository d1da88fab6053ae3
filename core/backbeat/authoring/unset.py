"""The mark of an argument that was not given, for where None means something."""

from enum import Enum


class ArgNotSet(Enum):
    NOTSET = "NOTSET"

    def __repr__(self) -> str:
        return "NOTSET"


NOTSET = ArgNotSet.NOTSET
