"""An operator's methods get their arguments by keyword."""
from datetime import datetime

from airflow.models import DAG, BaseOperator


class Loose(BaseOperator):
    def pre_execute(self, *args, **kwargs):
        kwargs["context"]["ti"].xcom_push("before", [len(args), sorted(kwargs)])

    def execute(self, **kwargs):
        return kwargs["context"]["ds"]

    def post_execute(self, **kwargs):
        kwargs["context"]["ti"].xcom_push("after", kwargs["result"])


with DAG("operator_signatures", start_date=datetime(2024, 1, 1), schedule=None):
    Loose(task_id="loose")
