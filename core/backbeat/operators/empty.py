"""A task that does nothing."""

from backbeat.authoring.context import Context
from backbeat.authoring.operator import BaseOperator


class EmptyOperator(BaseOperator):
    """A point in the graph where edges meet."""

    def execute(self, context: Context) -> None:
        pass
