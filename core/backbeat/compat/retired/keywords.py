"""Each function takes a removed keyword's value, and gives the arguments that mean the same today."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from backbeat.errors import InvalidInputError

Arguments = dict[str, Any]
Keywords = Mapping[str, str | Callable[[Any], Arguments]]

_RESOURCE_NAMES = {"gpu": "nvidia.com/gpu", "ephemeral_storage": "ephemeral-storage"}


def delegate_to(account: str) -> Arguments:
    raise InvalidInputError(f"Google's provider no longer has `delegate_to`. Try impersonation_chain={account!r}.")


def ssh_timeout(seconds: int) -> Arguments:
    return {"conn_timeout": seconds, "cmd_timeout": seconds}


def auto_remove(value: bool | str) -> Arguments:
    return {"auto_remove": {True: "success", False: "never"}[value] if isinstance(value, bool) else value}


def docker_volumes(volumes: Iterable[str]) -> Arguments:
    return {"mounts": [_mount(volume) for volume in volumes]}


def _mount(volume: str) -> Arguments:
    match volume.split(":"):
        case [source, target, *mode] if mode in ([], ["rw"], ["ro"]):
            kind = "bind" if "/" in source or "{{" in source else "volume"
            return {"source": source, "target": target, "type": kind, "read_only": mode == ["ro"]}
    raise InvalidInputError(f"The volume {volume!r} is not SOURCE:TARGET[:ro]. Give it in `mounts` instead.")


def is_delete_operator_pod(delete: bool) -> Arguments:
    """Today's operator takes this keyword and ignores it."""
    return {"on_finish_action": "delete_pod" if delete else "keep_pod"}


def pod_resources(resources: Any) -> Arguments:
    """Kubernetes' own object, a dict shaped like it, or one with keys such as `request_cpu` and `limit_memory`."""
    if not isinstance(resources, dict):
        return {"container_resources": resources}
    from kubernetes.client import V1ResourceRequirements

    amounts = {name: dict(resources.get(name) or {}) for name in ("requests", "limits")}
    for key in resources.keys() - amounts:
        kind, _, name = key.partition("_")
        if f"{kind}s" not in amounts:
            raise InvalidInputError(f"`resources` has no key {key!r}. Give the pod's needs in `container_resources`.")
        if resources[key] is not None:
            amounts[f"{kind}s"][_RESOURCE_NAMES.get(name, name)] = resources[key]
    return {"container_resources": V1ResourceRequirements(**amounts)}
