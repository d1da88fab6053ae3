"""`backbeat import-airflow`: bringing over what an Airflow database holds."""

from collections.abc import Callable

from backbeat.client import Client
from backbeat.errors import NotFoundError
from backbeat.importing.database import AirflowDatabase, open_database
from backbeat.importing.history import History
from backbeat.importing.report import Report
from backbeat.importing.resources import Resources
from backbeat.importing.transfer import Options, Transfer

__all__ = ["Import", "Options", "Report", "open_database"]


class Import:
    """Making one reads and checks all that could refuse it, before anything is written."""

    def __init__(self, database: AirflowDatabase, options: Options) -> None:
        self.options = options
        self.history = History(database)
        self.resources = Resources(database, options.fernet_key)
        known = {dag.dag_id: dag for dag in self.history.dags()}
        for dag_id in options.dag_ids:
            if dag_id not in known:
                raise NotFoundError.among("DAG", dag_id, known, where="Airflow's database")
        self.dags = [known[dag_id] for dag_id in dict.fromkeys(options.dag_ids or known)]
        self.run_count = sum(dag.finished_runs for dag in self.dags)

    def into(self, client: Client, on_runs: Callable[[int], object] = lambda _count: None) -> Report:
        """Each batch of runs commits by itself, so an import that was cut short carries on when it is repeated."""
        transfer = Transfer(self.history, self.options, client, on_runs)
        # First, as DAG files may read them at their top level.
        transfer.resources(self.resources)
        client.sync()
        for dag in self.dags:
            transfer.dag(dag)
        return transfer.report
