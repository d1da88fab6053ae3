"""Installing providers with their libraries, and without the Airflow that each of them requires.

pip cannot leave one dependency out. So providers are fetched alone to read what they need, then their libraries are
installed, and the providers themselves last: one whose libraries failed never looks installed.
"""

import difflib
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from backbeat.errors import BackbeatError, InvalidInputError
from backbeat.providers.catalog import AIRFLOW_VERSION, PACKAGE_PREFIX, listed_in, tested_versions
from backbeat.providers.environment import installed, needs_of, run_installer, versions_behind

# These compile against a system library, which many machines lack, and their providers work without them.
_COMPILED = {
    "mysqlclient": (
        "For it, install a C compiler, pkg-config and MySQL's or MariaDB's headers, and run this command again. "
        'Without it, a MySQL connection needs the extra {"client": "mysql-connector-python"}.'
    ),
    "requests-kerberos": (
        "HDFS needs it only for Kerberos. For it, install a C compiler and Kerberos's headers, "
        "and run this command again."
    ),
}


def install(names: Iterable[str], *, pinned: bool = True) -> list[str]:
    """Returns notes for the user. Unless `pinned`, libraries need not be at the versions that were tested."""
    wanted = [_requirement(name) for name in names]
    with TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(_constraints(wanted, pinned)))
        providers, libraries = _resolve(wanted, constraints)
        compiled = [need for need in libraries if need.name in _COMPILED]
        if not run_installer("-c", constraints, *(need for need in libraries if need not in compiled)):
            advice = " If the reason is a conflict of versions, try again with --unpinned." if pinned else ""
            raise BackbeatError(f"The providers' libraries were not installed, for the reason above.{advice}")
        failed = [need.name for need in compiled if not run_installer("-c", constraints, need, quietly=True)]
    if not run_installer("--no-deps", *(f"{name}=={version}" for name, version in providers.items())):
        raise BackbeatError("The providers were not installed, for the reason above.")
    return [*_untested(providers), *(f"{name} could not be built. {_COMPILED[name]}" for name in failed)]


def _requirement(text: str) -> Requirement:
    """From `postgres`, `cncf.kubernetes`, `amazon[aiobotocore]`, `http==6.5.0` or a package's whole name."""
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        wanted = None
    if wanted is None or wanted.url or wanted.marker:
        raise InvalidInputError(f"{text!r} is not a provider's name. `backbeat providers list` shows the tested ones.")
    wanted.name = PACKAGE_PREFIX + canonicalize_name(wanted.name).removeprefix(PACKAGE_PREFIX)
    return wanted


def _constraints(wanted: list[Requirement], pinned: bool) -> Iterator[str]:
    """What Backbeat, or an Airflow beside it, runs on stays as it is. Another library changes only if it must."""
    held = versions_behind(["backbeat", "apache-airflow"])
    yield from (f"{name}=={version}" for name, version in held.items())
    unpinned = {*held, *(need.name for need in wanted if need.specifier)}
    here = installed()
    for pin in map(Requirement, listed_in("tested.txt")):
        if pin.name not in unpinned and (pin.name.startswith(PACKAGE_PREFIX) or (pinned and pin.name not in here)):
            yield str(pin)


def _resolve(wanted: list[Requirement], constraints: Path) -> tuple[dict[str, str], list[Requirement]]:
    """The versions of these providers and of those that they need, and the libraries that all of them need."""
    ours = listed_in("airflow.in")
    providers: dict[str, Distribution] = {}
    needs = dict.fromkeys([*wanted, *map(Requirement, listed_in("assumed.in"))])
    done: set[Requirement] = set()
    while pending := [each for each in needs if _is_provider(each) and each.name not in ours and each not in done]:
        providers |= _fetch([each for each in pending if each.name not in providers], constraints)
        for each in pending:
            needs |= dict.fromkeys(_needs_of(providers[each.name], each))
        done.update(pending)
    if not providers:
        raise InvalidInputError("The standard provider is part of Backbeat, so there is nothing to install.")
    libraries = [each for each in needs if not _is_provider(each) and each.name not in ours]
    return {name: provider.version for name, provider in providers.items()}, libraries


def _is_provider(need: Requirement) -> bool:
    return need.name.startswith(PACKAGE_PREFIX)


def _fetch(wanted: list[Requirement], constraints: Path) -> dict[str, Distribution]:
    folder = mkdtemp(dir=constraints.parent)
    if wanted and not run_installer(
        "--quiet", "--no-deps", "--no-compile", "--target", folder, "-c", constraints, *wanted
    ):
        names = [each.name.removeprefix(PACKAGE_PREFIX) for each in wanted]
        tested = tested_versions()
        nearest = [near for name in names if name not in tested for near in difflib.get_close_matches(name, tested, 1)]
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise BackbeatError(f"Could not fetch {', '.join(names)}, for the reason above. Nothing was changed.{hint}")
    return installed([folder])


def _needs_of(provider: Distribution, wanted: Requirement) -> Iterator[Requirement]:
    name = wanted.name.removeprefix(PACKAGE_PREFIX)
    if provider.version not in wanted.specifier:
        raise BackbeatError(f"Another provider needs {name}{wanted.specifier}, not {provider.version}. Name that too.")
    for need in needs_of(provider, wanted.extras):
        if need.name == "apache-airflow" and AIRFLOW_VERSION not in need.specifier:
            raise BackbeatError(
                f"{name} {provider.version} needs Airflow{need.specifier}, and Backbeat stands in for "
                f"{AIRFLOW_VERSION}. Name an older version: '{name}<{provider.version}'."
            )
        if need.name == "hdfs" and "kerberos" in need.extras:
            need.extras.remove("kerberos")
            yield Requirement("requests-kerberos")
        yield need


def _untested(providers: dict[str, str]) -> Iterator[str]:
    tested = tested_versions()
    for package, version in sorted(providers.items()):
        if tested.get(name := package.removeprefix(PACKAGE_PREFIX)) != version:
            yield f"{name} {version} is untested with Backbeat. `backbeat check` shows whether your DAGs load with it."
