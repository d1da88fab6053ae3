"""Backbeat runs Airflow DAG files on Celery, Redis and Postgres.

Each name is imported when it is first used, so `import backbeat` costs nothing. `__init__.pyi` has their types.
pytest is told to leave the package as it finds it, already imported: PYTEST_DONT_REWRITE.
"""

import importlib

_NAMES = {
    "authoring.assets": "Asset AssetAlias Dataset Metadata",
    "authoring.connection": "Connection",
    "authoring.context": "Context get_current_context",
    "authoring.dag": "DAG",
    "authoring.dag_decorator": "dag",
    "authoring.dag_run": "DagRun",
    "authoring.edges": "Label chain chain_linear cross_downstream",
    "authoring.enums": "TriggerRule WeightRule",
    "authoring.exceptions": "AirflowException AirflowFailException AirflowSkipException",
    "authoring.group_decorator": "task_group",
    "authoring.groups": "TaskGroup",
    "authoring.hook": "BaseHook",
    "authoring.notifier": "BaseNotifier",
    "authoring.operator": "BaseOperator",
    "authoring.params": "Param",
    "authoring.schedules": (
        "AssetOrTimeSchedule CronDataIntervalTimetable CronTriggerTimetable DeltaDataIntervalTimetable "
        "DeltaTriggerTimetable EventsTimetable MultipleCronTriggerTimetable"
    ),
    "authoring.sensor": "BaseSensorOperator PokeReturnValue",
    "authoring.task_instance": "TaskInstance",
    "authoring.templates": "literal",
    "authoring.timetables": "Timetable",
    "authoring.trigger": "BaseTrigger TriggerEvent",
    "authoring.variable": "Variable",
    "authoring.xcom_arg": "XComArg",
    "client": "Client",
    "operators.asset": "asset",
    "operators.bash": "BashOperator",
    "operators.branch": "BaseBranchOperator",
    "operators.decorators": "setup task teardown",
    "operators.empty": "EmptyOperator",
    "operators.latest_only": "LatestOnlyOperator",
    "operators.python": "BranchPythonOperator PythonOperator ShortCircuitOperator",
    "operators.sensors.bash": "BashSensor",
    "operators.sensors.external_task": "ExternalTaskSensor",
    "operators.sensors.file": "FileSensor",
    "operators.sensors.python": "PythonSensor",
    "operators.sensors.time": "DateTimeSensor DayOfWeekSensor TimeDeltaSensor TimeSensor",
    "operators.time_branch": "BranchDateTimeOperator BranchDayOfWeekOperator",
    "operators.trigger_dagrun": "TriggerDagRunOperator",
    "operators.virtualenv": "ExternalPythonOperator PythonVirtualenvOperator",
    "testing.dagbag": "DagBag",
}
_MODULES = {name: f"backbeat.{module}" for module, names in _NAMES.items() for name in names.split()}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'backbeat' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
