"""What a task returns is rendered if it goes to expand_kwargs, and not if it goes to expand."""
from datetime import datetime

from airflow.decorators import task
from airflow.models import DAG, BaseOperator


class Query(BaseOperator):
    template_fields = ("sql",)
    template_ext = (".py",)

    def __init__(self, sql, **kwargs):
        super().__init__(**kwargs)
        self.sql = sql

    def execute(self, context):
        return self.sql[:40]


@task
def texts():
    return ["select {{ ds_nodash }}", "templates_in_mapping.py"]


@task
def echo(sql):
    return sql


with DAG("templates_in_mapping", start_date=datetime(2024, 1, 1), schedule=None):
    statements = texts()
    arguments = statements.map(lambda text: {"sql": text})
    Query.partial(task_id="by_expand").expand(sql=statements)
    Query.partial(task_id="list_by_expand").expand(sql=statements.map(lambda text: [text]))
    Query.partial(task_id="by_kwargs").expand_kwargs(arguments)
    echo.expand_kwargs(arguments)
