"""The web server's installation."""

from backbeat.engine.errands import WorkersTimetable
from backbeat.installation import Installation
from backbeat.rules.records import DagRecord


class WithoutParser(Installation):
    """A timetable class of the user's is evaluated by a worker, so the web server needs no DAG folder."""

    def custom_timetable(self, dag: DagRecord) -> WorkersTimetable:
        return WorkersTimetable(self.engine, dag.dag_id)
