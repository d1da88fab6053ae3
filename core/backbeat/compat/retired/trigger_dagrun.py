"""Airflow 1.10's `TriggerDagRunOperator`, in which a function decides on the run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from backbeat.authoring import timezone
from backbeat.authoring.context import Context
from backbeat.authoring.logs import say
from backbeat.operators import trigger_dagrun


@dataclass
class DagRunOrder:
    run_id: str | None = None
    payload: dict[str, Any] | None = None


class TriggerDagRunOperator(trigger_dagrun.TriggerDagRunOperator):
    """`python_callable` gets the context and an order. It gives the order back, or nothing for no run."""

    def __init__(
        self, *, python_callable: Callable[[Context, DagRunOrder], DagRunOrder | None] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = python_callable

    def execute(self, context: Context) -> None:
        if self.python_callable:
            date = timezone.as_moment(self.logical_date) if self.logical_date else timezone.utcnow()
            if not (order := self.python_callable(context, DagRunOrder(f"trig__{date.isoformat()}"))):
                say("The function gave no order, so no run is triggered.")
                return
            self.trigger_run_id, self.conf = order.run_id, order.payload
        super().execute(context)
