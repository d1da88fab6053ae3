"""The DAG classes that `airflow` and `airflow.sdk` export. They differ from Backbeat's own only in their dialect."""

import ast
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from backbeat.authoring.dag import DAG
from backbeat.authoring.dag_decorator import DagDecorator
from backbeat.authoring.dialects import AIRFLOW2, AIRFLOW3, Dialect
from backbeat.authoring.scopes import current_settings

_AIRFLOW3_MODULES = ("airflow.sdk.", "airflow.providers.standard.")


class AirflowDAG(DAG):
    """It follows Airflow 3 if its file's own text imports something that only Airflow 3 has."""

    def _choose_dialect(self) -> Dialect:
        settings = current_settings()
        dialect = AIRFLOW3 if (settings.airflow_version or self._written_for()) == 3 else AIRFLOW2
        given = {
            "default_catchup": settings.catchup_by_default,
            "create_cron_data_intervals": settings.create_cron_data_intervals,
            "create_delta_data_intervals": settings.create_delta_data_intervals,
        }
        return structs.replace(dialect, **{name: value for name, value in given.items() if value is not None})

    def _written_for(self) -> int:
        try:
            return 3 if imports_airflow3(Path(self.fileloc).read_bytes()) else 2
        except OSError:  # Typed at a prompt.
            return 2


class SdkDAG(AirflowDAG):
    def _written_for(self) -> int:
        return 3


@lru_cache(maxsize=1)
def imports_airflow3(source: bytes) -> bool:
    if b"sdk" not in source and b"standard" not in source:
        return False
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if any(f"{package}{alias.name}.".startswith(_AIRFLOW3_MODULES) for alias in node.names):
                return True
    return False


airflow_dag = DagDecorator(AirflowDAG)
sdk_dag = DagDecorator(SdkDAG)
