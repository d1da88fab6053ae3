"""The Python environment that Backbeat runs in: what it holds, and adding to it."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib.metadata import Distribution, distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from backbeat.errors import BackbeatError
from backbeat.providers.catalog import PACKAGE_PREFIX


def installed(path: list[str] = sys.path) -> dict[str, Distribution]:
    """By canonical name. Of two with one name, it is the one that Python imports."""
    return {canonicalize_name(each.name): each for each in reversed([*distributions(path=path)]) if each.name}


def installed_providers() -> dict[str, str]:
    """The version of each, by its short name."""
    providers = {name: each for name, each in installed().items() if name.startswith(PACKAGE_PREFIX)}
    return {name.removeprefix(PACKAGE_PREFIX): each.version for name, each in providers.items()}


def needs_of(package: Distribution, extras: Collection[str]) -> Iterator[Requirement]:
    """What it requires on this machine, with canonical names and no markers."""
    for need in map(Requirement, package.requires or ()):
        if need.marker is None or any(need.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            need.name, need.marker = canonicalize_name(need.name), None
            yield need


def versions_behind(roots: Iterable[str]) -> dict[str, str]:
    """The installed versions of these packages, and of all that they depend on."""
    here, pending = installed(), [Requirement(root) for root in roots]
    seen: set[Requirement] = set()
    while pending:
        if (need := pending.pop()) not in seen and need.name in here:
            seen.add(need)
            pending += needs_of(here[need.name], need.extras)
    return {need.name: here[need.name].version for need in seen}


def run_installer(*arguments: object, quietly: bool = False) -> bool:
    """Whether it succeeded. Its output goes to standard error."""
    output = subprocess.DEVNULL if quietly else sys.stderr
    command = [*_installer(), *map(str, arguments)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output).returncode == 0


def _installer() -> list[str]:
    """pip where the environment has it, so that its index settings apply. Those that uv makes have none."""
    if importlib.util.find_spec("pip"):
        # The conflict that it would report is that Airflow is not installed.
        return [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-warn-conflicts"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise BackbeatError(f"There is neither pip nor uv to install with. Run `{sys.executable} -m ensurepip` first.")
