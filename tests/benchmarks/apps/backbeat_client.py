"""Submits a run for each line that names a shape; answers "recorded" with the successful runs and tasks."""

import sys
import time

import shapes

from backbeat import Client

client = Client()
while not {dag.dag_id for dag in client.dags()} >= set(shapes.NAMES):
    time.sleep(0.05)
for shape in shapes.NAMES:
    client.unpause(shape)

for line in sys.stdin:
    if line.strip() == "recorded":
        runs = [run for shape in shapes.NAMES for run in client.runs(shape) if run.state == "success"]
        print(len(runs), sum(task.state == "success" for run in runs for task in run.tasks()), flush=True)
    else:
        client.trigger(line.strip())
        print("ok", flush=True)
