"""Which imported modules a fork server may keep, and what else a fork must not inherit."""

import _thread
import contextlib
import importlib
import itertools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable

import backbeat
from backbeat.forks import wire
from backbeat.settings import Settings

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), *backbeat.__path__)
_INSTALLED = tuple(f"{folder}{os.sep}" for folder in _LIBRARIES)


class Modules:
    """The project's own modules are never kept: they are evaluated afresh along with the DAG file."""

    def __init__(self, settings: Settings) -> None:
        self._own_code = (f"{settings.dags_folder}{os.sep}", f"{settings.plugins_folder}{os.sep}")
        self._project = [f"{folder}{os.sep}" for folder in settings.import_folders]
        self._environment = dict(os.environ)
        self._seen = len(sys.modules)

    def worth_keeping(self) -> wire.Imports:
        """What has been imported since the last call.

        Nothing, if user code has changed the environment: a library may have read it while being imported.
        """
        if len(sys.modules) == self._seen:
            return wire.Imports()
        installed, linked, _ = self._sort_new()
        if installed and any(self._environment.get(k) != v for k, v in os.environ.items() if "AIRFLOW_CTX_" not in k):
            return wire.Imports()
        return wire.Imports(tuple(installed), tuple(linked))

    def import_ahead(self, names: Iterable[str]) -> wire.Loaded:
        """Whatever fails here is left to fail again in the task that wants it, where the error has a log to go to."""
        before = threads_and_files()
        for name in names:
            with contextlib.suppress(Exception, SystemExit):
                importlib.import_module(name)
        sys.stdout.flush()
        _, linked, own = self._sort_new()
        # What the packages themselves have set is no change by user code, but what is linked may be user code.
        changed, self._environment = self._environment != os.environ, dict(os.environ)
        forkable = not own and not (linked and changed) and threads_and_files() == before
        return wire.Loaded(linked_files=tuple(linked.values()), forkable=forkable)

    def _sort_new(self) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
        """The installed, the linked and the project's own among the new modules, each with its file."""
        count, self._seen = max(len(sys.modules) - self._seen, 0), len(sys.modules)
        installed, linked, own = {}, {}, {}
        for name in reversed(list(itertools.islice(reversed(sys.modules), count))):
            if (file := _file_of(name)) is None:
                continue
            top = name.partition(".")[0]
            if file.startswith(_INSTALLED) and not file.startswith(self._own_code):
                installed[name] = file
            elif file.startswith((*self._own_code, *(folder + top for folder in self._project))):
                own[name] = file
            else:
                linked[name] = file
        return installed, linked, own


def _file_of(name: str) -> str | None:
    # Not getattr: a lazy module would take that as a wish to be loaded.
    with contextlib.suppress(AttributeError, KeyError):
        file = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None


def threads_and_files() -> tuple[int, int]:
    """A fork loses the first, and shares the second with all other forks."""
    return _thread._count(), len(os.listdir("/dev/fd"))  # noqa: PTH208


def random_states() -> tuple[object, object]:
    """A fork is reseeded, which would undo a seed that a DAG file has set."""
    random, numpy_random = sys.modules.get("random"), sys.modules.get("numpy.random")
    return random and random.getstate(), numpy_random and numpy_random.get_state()[1].tobytes()
