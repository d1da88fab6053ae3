"""An operator that skips what follows it in every scheduled run but the latest."""

from backbeat.authoring.context import Context
from backbeat.authoring.timetables import as_rule
from backbeat.authoring.timezone import utcnow
from backbeat.operators.branch import BaseBranchOperator
from backbeat.rules.schedule import Bounds, Interval


class LatestOnlyOperator(BaseBranchOperator):
    """A run is the latest from the end of its interval until the next run is due. A manual run always goes on."""

    def choose_branch(self, context: Context) -> list[str]:
        return sorted(self.downstream_task_ids) if self._is_latest(context) else []

    def _is_latest(self, context: Context) -> bool:
        run, now = context["dag_run"], utcnow()
        if run.run_type == "manual" or run.data_interval_end is None:
            return True
        interval = Interval(run.data_interval_start, run.data_interval_end)
        following = as_rule(self.dag.timetable).next_run(interval, Bounds(None, None, catchup=True), now)
        return following is None or interval.end <= now <= following.interval.end
