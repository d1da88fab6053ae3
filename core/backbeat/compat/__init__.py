"""Serves `airflow.*` imports from Backbeat's own objects, in processes that call `install`."""

import sys

from backbeat.compat.finder import AirflowFinder
from backbeat.compat.missing import MissingAirflowName, MissingProvider

__all__ = ["MissingAirflowName", "MissingProvider", "install"]


def install() -> None:
    """From now on `airflow` is Backbeat's in this process, even if Airflow is installed or was imported."""
    if any(isinstance(finder, AirflowFinder) for finder in sys.meta_path):
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "airflow"]:
        del sys.modules[name]
    sys.meta_path.insert(0, AirflowFinder())
