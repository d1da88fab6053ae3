"""Keeping Python's bytecode cache from hiding an edit to a module that a DAG file imports.

Python trusts a cached file while the source has the same size and the same time in whole seconds. So a source is not
cached until that second is safely past, and any later edit gives it another time.
"""

import sys
import time
from importlib import machinery
from typing import Any

SETTLED_SECONDS = 2


class _Loader(machinery.SourceFileLoader):
    def set_data(self, *arguments: Any, **options: Any) -> None:
        if time.time() - self.path_stats(self.path)["mtime"] > SETTLED_SECONDS:
            super().set_data(*arguments, **options)


def cache_only_settled_files() -> None:
    """Call it before any user code is imported."""
    finder_for = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_Loader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, finder_for)
    # The folders of PYTHONPATH have their finders already.
    sys.path_importer_cache.clear()
