"""An operator that carries a clear over into another DAG."""

import re
from datetime import datetime
from typing import Any, NoReturn, Unpack

from backbeat.authoring.arguments import OperatorArguments, unsupported
from backbeat.authoring.templates import has_template_syntax
from backbeat.operators.empty import EmptyOperator
from backbeat.rules.graph import ExternalTask

_OWN_DATE = re.compile(r"\{\{\s*(ts|(logical|execution)_date(\.isoformat\(\))?)\s*\}\}")


class ExternalTaskMarker(EmptyOperator):
    """Clearing it also clears a task of another DAG, and all below that, in the run of the same logical date.

    Whoever clears runs no user code, so nothing here can be a template.
    """

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: datetime | str | None = None,
        execution_date: datetime | str | None = None,
        recursion_depth: int = 10,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        """`recursion_depth` is Airflow's guard against a cycle. Here each marker is followed once."""
        for name, date in (("logical_date", logical_date), ("execution_date", execution_date)):
            if date and not _OWN_DATE.fullmatch(str(date)):
                remedy = "a marker reaches only the run of its own date, so use an EmptyOperator and clear both DAGs"
                raise unsupported(f"ExternalTaskMarker({name}=...)", remedy)
        for name, text in (("external_dag_id", external_dag_id), ("external_task_id", external_task_id)):
            if not isinstance(text, str) or has_template_syntax(text):
                raise unsupported(f"ExternalTaskMarker({name}={text!r})", "give the id as plain text")
        super().__init__(**kwargs)
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.also_clears = ExternalTask(external_dag_id, external_task_id)

    @classmethod
    def partial(cls, **_: Any) -> NoReturn:
        raise unsupported("ExternalTaskMarker.partial()", "make a marker for each task in a loop")
