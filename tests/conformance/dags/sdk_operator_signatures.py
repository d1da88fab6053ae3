"""In Airflow 3 only execute gets the context by keyword, and a hook runs even if the class has that method too."""
from datetime import datetime

from airflow.sdk import DAG, BaseOperator


def note(context, text):
    ti = context["ti"]
    ti.xcom_push("calls", [*(ti.xcom_pull(key="calls") or []), text])


class Loose(BaseOperator):
    def pre_execute(self, given):
        note(given, "method before")

    def execute(self, **kwargs):
        return kwargs["context"]["ds"]

    def post_execute(self, given, result=None):
        super().post_execute(given, result)
        note(given, "method after")


with DAG("sdk_operator_signatures", start_date=datetime(2024, 1, 1)):
    Loose(
        task_id="loose",
        pre_execute=lambda context: note(context, "hook before"),
        post_execute=lambda context, result: note(context, f"hook after {result}"),
    )
