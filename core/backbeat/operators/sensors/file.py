"""A sensor that waits for a file on the worker's own file system."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from backbeat.authoring.connection import Connection, ConnectionNotFound
from backbeat.authoring.context import Context
from backbeat.authoring.hook import BaseHook
from backbeat.authoring.logs import say
from backbeat.authoring.sensor import BaseSensorOperator, SensorArguments, resolve_deferrable
from backbeat.operators.triggers import FileTrigger, has_file

DEFAULT_CONN_ID = "fs_default"


class FSHook(BaseHook):
    """A base folder: the `path` in a connection's extra. `fs_default` is the root unless someone defines it."""

    def __init__(self, fs_conn_id: str = DEFAULT_CONN_ID, *, conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        try:
            self.conn = self.get_connection(conn_id or fs_conn_id)
        except ConnectionNotFound as missing:
            if missing.conn_id != DEFAULT_CONN_ID:
                raise
            self.conn = Connection(DEFAULT_CONN_ID, "fs", extra={"path": "/"})
        self.basepath = str(self.conn.extra_dejson.get("path", ""))

    def get_path(self) -> str:
        return self.basepath


class FileSensor(BaseSensorOperator):
    """`filepath` may be a glob pattern. A folder counts once there is a file in it."""

    template_fields: Collection[str] = ("filepath", "fs_conn_id")

    def __init__(
        self,
        *,
        filepath: str,
        fs_conn_id: str = DEFAULT_CONN_ID,
        recursive: bool = False,
        deferrable: bool | None = None,
        start_from_trigger: bool = False,
        **kwargs: Unpack[SensorArguments],
    ) -> None:
        """`start_from_trigger` saves Airflow a slow task start. Here the task starts, and defers at once."""
        super().__init__(**kwargs)
        self.filepath = filepath
        self.fs_conn_id = fs_conn_id
        self.recursive = recursive
        self.deferrable = resolve_deferrable(deferrable)

    @cached_property
    def path(self) -> str:
        return str(Path(FSHook(self.fs_conn_id).get_path(), self.filepath))

    def poke(self, context: Context) -> bool:
        say(f"Looking for {self.path}")
        return has_file(self.path, self.recursive)

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        if not self.poke(context):
            trigger = FileTrigger(self.path, self.recursive, self.poke_interval)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=self.timeout)
        return None

    def execute_complete(self, context: Context, event: Any = None) -> None:
        say(f"Found {self.path}")
