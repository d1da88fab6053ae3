"""Providers by name. A name is what follows `apache-airflow-providers-`, such as `cncf-kubernetes`."""

from collections.abc import Iterable
from pathlib import Path

AIRFLOW_VERSION = "3.1.0"
"""What providers are told that they run on."""

PACKAGE_PREFIX = "apache-airflow-providers-"
MODULE_PREFIX = "airflow.providers."

FAMILIES = frozenset({"apache", "atlassian", "cncf", "common", "dbt", "ibm", "microsoft"})
"""The first halves of the names that have two."""

# Only an installed provider can say what it has. These name the one to install, for the commonest things.
BY_CONNECTION_TYPE = {
    **{name: name for name in ("docker", "ftp", "http", "jdbc", "mysql", "odbc", "oracle", "postgres", "sftp")},
    **{name: name for name in ("slack", "smtp", "snowflake", "sqlite", "ssh", "trino")},
    **dict.fromkeys(("aws", "athena", "redshift"), "amazon"),
    **dict.fromkeys(("google_cloud_platform", "gcpbigquery"), "google"),
    **dict.fromkeys(("hive_cli", "hive_metastore", "hiveserver2"), "apache-hive"),
    "kubernetes": "cncf-kubernetes",
    "mssql": "microsoft-mssql",
    "spark": "apache-spark",
}
BY_DECORATOR = {
    "docker": "docker",
    "kubernetes": "cncf-kubernetes",
    "kubernetes_cmd": "cncf-kubernetes",
    "pyspark": "apache-spark",
    "sftp_sensor": "sftp",
    "snowpark": "snowflake",
    "sql": "common-sql",
}


def provider_of(module: str) -> str | None:
    """The provider that a dotted name lies in. The standard provider is Backbeat's own, and does not count."""
    if not module.startswith(MODULE_PREFIX):
        return None
    parts = module.removeprefix(MODULE_PREFIX).split(".")
    length = 2 if parts[0] in FAMILIES else 1
    return "-".join(parts[:length]) if parts[0] != "standard" and len(parts) >= length else None


def install_command(names: Iterable[str]) -> str:
    return f"backbeat providers install {' '.join(sorted(set(names)))}"


def listed_in(filename: str) -> list[str]:
    """The requirements in one of this folder's files."""
    lines = Path(__file__).with_name(filename).read_text().splitlines()
    return [line for line in lines if line[:1].isalnum()]


def tested_versions() -> dict[str, str]:
    pins = (line.partition("==") for line in listed_in("tested.txt") if line.startswith(PACKAGE_PREFIX))
    return {package.removeprefix(PACKAGE_PREFIX): version for package, _, version in pins}
