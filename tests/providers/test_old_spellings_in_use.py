"""Spellings of Airflow 1.10 that need a provider."""

import pytest

from backbeat.compat.lookup import Status, look_up
from backbeat.compat.names import FROM_PROVIDERS
from backbeat.providers import catalog

pytestmark = pytest.mark.timeout(900)


def test_a_class_that_a_package_gathered_is_known_to_need_its_provider():
    found = look_up("airflow.hooks.MsSqlHook")
    assert (found.status, found.provider) == (Status.NEEDS_PROVIDER, "microsoft-mssql")


@pytest.mark.full
def test_each_gathered_class_of_a_tested_provider_imports(python):
    names = (f"{package}.{name}" for package, names in FROM_PROVIDERS.items() for name in names)
    tested = [name for name in names if look_up(name).provider in catalog.tested_versions()]
    source = f"import pkgutil; print(sum(isinstance(pkgutil.resolve_name(name), type) for name in {tested}))"
    assert int(python(source)) == len(tested) > 30


@pytest.mark.full
def test_a_pod_takes_the_old_volume_classes(python):
    printed = python("""
        from airflow.contrib.kubernetes.volume import Volume
        from airflow.contrib.operators.kubernetes_pod_operator import KubernetesPodOperator
        from airflow.kubernetes.volume_mount import VolumeMount
        from kubernetes.client import ApiClient

        pod = KubernetesPodOperator(
            task_id="pod",
            volumes=[Volume(name="data", configs={"persistentVolumeClaim": {"claimName": "ours"}})],
            volume_mounts=[VolumeMount("data", mount_path="/data", sub_path=None, read_only=True)],
        )
        assert ApiClient().sanitize_for_serialization(pod.volumes + pod.volume_mounts) == [
            {"name": "data", "persistentVolumeClaim": {"claimName": "ours"}},
            {"name": "data", "mountPath": "/data", "readOnly": True},
        ]
        print("as in a manifest")
    """)
    assert printed.endswith("as in a manifest")
