"""What is stored about any DAG, as tasks see it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.moments import as_pendulum, record_date
from backbeat.authoring.no_database import Model
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.scopes import current_settings
from backbeat.rules.records import DagRecord
from backbeat.rules.states import RunType

if TYPE_CHECKING:
    from pendulum import DateTime


def get_last_dagrun(dag_id: str, session: object = None, include_externally_triggered: bool = False) -> DagRun | None:
    types = tuple(one for one in RunType if include_externally_triggered or one is not RunType.MANUAL)
    return DagRun.latest(dag_id, run_types=types)


class DagModel(metaclass=Model):
    last_parsed_time = record_date("parsed_at")

    def __init__(self, record: DagRecord) -> None:
        self.record = record
        self.dag_id = record.dag_id
        self.is_paused = record.is_paused
        self.is_stale = record.is_stale
        self.is_active = not record.is_stale
        self.relative_fileloc = record.filepath
        self.fileloc = str(current_settings().dags_folder / record.filepath)
        self.description = record.spec.description
        self.max_active_runs = record.spec.max_active_runs
        self.max_active_tasks = record.spec.max_active_tasks

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"

    @staticmethod
    def get_dagmodel(dag_id: str, session: object = None) -> DagModel | None:
        record = current_runtime().get_dag(dag_id)
        return DagModel(record) if record else None

    get_current = get_dagmodel

    @property
    def next_dagrun(self) -> DateTime | None:
        return as_pendulum(self.record.next_run.interval.start if self.record.next_run else None)

    @property
    def next_dagrun_create_after(self) -> DateTime | None:
        return as_pendulum(self.record.next_run.run_after if self.record.next_run else None)

    def get_is_paused(self, session: object = None) -> bool:
        return self.is_paused

    def set_is_paused(self, is_paused: bool, including_subdags: bool = True, session: object = None) -> None:
        current_runtime().set_paused(self.dag_id, is_paused)
        self.is_paused = is_paused

    def get_last_dagrun(self, session: object = None, include_externally_triggered: bool = False) -> DagRun | None:
        return get_last_dagrun(self.dag_id, session, include_externally_triggered)
