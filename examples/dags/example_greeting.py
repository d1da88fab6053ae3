"""A DAG with no schedule, which takes its input from whoever triggers it.

backbeat dags trigger example_greeting --conf '{"name": "Ada"}' --wait
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, task

with DAG(
    "example_greeting",
    params={"name": Param("world", type="string", minLength=1)},
    description="Greets the name in its conf",
    tags=["example"],
):
    # Passed in the environment, the name stays text. In the command itself, the shell would run whatever it held.
    greet = BashOperator(task_id="greet", bash_command='echo "Hello, $NAME!"', env={"NAME": "{{ params.name }}"})

    @task
    def shout(greeting):
        return greeting.upper()

    shout(greet.output)
