"""What importing an `airflow.*` name would come to, found without importing any provider."""

import re
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from backbeat.authoring import no_database
from backbeat.compat.missing import remedy_for
from backbeat.compat.names import ALL_MODULES, SERVED, installed_folders, resolve
from backbeat.compat.table import EVERYTHING
from backbeat.providers.catalog import MODULE_PREFIX, install_command, provider_of


class Status(StrEnum):
    SERVED = auto()
    NEEDS_PROVIDER = auto()
    UNSUPPORTED = auto()
    NO_DATABASE = auto()
    """It imports, but a query through it fails."""


class Finding(NamedTuple):
    status: Status
    provider: str | None = None
    remedy: str = ""


def look_up(dotted_name: str) -> Finding:
    """For a module, or a name in one. In an installed provider, only the module is looked for."""
    if provider := provider_of(dotted_name):
        return _in_provider(provider, dotted_name)
    module, name = _split(dotted_name)
    names = ALL_MODULES.get(module, {})
    everything = names.get(EVERYTHING, "")
    if everything.startswith(MODULE_PREFIX):
        return look_up(everything)
    target_module, _, target_name = names.get(name, "").partition(":")
    if target_module.startswith("airflow."):
        return look_up(target_module)
    if target_module == "backbeat.compat.orm":
        return Finding(Status.NO_DATABASE, remedy=no_database.remedy_for(target_name))
    found = name in ("", "*") or target_module or (everything and hasattr(resolve(everything), name))
    return Finding(Status.SERVED) if found and target_module != "backbeat.compat.absent" else _unsupported(dotted_name)


def _in_provider(provider: str, dotted_name: str) -> Finding:
    root = MODULE_PREFIX + provider.replace("-", ".")
    folders = [folder for folder in installed_folders(root) if (folder / "__init__.py").is_file()]
    if not folders:
        return Finding(Status.NEEDS_PROVIDER, provider, f"Run `{install_command([provider])}`.")
    module, name = _split(dotted_name)
    names = ALL_MODULES.get(module, {})
    ours = not name or name in names or EVERYTHING in names
    if ours or _has_module(folders[0], dotted_name.removeprefix(root).split(".")[1:]):
        return Finding(Status.SERVED, provider)
    return Finding(Status.UNSUPPORTED, provider, f"The installed {provider} provider has no such module.")


def _split(dotted_name: str) -> tuple[str, str]:
    """The longest module of the tables that it begins with, and the name that follows, if any."""
    module, name = dotted_name, ""
    while module and module not in SERVED:
        module, _, name = module.rpartition(".")
    return module, name


def _has_module(package: Path, parts: list[str]) -> bool:
    if not parts or parts[0] == "*" or (package / f"{parts[0]}.py").is_file():
        return True
    if (package / parts[0]).is_dir():
        return _has_module(package / parts[0], parts[1:])
    init = package / "__init__.py"
    return init.is_file() and re.search(rf"\b{re.escape(parts[0])}\b", init.read_text("utf-8")) is not None


def _unsupported(dotted_name: str) -> Finding:
    return Finding(Status.UNSUPPORTED, remedy=remedy_for(dotted_name))
