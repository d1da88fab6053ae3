"""The params in a group's default_args beat a task's own, and those in the DAG's do not."""
from datetime import datetime

from airflow.models import DAG
from airflow.operators.bash import BashOperator
from airflow.utils.task_group import TaskGroup

SHOW = {"bash_command": "echo {{ params.zone }} {{ params.tier }}", "params": {"zone": "task", "tier": "task"}}

with (
    DAG("params_in_default_args", start_date=datetime(2024, 1, 1), schedule=None, default_args={"params": {"tier": "dag"}}),
    TaskGroup("load", default_args={"params": {"zone": "group"}}),
):
    BashOperator(task_id="plain", **SHOW)
    BashOperator.partial(task_id="mapped", **SHOW).expand(append_env=[True])
