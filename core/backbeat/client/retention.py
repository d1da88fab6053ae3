"""Removing old history."""

from collections.abc import Sequence
from datetime import datetime

from backbeat.client.operations import Operations, operation
from backbeat.engine import retention
from backbeat.engine.retention import BATCH_SIZE, Cleaning, Removed, Table
from backbeat.errors import InvalidInputError
from backbeat.rules.access import Role
from backbeat.rules.dates import parse_date

_TABLES = {str(table): table for table in Table} | {
    # Airflow's names.
    "dag_run": Table.RUN,
    "dataset_event": Table.ASSET_EVENT,
    "log": Table.AUDIT,
}


class Retention(Operations):
    @operation(Role.ADMIN, audited=True)
    def clean(
        self,
        before: datetime | str,
        *,
        tables: Sequence[str] | None = None,
        dag_ids: Sequence[str] | None = None,
        exclude_dag_ids: Sequence[str] = (),
        batch_size: int = BATCH_SIZE,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Remove the history from before a time that nothing needs any more, and return the rows removed, by table."""
        cleaning = Cleaning(
            before=parse_date(str(before), self.installation.settings.default_timezone),
            tables=frozenset(Table if tables is None else map(_table, tables)),
            dag_ids=None if dag_ids is None else tuple(dag_ids),
            excluded_dag_ids=tuple(exclude_dag_ids),
            batch_size=batch_size,
        )
        removed = sum(retention.clean(self._engine, cleaning, dry_run=dry_run), Removed())
        return {str(table): count for table, count in removed.items()}


def _table(name: str) -> Table:
    if name not in _TABLES:
        raise InvalidInputError(f"{name!r} cannot be cleaned by itself. The tables are {', '.join(Table)}.")
    return _TABLES[name]
