"""What installed providers declare through their entry points: hooks, SQL dialects and task decorators."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple, TypeVar

from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.helpers import import_string
from backbeat.providers.catalog import BY_CONNECTION_TYPE, BY_DECORATOR, install_command

T = TypeVar("T")


class ProviderInfo(NamedTuple):
    version: str
    data: dict[str, Any]


class HookInfo(NamedTuple):
    connection_type: str
    hook_class_name: str
    package_name: str


class DialectInfo(NamedTuple):
    name: str
    dialect_class_name: str
    provider_name: str


class ProvidersManager:
    """Importing a hook is left until one is asked for."""

    @property
    def providers(self) -> dict[str, ProviderInfo]:
        return _installed()

    @property
    def hooks(self) -> dict[str, HookInfo]:
        return {
            each["connection-type"]: HookInfo(each["connection-type"], each["hook-class-name"], package)
            for package, each in _declared("connection-types")
        }

    @property
    def dialects(self) -> dict[str, DialectInfo]:
        return {
            each["dialect-type"]: DialectInfo(each["dialect-type"], each["dialect-class-name"], package)
            for package, each in _declared("dialects")
        }


def hook_class_for(conn_type: str | None) -> Any:
    if not conn_type:
        raise AirflowException("A connection needs a type to have a hook.")
    if hook := _find(conn_type, lambda: ProvidersManager().hooks):
        return import_string(hook.hook_class_name)
    raise AirflowException(f"Unknown hook type {conn_type!r}. {_remedy(BY_CONNECTION_TYPE.get(conn_type))}")


def task_decorator(name: str) -> Any:
    if path := _find(name, lambda: {each["name"]: each["class-name"] for _, each in _declared("task-decorators")}):
        return import_string(path)
    raise AttributeError(f"There is no @task.{name}. {_remedy(BY_DECORATOR.get(name))}")


def _remedy(provider: str | None) -> str:
    return f"Install its provider: `{install_command([provider])}`." if provider else "No installed provider has it."


def _find(key: str, declared: Callable[[], Mapping[str, T]]) -> T | None:
    if key not in declared():
        _installed.cache_clear()  # This process may be a fork of one that is older than the provider.
    return declared().get(key)


def _declared(kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((package, each) for package, info in _installed().items() for each in info.data.get(kind, ()))


@cache
def _installed() -> dict[str, ProviderInfo]:
    """Backbeat is the standard provider, even if an Airflow beside it has brought Apache's."""
    entries = entry_points(group="apache_airflow_provider")
    found = (
        ProviderInfo(entry.dist.version, entry.load()())
        for entry in entries
        if entry.dist and not entry.module.startswith("airflow.providers.standard.")
    )
    return {info.data["package-name"]: info for info in found}
