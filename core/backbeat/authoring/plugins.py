"""Plugins: macros, and operators under Airflow 1.10's import paths.

Those in the plugins folder run before each DAG file. Those that installed packages declare run only once something
asks for a name that the folder does not provide, as finding them takes longer than many a task.
"""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from backbeat.authoring.logs import get_logger
from backbeat.authoring.scopes import current_settings
from backbeat.scanning import scan

ENTRY_POINTS = "airflow.plugins"

_Source = tuple[str, Callable[[], Iterable[object]]]
"""A file or an entry point: its name, and a function that runs it and gives what it defines."""

_loaded: dict[Path | str, list[type["AirflowPlugin"]]] = {}


class AirflowPlugin:
    name: str | None = None
    macros: Sequence[Any] = ()
    operators: Sequence[Any] = ()
    sensors: Sequence[Any] = ()
    hooks: Sequence[Any] = ()
    timetables: Sequence[Any] = ()
    listeners: Sequence[Any] = ()

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        """Called once in each process that loads the plugin."""


def load_folder_plugins() -> list[type[AirflowPlugin]]:
    folder = current_settings().plugins_folder
    return _load_once(folder, _files_in(folder))


def provided(kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each plugin's name, with its `macros`, `operators`, `sensors` or `hooks` by their own names."""
    for load in (load_folder_plugins, partial(_load_once, ENTRY_POINTS, _entry_points())):
        for plugin in load():
            if things := getattr(plugin, kind):
                yield str(plugin.name), {each.__name__: each for each in things}


def provided_by(plugin_name: str, kind: str) -> dict[str, Any] | None:
    return next((things for name, things in provided(kind) if name == plugin_name), None)


def _load_once(place: Path | str, sources: Iterator[_Source]) -> list[type[AirflowPlugin]]:
    """A source that fails is logged and harms no other."""
    if place not in _loaded:
        # Set before any source runs, because one may itself import from a plugin.
        plugins = _loaded[place] = []
        for name, run in sources:
            try:
                plugins.extend(_plugins_among(run()))
            except (Exception, SystemExit):
                get_logger(__name__).exception("The plugin %s does not load.", name)
    return _loaded[place]


def _files_in(folder: Path) -> Iterator[_Source]:
    files, _ = scan(folder, current_settings().ignore_file_syntax)
    if files and str(folder) not in sys.path:
        sys.path.append(str(folder))
    for name in sorted(files):
        yield str(folder / name), partial(_run_file, folder, name)


def _run_file(folder: Path, name: str) -> list[object]:
    module_name = "backbeat_plugin_" + name.removesuffix(".py").replace("/", "_")
    spec = importlib.util.spec_from_file_location(module_name, folder / name)
    assert spec and spec.loader
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return list(vars(module).values())


def _entry_points() -> Iterator[_Source]:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        yield entry.value, partial(lambda declared: [declared.load()], entry)


def _plugins_among(values: Iterable[object]) -> Iterator[type[AirflowPlugin]]:
    for value in values:
        if isinstance(value, type) and issubclass(value, AirflowPlugin) and value.name:
            if value.listeners:
                get_logger(__name__).warning("The plugin %s has listeners, which are not called.", value.name)
            value.on_load()
            yield value
