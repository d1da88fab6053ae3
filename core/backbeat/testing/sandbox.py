"""A throwaway installation: real Postgres, Redis, scheduler and worker, in a temporary home."""

import json
import os
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from backbeat.client import Client, Run
from backbeat.client.client import Moment
from backbeat.errors import InvalidInputError, NotFoundError
from backbeat.rules import connections as connection_texts
from backbeat.rules.graph import DEFAULT_POOL, UNMAPPED
from backbeat.settings import PRIVATE_VARIABLES, Settings
from backbeat.testing.folders import stand_in_for

POOL_SLOTS = 128
"""For each pool that a DAG names and the test has not made."""


class Sandbox:
    """Nothing in it reaches the database, the broker or the home that the settings name."""

    def __init__(self) -> None:
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="backbeat-")))
            self._dags_folder = home / "dags"
            self._dags_folder.mkdir()
            self.environment = {name: value for name, value in os.environ.items() if name not in PRIVATE_VARIABLES} | {
                "BACKBEAT_HOME": str(home),
                "BACKBEAT_DAGS_FOLDER": str(self._dags_folder),
                "BACKBEAT_PLUGINS_FOLDER": str(home / "plugins"),
                # So that a DAG which the tested one triggers runs too. Nothing here starts scheduled runs.
                "BACKBEAT_DAGS_ARE_PAUSED_AT_CREATION": "false",
            }
            self.client = stack.enter_context(Client(settings=Settings.load(self.environment)))
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def set_variables(self, variables: Mapping[str, Any]) -> None:
        """A value that is no string is stored as JSON."""
        for key, value in variables.items():
            self.client.set_variable(key, value if isinstance(value, str) else json.dumps(value))

    def set_connections(self, connections: Mapping[str, str | Mapping[str, Any]]) -> None:
        """Each is a URI, or a dict of its fields."""
        for conn_id, value in connections.items():
            if isinstance(value, str):
                self.client.set_connection(connection_texts.from_uri(conn_id, value))
            else:
                self.client.set_connection(connection_texts.from_json(conn_id, json.dumps(value)))

    def add(self, file: str | os.PathLike[str], dag_id: str | None = None) -> list[str]:
        """Load a DAG file, and give the ids of its DAGs, or only `dag_id`, which must be among them."""
        path = Path(file).absolute()
        if not path.is_file():
            raise NotFoundError(f"There is no DAG file {path}. Tasks run in other processes, which load their file.")
        stand_in = f"{path.stem.lstrip('.')}_{zlib.crc32(bytes(path)):08x}.py"
        (self._dags_folder / stand_in).write_text(stand_in_for(path), encoding="utf-8")
        self.client.sync()
        for problem in self.client.import_errors():
            if problem.filepath == stand_in:
                raise InvalidInputError(problem.error)
        dag_ids = [dag.dag_id for dag in self.client.dags() if dag.filepath == stand_in]
        self._make_pools(dag_ids)
        if dag_id is not None and dag_id not in dag_ids:
            raise NotFoundError.among("DAG", dag_id, dag_ids, f"{path}, when only its top level is run")
        return dag_ids if dag_id is None else [dag_id]

    def run(
        self, dag_id: str, logical_date: Moment | None, conf: dict[str, Any] | None, timeout: float | None = None
    ) -> Run:
        """Run a DAG to its end, and print its tasks' logs."""
        run = self.client.test(dag_id, logical_date, conf)
        try:
            return run.wait(timeout)
        finally:
            _print_logs(run)

    def _make_pools(self, dag_ids: list[str]) -> None:
        named = {task.pool for dag_id in dag_ids for task in self.client.graph(dag_id).tasks}
        for pool in named - {DEFAULT_POOL, *(pool.name for pool in self.client.pools())}:
            self.client.set_pool(pool, POOL_SLOTS)


def _print_logs(run: Run) -> None:
    for task in run.tasks():
        index = "" if task.map_index == UNMAPPED else f"[{task.map_index}]"
        print(f"--- {task.task_id}{index}: {task.state}")
        print(run.log(task.task_id, task.map_index) if task.try_number else "", end="")
    print(run.callback_log(), end="")
    print(f"=== {run.dag_id} {run.run_id}: {run.state}")
