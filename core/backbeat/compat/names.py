"""The table of Airflow's own names and that of old spellings, as one."""

import importlib
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from backbeat.compat.old_spellings import EXTENDED, GATHERED, MOVED, REMOVED_KEYWORDS, REMOVED_NAMES
from backbeat.compat.table import EVERYTHING, MODULES, Names
from backbeat.providers.catalog import FAMILIES, MODULE_PREFIX


def _target(module: str, name: str) -> str:
    return f"backbeat.compat.{name}" if ":" in name else f"{MODULE_PREFIX}{module}:{name}"


def _gathered(*packages: str) -> Names:
    modules = (
        (f"airflow.{package}.{module}", names) for package in packages for module, names in GATHERED[package].items()
    )
    return {name: f"{module}:{name}" for module, names in modules for name in names.split()}


FROM_PROVIDERS = {
    "airflow.hooks": _gathered("hooks"),
    "airflow.operators": _gathered("operators", "sensors"),
    "airflow.operators.sensors": _gathered("sensors"),
    "airflow.sensors": _gathered("sensors"),
}
"""Names in Airflow's own packages that need a provider, and that `import *` therefore leaves out."""

ALL_MODULES: dict[str, Names] = {
    **MODULES,
    **{package: MODULES[package] | names for package, names in FROM_PROVIDERS.items()},
    **{f"airflow.{old}": {EVERYTHING: MODULE_PREFIX + new} for olds, new in MOVED.items() for old in olds.split()},
    **{
        MODULE_PREFIX + module: {old: _target(module, new) for old, new in names.items()}
        for module, names in REMOVED_NAMES.items()
    },
}

PROVIDER_PACKAGES = frozenset({"airflow.providers", *(MODULE_PREFIX + family for family in FAMILIES)})
"""The packages that providers are installed into."""

SERVED = PROVIDER_PACKAGES.union(path.rsplit(".", up)[0] for path in ALL_MODULES for up in range(path.count(".") + 1))

RESPELT = frozenset(MODULE_PREFIX + module for module in (*REMOVED_NAMES, *REMOVED_KEYWORDS, *EXTENDED))


def resolve(target: str) -> Any:
    path, _, name = target.partition(":")
    module = importlib.import_module(path)
    return attrgetter(name)(module) if name else module


def installed_folders(package: str) -> list[Path]:
    return [folder for entry in sys.path if (folder := Path(entry, *package.split("."))).is_dir()]
