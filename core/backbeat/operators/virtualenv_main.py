"""The program that calls a task's function under another Python, from a folder that holds the call.

It is copied there and run by itself, so it uses only the standard library, and nothing newer than Python 3.8.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import runpy
import sys
from pathlib import Path
from typing import Any


def main(folder: Path, function_name: str, serializer_name: str) -> None:
    serializer = importlib.import_module(serializer_name)
    call: dict[str, Any] = serializer.loads((folder / "call").read_bytes())
    if call["dates"] and importlib.util.find_spec("pendulum"):
        instance = importlib.import_module("pendulum").instance
        call["kwargs"].update({name: instance(call["kwargs"][name]) for name in call["dates"]})
    names = runpy.run_path(str(folder / "function.py"), {"virtualenv_string_args": call["string_args"]})
    try:
        result = names[function_name](*call["args"], **call["kwargs"])
        if inspect.iscoroutine(result):
            result = importlib.import_module("asyncio").run(result)
    except Exception as error:
        (folder / "error").write_text(f"{type(error).__name__}: {error}", encoding="utf-8")
        raise
    (folder / "result").write_bytes(serializer.dumps(result, call["protocol"]))


if __name__ == "__main__":
    main(Path(__file__).parent, *sys.argv[1:])
