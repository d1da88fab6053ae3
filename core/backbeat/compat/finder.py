"""The import hook that makes modules out of the tables."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

from backbeat.authoring import plugins
from backbeat.authoring.scopes import current_settings
from backbeat.compat.missing import MissingAirflowName, MissingProvider
from backbeat.compat.names import (
    ALL_MODULES,
    FROM_PROVIDERS,
    PROVIDER_PACKAGES,
    RESPELT,
    SERVED,
    installed_folders,
    resolve,
)
from backbeat.compat.table import EVERYTHING
from backbeat.providers.catalog import provider_of

# Airflow 1.10 put each plugin's classes in these packages, and in a module of the plugin's name below them.
_PLUGIN_PACKAGES = {f"airflow.{kind}": kind for kind in ("operators", "sensors", "hooks", "macros")}


class AirflowModule(ModuleType):
    """Looks a name up at its first use, so that importing the module imports nothing else."""

    def __getattr__(self, name: str) -> Any:
        names = ALL_MODULES.get(self.__name__, {})
        if name == "__all__":
            return [each for each in _public_names(names) if each not in FROM_PROVIDERS.get(self.__name__, ())]
        if name in names:
            value = resolve(names[name])
        elif name.startswith("__"):
            raise AttributeError(name)
        elif f"{self.__name__}.{name}" in SERVED:
            return importlib.import_module(f"{self.__name__}.{name}")
        elif EVERYTHING in names and hasattr(source := resolve(names[EVERYTHING]), name):
            value = getattr(source, name)
        else:
            return self._from_a_plugin(name)
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module airflow.decorators.task_group must not hide the decorator of that name.
        if not (isinstance(value, AirflowModule) and name in ALL_MODULES.get(self.__name__, {})):
            super().__setattr__(name, value)

    def _from_a_plugin(self, name: str) -> Any:
        kind = _PLUGIN_PACKAGES.get(self.__name__)
        for plugin_name, provided in plugins.provided(kind) if kind else ():
            if name == plugin_name:
                return importlib.import_module(f"{self.__name__}.{name}")
            if name in provided:
                return provided[name]
        raise AttributeError(f"Backbeat does not have {self.__name__}.{name}.")


class _Loader:
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return AirflowModule(spec.name)

    def exec_module(self, module: Any) -> None:
        vars(module).update(module.__spec__.loader_state or {})


# Not a subclass of importlib.abc.Loader, whose module would add much to the size of every task's process.
_LOADER: Any = _Loader()


class _Respelling:
    """Wraps the loader of a provider's module that has lost names or keywords."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        from backbeat.compat.respelling import respell

        self._loader.exec_module(module)
        respell(module)


class AirflowFinder:
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if provider := provider_of(fullname):
            return self._provider_spec(provider, fullname, path)
        if fullname in SERVED:
            return _our_spec(fullname)
        if not fullname.startswith("airflow."):
            return None
        package, _, name = fullname.rpartition(".")
        if package in _PLUGIN_PACKAGES and (provided := plugins.provided_by(name, _PLUGIN_PACKAGES[package])):
            return self._plugin_spec(fullname, provided)
        raise MissingAirflowName(fullname)

    def _provider_spec(self, provider: str, fullname: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """The installed module, or else ours in place of one that the provider has removed."""
        others = (finder.find_spec(fullname, path) for finder in sys.meta_path if finder is not self)
        if spec := next(filter(None, others), None):
            if spec.loader and fullname in RESPELT:
                spec.loader = cast(Any, _Respelling(spec.loader))
            return spec
        if provider_of(fullname.rpartition(".")[0]) is None:
            raise MissingProvider(fullname, provider)
        return _our_spec(fullname) if fullname in SERVED else None

    def _plugin_spec(self, fullname: str, provided: dict[str, Any]) -> ModuleSpec:
        """Its file is given as in the plugins folder, so that it is not taken for an installed package and kept."""
        origin = str(current_settings().plugins_folder / fullname)
        spec = ModuleSpec(fullname, _LOADER, origin=origin, loader_state={**provided, "__all__": list(provided)})
        spec.has_location = True
        return spec


def _our_spec(fullname: str) -> ModuleSpec:
    """Installed providers merge into the packages above them."""
    spec = ModuleSpec(fullname, _LOADER, is_package=True)
    if fullname in PROVIDER_PACKAGES:
        spec.submodule_search_locations = [str(folder) for folder in installed_folders(fullname)]
    return spec


def _public_names(names: dict[str, str]) -> list[str]:
    whole = vars(resolve(names[EVERYTHING])) if EVERYTHING in names else {}
    return [name for name in {**whole, **names} if name != EVERYTHING and not name.startswith("_")]
