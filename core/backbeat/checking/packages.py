"""Whether a module is installed, and which package would bring it."""

import re
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec

# Packages that are not named after their module, and those whose name projects also give to a folder.
PACKAGES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "cosmos": "astronomer-cosmos",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python-headless",
    "dagfactory": "dag-factory",
    "dateutil": "python-dateutil",
    "dbt": "dbt-core",
    "docker": "docker",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "elasticsearch": "elasticsearch",
    "fitz": "pymupdf",
    "git": "gitpython",
    "github": "pygithub",
    "google": "google-api-core",
    "google.auth": "google-auth",
    "google.cloud.exceptions": "google-cloud-core",
    "google.cloud.orchestration": "google-cloud-orchestration-airflow",
    "google.cloud.secretmanager": "google-cloud-secret-manager",
    "google.genai": "google-genai",
    "google.generativeai": "google-generativeai",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "great_expectations": "great-expectations",
    "jwt": "pyjwt",
    "kafka": "kafka-python",
    "kubernetes": "kubernetes",
    "mlflow": "mlflow",
    "mysql": "mysql-connector-python",
    "MySQLdb": "mysqlclient",
    "opensearchpy": "opensearch-py",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "sklearn": "scikit-learn",
    "slack": "slack-sdk",
    "slugify": "python-slugify",
    "snowflake": "snowflake-connector-python",
    "snowflake.snowpark": "snowflake-snowpark-python",
    "snowflake.sqlalchemy": "snowflake-sqlalchemy",
    "telegram": "python-telegram-bot",
    "yaml": "pyyaml",
}

# Below each of these, every package is named after that many parts of its module's path.
_FAMILIES = {"google.cloud": 3, "azure.storage": 3, "azure.keyvault": 3, "azure.mgmt": 3, "azure": 2}


@cache
def is_installed(name: str) -> bool:
    """Nothing is imported, so only a namespace such as `google.cloud` is looked into."""
    top, *parts = name.split(".")
    if top in sys.stdlib_module_names or top in sys.modules:
        return True
    spec = find_spec(top)
    for part in parts:
        if spec is None or spec.origin is not None:
            break
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec is not None


def package_for(name: str) -> str:
    parts = name.split(".")
    for prefix in (".".join(parts[:length]) for length in (3, 2, 1)):
        if prefix in PACKAGES:
            return PACKAGES[prefix]
        if prefix in _FAMILIES:
            return re.sub(r"_v\d\w*$", "", "-".join(parts[: _FAMILIES[prefix]])).replace("_", "-")
    return parts[0].replace("_", "-")
