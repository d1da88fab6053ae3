"""What a DAG can say about its dates and its runs."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from backbeat.authoring.dag_model import get_last_dagrun
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.moments import as_pendulum, in_utc
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.timetables import DataInterval, as_rule
from backbeat.rules.schedule import Bounds
from backbeat.rules.states import RunState

if TYPE_CHECKING:
    from pendulum import DateTime


class DagHistory:
    dag_id: str
    timetable: Any

    def following_schedule(self, dttm: datetime) -> DateTime | None:
        """The schedule's first logical date after this one."""
        moment = in_utc(dttm)
        run = as_rule(self.timetable).next_run(None, Bounds(moment, None, catchup=True), datetime.now(UTC))
        ticks = (run.interval.start, run.interval.end) if run else ()
        return as_pendulum(min((tick for tick in ticks if tick > moment), default=None))

    def previous_schedule(self, dttm: datetime) -> DateTime | None:
        """The schedule's last logical date before this one."""
        moment = in_utc(dttm)
        interval = as_rule(self.timetable).manual_interval(moment)
        return as_pendulum(max((tick for tick in (interval.start, interval.end) if tick < moment), default=None))

    def get_run_data_interval(self, run: DagRun) -> DataInterval:
        return DataInterval(run.data_interval_start, run.data_interval_end)

    def get_dagrun(self, execution_date: datetime | None = None, run_id: str | None = None) -> DagRun | None:
        return next(iter(DagRun.find(self.dag_id, run_id=run_id, logical_date=execution_date)), None)

    def get_last_dagrun(self, session: object = None, include_externally_triggered: bool = False) -> DagRun | None:
        return get_last_dagrun(self.dag_id, session, include_externally_triggered)

    def get_latest_execution_date(self, session: object = None) -> DateTime | None:
        run = DagRun.latest(self.dag_id)
        return as_pendulum(run.record.logical_date if run else None)

    def get_active_runs(self) -> list[DateTime]:
        """The logical dates of the runs that are running."""
        return [run.logical_date for run in DagRun.find(self.dag_id, state=RunState.RUNNING)]

    def get_num_active_runs(
        self, external_trigger: bool | None = None, only_running: bool = True, session: object = None
    ) -> int:
        states = (RunState.RUNNING,) if only_running else (RunState.RUNNING, RunState.QUEUED)
        return sum(len(DagRun.find(self.dag_id, state=one, external_trigger=external_trigger)) for one in states)

    def get_dagruns_between(self, start_date: datetime, end_date: datetime, session: object = None) -> list[DagRun]:
        return DagRun.find(self.dag_id, logical_start_date=start_date, logical_end_date=end_date)

    def get_is_paused(self) -> bool | None:
        record = current_runtime().get_dag(self.dag_id)
        return record.is_paused if record else None

    def get_is_active(self) -> bool:
        record = current_runtime().get_dag(self.dag_id)
        return record is not None and not record.is_stale

    latest_execution_date = property(get_latest_execution_date)
    is_paused = property(get_is_paused)
    is_active = property(get_is_active)
