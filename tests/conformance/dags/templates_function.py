"""A function in a templated field is called for the field's value, which is not rendered again."""
from datetime import datetime

from airflow.models import DAG, BaseOperator


class Echo(BaseOperator):
    template_fields = ("value",)

    def __init__(self, value, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    def execute(self, context):
        return self.value


def build(context, jinja_env):
    return [context["ds"], jinja_env.from_string("{{ 1 + 1 }}").render(), "{{ ds }}"]


with DAG("templates_function", start_date=datetime(2024, 1, 1), schedule=None):
    Echo(task_id="plain", value=build)
    Echo(task_id="by_keyword", value=lambda **given: sorted(given))
