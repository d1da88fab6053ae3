"""Tasks have no database session. A file that names Airflow's tables loads, and a query says what to use."""

from typing import Any, NoReturn

from backbeat.errors import BackbeatError

_RUNS = "Use DagRun.find(...), or `backbeat dags list-runs`."
_TASKS = "Use dag_run.get_task_instances(), ti.set_state(...) or clear_task_instances(...)."
_DAGS = "Use DagModel.get_dagmodel(dag_id), or `backbeat dags list`."
_ERRORS = "Use `backbeat dags list-import-errors`."

_REMEDIES = {
    "DagRun": _RUNS,
    **dict.fromkeys(("TaskInstance", "TaskFail", "TaskReschedule", "RenderedTaskInstanceFields", "Trigger"), _TASKS),
    **dict.fromkeys(("DagModel", "DagTag", "DagCode", "DagPickle", "SerializedDagModel"), _DAGS),
    **dict.fromkeys(("ImportError", "ParseImportError", "DagWarning"), _ERRORS),
    "XCom": "Use ti.xcom_pull(...) or XCom.get_one(...).",
    "Variable": "Use Variable.get(key) and Variable.set(key, value), or `backbeat variables`.",
    "Connection": "Use BaseHook.get_connection(conn_id), or `backbeat connections`.",
    "Pool": "Use `backbeat pools`.",
    "Job": "Use `backbeat health`.",
    "Log": "Use the REST API's event logs.",
    "SlaMiss": "Use the DAG's sla_miss_callback.",
}
_GENERAL = "Use DagRun.find(...), dag_run.get_task_instances(), XCom.get_one(...) or the REST API."


class NoDatabaseError(BackbeatError):
    def __init__(self, model: str | None = None) -> None:
        purpose = f" to query {model} with" if model else ""
        super().__init__(f"Backbeat gives tasks no database session{purpose}. {remedy_for(model)}")


def remedy_for(model: str | None) -> str:
    return _REMEDIES.get(model or "", _GENERAL)


class Column:
    """What `DagRun.state` and its like give. It can be kept and compared, as files do at their top level."""

    def __init__(self, model: str) -> None:
        self.model = model

    def __getattr__(self, name: str) -> "Column":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def _combined(self, other: object = None) -> Any:
        return self

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __invert__ = _combined
    __hash__ = object.__hash__

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise NoDatabaseError(self.model)

    # SQLAlchemy's `select` and `func` call it.
    __clause_element__ = __call__


class Model(type):
    """The metaclass of what is a table in Airflow."""

    def __getattribute__(cls, name: str) -> Any:
        value = super().__getattribute__(name)
        return Column(cls.__name__) if isinstance(value, property) else value

    def __getattr__(cls, name: str) -> Any:
        # SQLAlchemy probes for `is_clause_element`, and would take a column for a yes.
        if name != "__clause_element__" and name.startswith(("_", "is_clause")):
            raise AttributeError(name)
        return Column(cls.__name__)
