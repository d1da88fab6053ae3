"""Small functions of Airflow's that only providers call."""

import functools
import hashlib
import importlib
import os
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

from backbeat.authoring import policies

md5 = functools.partial(hashlib.md5, usedforsecurity=False)


@contextmanager
def patch_environ(new_env_variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in new_env_variables if name in os.environ}
    os.environ.update(new_env_variables)
    try:
        yield
    finally:
        for name in new_env_variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def iter_namespace(ns: ModuleType) -> Iterator[pkgutil.ModuleInfo]:
    return pkgutil.iter_modules(ns.__path__, f"{ns.__name__}.")


def pod_mutation_hook(pod: object) -> None:
    """Has `airflow_local_settings` change a pod before it is made, if that module is there and wishes to."""
    if policies.has_local_settings():
        local_settings = importlib.import_module(policies.MODULE)
        if hasattr(local_settings, "pod_mutation_hook"):
            local_settings.pod_mutation_hook(pod)
