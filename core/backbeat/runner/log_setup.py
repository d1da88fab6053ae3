"""Sending what tasks log through `logging` to their standard output.

It is set up when `logging` is first imported, not before: that module brings `threading`, and both have handlers
that run in every fork.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from backbeat.authoring.logs import say


def route_logging() -> None:
    if "logging" in sys.modules:
        _configure()
    else:
        sys.meta_path.insert(0, _LoggingFinder())


class _LoggingFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "logging" else None
        if spec and spec.origin:
            spec.loader = _ConfiguringLoader(name, spec.origin)
        return spec


class _ConfiguringLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _configure()


def _configure() -> None:
    import logging

    class TaskLogHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            try:
                say(self.format(record), record.levelname)
            except Exception:
                self.handleError(record)

    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[TaskLogHandler()], force=True)
