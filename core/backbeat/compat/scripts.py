"""What `@task.docker` needs to call a function inside a container."""

import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

# The provider runs it with the files for the arguments and for the result.
_SCRIPT = """\
from __future__ import annotations

{python_callable_source}

def _call_task():
    import sys
    import {pickling_library} as serializer

    with open(sys.argv[1], "rb") as file:
        given = file.read()
    call = serializer.loads(given) if given else dict(args=(), kwargs=dict())
    result = {python_callable}(*call["args"], **call["kwargs"])
    with open(sys.argv[2], "wb") as file:
        if result is not None:
            serializer.dump(result, file)

_call_task()
"""


def write_python_script(jinja_context: Mapping[str, Any], filename: str) -> None:
    Path(filename).write_text(_SCRIPT.format_map(jinja_context), encoding="utf-8")


class _Serializers(Mapping[str, ModuleType]):
    """Each is imported when it is asked for."""

    _NAMES = ("pickle", "cloudpickle", "dill")

    def __getitem__(self, name: str) -> ModuleType:
        if name not in self._NAMES:
            raise KeyError(name)
        return importlib.import_module(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._NAMES)

    def __len__(self) -> int:
        return len(self._NAMES)


SERIALIZERS = _Serializers()
