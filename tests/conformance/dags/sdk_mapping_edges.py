"""A reducer of nothing, keys of a mapped result, chosen indexes, and templates among mapped values, in Airflow 3."""
from datetime import datetime

from airflow.sdk import DAG, task

with DAG("sdk_mapping_edges", start_date=datetime(2024, 1, 1), schedule=None):

    @task
    def give(value):
        return value

    @task(multiple_outputs=True)
    def weigh(amount, unit):
        return {"amount": amount, "unit": unit}

    @task(trigger_rule="none_failed")
    def gather(values):
        return "no sequence" if values is None else list(values)

    @task
    def choose(ti=None):
        return {
            "backwards": list(ti.xcom_pull(task_ids="weigh", key="amount", map_indexes=[2, 0])),
            "with_gap": list(ti.xcom_pull(task_ids="weigh", key="amount", map_indexes=[1, 7])),
            "absent": ti.xcom_pull(task_ids="weigh", map_indexes=7, default="n/a"),
            "mixed": list(ti.xcom_pull(task_ids=["single", "dates"])),
        }

    nothing = give.override(task_id="over_nothing").expand(value=give.override(task_id="nothing")([]))
    gather.override(task_id="after_nothing")(nothing)
    silent = give.override(task_id="silent").expand(value=[None, None])
    gather.override(task_id="after_silence")(silent)

    weights = weigh.partial(unit="g").expand(amount=[5, 6, 7])
    gather.override(task_id="amounts")(weights["amount"])
    give.override(task_id="missing_key")(weigh.override(task_id="unmapped")(1, "kg")["colour"])

    dates = give.override(task_id="dates").expand(value=["{{ ds }}", "{{ '' }}"])
    [weights, dates, give.override(task_id="single")("one")] >> choose()
