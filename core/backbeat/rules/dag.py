"""A DAG's own settings, as plain data.

Unlike the graph they have no versions, so `start_date=datetime.now()` makes no new version at each parse.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct

from backbeat.rules.graph import Graph
from backbeat.rules.schedule import AssetCondition, Bounds, Never, Schedule


class ParamSpec(Struct, frozen=True, omit_defaults=True):
    default: Any = UNSET
    """A JSON value; UNSET if every run must give one."""
    schema: dict[str, Any] = {}
    description: str | None = None


class DagSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Durations are seconds."""

    dag_id: str
    dialect: Literal["airflow2", "airflow3", "backbeat"]
    """Whose defaults and dates it follows."""

    schedule: Schedule = Never()
    assets: AssetCondition | None = None
    timezone: str = "UTC"
    """An IANA name, or a fixed offset such as +05:30."""
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool = False
    task_dates: dict[str, tuple[datetime | None, datetime | None]] = {}
    """The first and last logical date of each task whose own dates are narrower than the DAG's."""

    max_active_runs: int
    max_active_tasks: int
    dagrun_timeout: float | None = None
    max_consecutive_failed_dag_runs: int = 0
    fail_fast: bool = False
    is_paused_upon_creation: bool = True
    params: dict[str, ParamSpec] = {}
    callbacks: frozenset[Literal["success", "failure", "sla_miss"]] = frozenset()

    display_name: str | None = None
    description: str | None = None
    doc_md: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.start_date, self.end_date, self.catchup)


class ParsedDag(Struct, frozen=True):
    spec: DagSpec
    graph: Graph


class ParsedFile(Struct, frozen=True):
    """What one evaluation of a DAG file gave."""

    filepath: str
    """Relative to the DAG folder, which each host may mount elsewhere."""
    source: str = ""
    dags: tuple[ParsedDag, ...] = ()
    error: str | None = None
    """The first line names the file, the line and the cause. A traceback of the user's code may follow."""
