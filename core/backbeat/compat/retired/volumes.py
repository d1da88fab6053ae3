"""Airflow 1.10's classes for a pod's volumes, as functions that give Kubernetes' own objects."""

from collections.abc import Mapping
from typing import Any

from kubernetes.client import V1Volume, V1VolumeMount


def volume(name: str, configs: Mapping[str, Any]) -> Any:
    """`configs` has the keys of a manifest, such as `persistentVolumeClaim`."""
    fields = {key: field for field, key in V1Volume.attribute_map.items()}
    return V1Volume(name=name, **{fields.get(key, key): value for key, value in configs.items()})


def volume_mount(name: str, mount_path: str, sub_path: str | None, read_only: bool) -> Any:
    return V1VolumeMount(name=name, mount_path=mount_path, sub_path=sub_path, read_only=read_only)
