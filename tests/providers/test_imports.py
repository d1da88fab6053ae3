"""Everything in the tested providers imports."""

import pytest

from backbeat.compat.lookup import look_up
from backbeat.compat.names import ALL_MODULES
from backbeat.compat.table import MODULES
from backbeat.providers.catalog import tested_versions as versions
from tests.providers import public_names

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

# Each needs a package that its provider does not require, on Airflow too.
NEED_MORE = {
    "amazon.aws.hooks.duckdb": "duckdb",
    "apache.hive.operators.hive_stats": "presto",
    "google.cloud.hooks.dataflow": "apache-beam",
    "google.cloud.operators.dataflow": "apache-beam",
    "google.cloud.sensors.dataflow": "apache-beam",
    "google.cloud.triggers.dataflow": "apache-beam",
    "google.cloud.hooks.spanner": "openlineage",
    "google.cloud.operators.spanner": "openlineage",
    "google.leveldb.hooks.leveldb": "plyvel",
    "google.leveldb.operators.leveldb": "plyvel",
    "snowflake.hooks.cortex_model": "common-ai",
}


def failures(printed):
    return dict(line.removeprefix("airflow.providers.").split(" ", 1) for line in printed.splitlines())


def test_every_hook_operator_and_sensor_module_imports(python, provided):
    [root] = provided.parent.glob("lib/*/site-packages/airflow")
    kinds = ("hooks", "operators", "sensors", "triggers", "decorators", "notifications", "secrets")
    files = [file for kind in kinds for file in root.glob(f"**/{kind}/**/[a-z]*.py")]
    assert len(files) > 400

    failed = failures(python(public_names.importing(".".join(f.relative_to(root.parent).parts)[:-3] for f in files)))

    assert {module: error for module, error in failed.items() if module not in NEED_MORE} == {}
    assert [module for module, package in NEED_MORE.items() if package not in failed.get(module, "")] == []


def test_every_name_that_public_dags_use_imports_and_is_looked_up_as_served(python):
    assert python(public_names.importing(public_names.TESTED)) == ""
    looked_up = python(f"""
        from backbeat.compat.lookup import look_up
        print(*{{look_up(name).status for name in {public_names.TESTED}}})
        print(look_up("airflow.providers.apache.hdfs.sensors.hdfs.HdfsSensor").status)
    """)
    assert looked_up.split() == ["served", "unsupported"]


def test_every_old_spelling_of_a_tested_provider_imports(python):
    old = [f"{module}.{name}" for module, names in ALL_MODULES.items() if module not in MODULES for name in names]
    failed = failures(python(public_names.importing(name for name in old if look_up(name).provider in versions())))
    # Two transfers from MySQL import mysqlclient, which only some machines can build.
    assert {name: error for name, error in failed.items() if "`mysqlclient`" not in error} == {}


def test_the_hints_name_the_providers_that_declare_those_types_and_decorators(python):
    wrong = python("""
        from airflow.providers_manager import ProvidersManager
        from backbeat.providers import catalog

        for name in catalog.tested_versions():
            data = ProvidersManager().providers[catalog.PACKAGE_PREFIX + name].data
            types = {each["connection-type"] for each in data.get("connection-types", ())}
            decorators = {each["name"] for each in data.get("task-decorators", ())}
            for hints, declared in ((catalog.BY_CONNECTION_TYPE, types), (catalog.BY_DECORATOR, decorators)):
                print(*(key for key, provider in hints.items() if provider == name and key not in declared))
    """)
    assert wrong == ""
