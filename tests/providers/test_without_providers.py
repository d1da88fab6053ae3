"""What holds in the tests' own environment, which has no provider."""

import json
import sys
from pathlib import Path

import pytest

from backbeat.compat.lookup import Status, look_up
from backbeat.providers import catalog
from tests.providers import public_names
from tests.support import programs

HERE = Path(sys.executable).parent


def test_every_name_of_airflows_own_that_public_dags_use_imports(python_in):
    assert python_in(HERE, public_names.importing(public_names.CORE)) == ""


def test_every_providers_name_gives_the_command_that_a_look_up_gives(python_in):
    names = public_names.TESTED + public_names.OTHER
    expected = [
        f"{name} The provider {look_up(name).provider} is not installed. {look_up(name).remedy}" for name in names
    ]
    assert python_in(HERE, public_names.importing(names)).splitlines() == expected
    assert {look_up(name).provider for name in public_names.TESTED} <= set(catalog.tested_versions())


@pytest.mark.parametrize(
    ("use", "provider"),
    [
        ("import airflow.providers.apache.hive", "apache-hive"),
        ("from airflow.providers import amazon", "amazon"),
        ("from airflow.hooks.S3_hook import S3Hook", "amazon"),
        ("from airflow.decorators import task; task.kubernetes", "cncf-kubernetes"),
        ("from airflow.models import Connection; Connection('db', 'postgres').get_hook()", "postgres"),
    ],
)
def test_a_missing_provider_gives_the_command_to_run(python_in, use, provider):
    assert f"`backbeat providers install {provider}`" in python_in(HERE, f"try: {use}\nexcept Exception as e: print(e)")


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("airflow", Status.SERVED),
        ("airflow.models.Variable.get", Status.SERVED),
        ("airflow.exceptions.AirflowSkipException", Status.SERVED),
        ("airflow.providers.standard.operators.bash.BashOperator", Status.SERVED),
        ("airflow.exceptions.Nonsense", Status.UNSUPPORTED),
        ("airflow.nonsense.Thing", Status.UNSUPPORTED),
        ("airflow.sdk.AssetWatcher", Status.UNSUPPORTED),
        ("airflow.settings.Session", Status.NO_DATABASE),
        ("airflow.models.SlaMiss", Status.NO_DATABASE),
        ("airflow.contrib.hooks.gcs_hook", Status.NEEDS_PROVIDER),
    ],
)
def test_a_look_up_says_what_an_import_would_come_to(name, status):
    assert look_up(name).status is status


def test_using_a_feature_that_only_imports_fails_with_what_to_do(python_in):
    printed = python_in(
        HERE,
        """
        from airflow.providers.standard.operators.hitl import ApprovalOperator
        try: ApprovalOperator(task_id="ask")
        except ImportError as error: print(error)
        """,
    )
    assert printed.startswith("Backbeat does not have ApprovalOperator. Wait for a person's answer with a sensor")


def test_the_list_shows_tested_versions_that_are_not_installed(tmp_path):
    listed = programs.backbeat("providers", "list", "-o", "json", env=programs.environment(tmp_path))
    rows = {row["package_name"]: row for row in json.loads(listed.stdout)}
    assert set(rows) > set(catalog.listed_in("tested.in"))
    assert all(row["tested"] and row["version"] is None for row in rows.values())


@pytest.mark.parametrize("name", ["--pre", "../postgres", "postgres @ file:///tmp/x.whl", "postgres amazon", ""])
def test_what_is_not_a_name_never_reaches_the_installer(tmp_path, name):
    refused = programs.backbeat("providers", "install", "--", name, env=programs.environment(tmp_path), check=False)
    assert refused.returncode == 1
    assert refused.stderr.startswith(f"Error: {name!r} is not a provider's name.")


def test_the_providers_pins_agree_with_backbeats_own():
    def pins(lines):
        return dict(line.split("==") for line in lines if "==" in line and ";" not in line)

    ours, theirs = (
        pins((programs.ROOT / "constraints.txt").read_text().splitlines()),
        pins(catalog.listed_in("tested.txt")),
    )
    assert "sqlalchemy" in ours.keys() & theirs.keys()
    assert {name: ours[name] for name in ours if theirs.get(name, ours[name]) != ours[name]} == {}, "Run `make pins`."
