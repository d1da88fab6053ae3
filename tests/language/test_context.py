"""Templates, params and the context, on a real worker."""

from datetime import UTC, datetime

from tests.support.wait import PATIENCE, until


def results(run):
    return {task.task_id: run.xcoms(task.task_id, task.map_index).get("return_value") for task in run.tasks()}


def test_template_files_are_found_on_the_search_path_and_may_include_others(cluster, tmp_path):
    (tmp_path / "columns.sql").write_text("id, total")
    (tmp_path / "orders.sql").write_text("select {% include 'columns.sql' %} from {{ params.table }}\n")

    run = cluster.run(f"""
        from backbeat import DAG, BaseOperator, literal
        class Query(BaseOperator):
            template_fields = ("sql",)
            template_ext = (".sql",)
            def __init__(self, sql, **kwargs):
                super().__init__(**kwargs)
                self.sql = sql
            def execute(self, context):
                return self.sql
        with DAG("context_files", schedule=None, template_searchpath={str(tmp_path)!r}, params={{"table": "orders"}}):
            Query(task_id="file", sql="orders.sql")
            Query(task_id="several", sql=["orders.sql", "commit"])
            Query(task_id="literal", sql=literal("orders.sql"))
            Query(task_id="missing", sql="absent.sql")
    """)

    assert results(run) == {
        "file": "select id, total from orders",
        "several": ["select id, total from orders", "commit"],
        "literal": "orders.sql",
        "missing": None,
    }
    assert "TemplateNotFound" in run.log("missing")
    assert "rendering the field 'sql'" in run.log("missing")


def test_a_value_from_an_xcom_is_never_rendered_but_an_output_in_an_f_string_is(cluster):
    run = cluster.run("""
        from backbeat import DAG, task
        with DAG("context_data", schedule=None):
            @task
            def source():
                return ["{" + "{ 1 + 1 }}"]
            @task
            def echo(value):
                return value
            @task
            def gather(values):
                return list(values)
            output = source()
            echo.override(task_id="passed")(output)
            output >> echo.override(task_id="formatted")(f"got {output}")
            gather(echo.expand(value=output))
    """)

    found = results(run)
    assert found["passed"] == found["gather"] == ["{{ 1 + 1 }}"]
    assert found["formatted"] == "got ['{{ 1 + 1 }}']"


def test_a_tasks_own_param_is_checked_against_the_conf_when_it_runs(cluster):
    run = cluster.run(
        """
        from backbeat import DAG, BaseOperator, Param
        class Shows(BaseOperator):
            def execute(self, context):
                return self.params
        with DAG("context_params", schedule=None, params={"region": "eu"}):
            Shows(task_id="accepts", params={"size": Param(1, maximum=100)})
            Shows(task_id="refuses", params={"size": Param(1, maximum=10)})
        """,
        conf={"size": 50},
    )

    assert results(run) == {"accepts": {"region": "eu", "size": 50}, "refuses": None}
    assert "Param 'size' cannot be used: 50 is greater than the maximum of 10" in run.log("refuses")


def test_a_run_sees_earlier_runs_and_their_xcoms(cluster):
    [dag_id] = cluster.add("""
        from backbeat import DAG, task
        with DAG("context_history", schedule=None):
            @task
            def count(ti, dag_run, prev_execution_date_success, prev_start_date_success):
                earlier = dag_run.get_previous_dagrun()
                return {
                    "before": ti.xcom_pull(task_ids="count", include_prior_dates=True, default={}).get("day"),
                    "day": dag_run.logical_date.day,
                    "last_success": prev_start_date_success and prev_execution_date_success.to_date_string(),
                    "states": earlier and [one.state for one in earlier.get_task_instances()],
                }
            count()
    """)

    found = []
    for day in (1, 2):
        run = cluster.client.trigger(dag_id, logical_date=datetime(2024, 1, day, tzinfo=UTC))
        run.wait(timeout=PATIENCE)
        found.append(results(run)["count"])

    assert found == [
        {"before": None, "day": 1, "last_success": None, "states": None},
        {"before": 1, "day": 2, "last_success": "2024-01-01", "states": ["success"]},
    ]


def test_a_task_knows_the_dates_of_its_own_last_success(cluster):
    [dag_id] = cluster.add("""
        from backbeat import DAG, task
        with DAG("context_previous", schedule=None):
            @task
            def look(ti):
                assert ti.logical_date.day != 2
                dates = ti.get_previous_execution_date(), ti.get_previous_execution_date(state="success")
                return [*(date and date.day for date in dates), ti.previous_start_date_success]
            look()
    """)

    runs = []
    for day in (1, 2, 3):
        runs.append(cluster.client.trigger(dag_id, logical_date=datetime(2024, 1, day, tzinfo=UTC)))
        runs[-1].wait(timeout=PATIENCE)

    assert results(runs[0])["look"] == [None, None, None]
    assert results(runs[2])["look"] == [2, 1, runs[0].tasks()[0].start_date]


def test_a_run_lists_the_asset_events_that_started_it(cluster):
    cluster.add("""
        from airflow.sdk import DAG, Asset, task
        orders = Asset("s3://context/orders")
        with DAG("context_emits"):
            task(lambda: None, task_id="emit", outlets=[orders])()
        with DAG("context_consumes", schedule=[orders]):
            task(lambda dag_run: [event.asset.uri for event in dag_run.consumed_asset_events], task_id="read")()
    """)
    cluster.client.trigger("context_emits")

    [run] = until(lambda: cluster.client.runs("context_consumes"))
    run.wait(timeout=PATIENCE)

    assert results(run) == {"read": ["s3://context/orders"]}


def test_a_task_pulls_from_another_dag(cluster):
    cluster.add("""
        from backbeat import DAG, task
        with DAG("context_producer", schedule=None):
            task(lambda: "made", task_id="make")()
        with DAG("context_consumer", schedule=None):
            task(lambda ti: ti.xcom_pull(dag_id="context_producer", task_ids="make"), task_id="use")()
    """)

    for dag_id in ("context_producer", "context_consumer"):
        run = cluster.client.trigger(dag_id, run_id="same")
        run.wait(timeout=PATIENCE)

    assert results(run) == {"use": "made"}


def test_a_scheduled_run_knows_its_neighbours(cluster):
    [dag_id] = cluster.add("""
        from datetime import datetime
        from airflow import DAG
        from airflow.decorators import task
        sunday = datetime(2024, 1, 7)
        with DAG("context_scheduled", schedule="@weekly", start_date=sunday, end_date=sunday):
            @task
            def dates(**context):
                return [context[name] for name in ("prev_ds", "ds", "next_ds")] + [context["dag_run"].run_type]
            dates()
    """)

    [run] = until(lambda: cluster.client.runs(dag_id))
    run.wait(timeout=PATIENCE)

    assert results(run) == {"dates": ["2023-12-31", "2024-01-07", "2024-01-14", "scheduled"]}


def test_an_airflow_3_run_without_a_date_has_no_date_variables(cluster):
    run = cluster.run("""
        from airflow.sdk import DAG, task
        with DAG("context_undated"):
            @task
            def keys(**context):
                return [name for name in ("ds", "logical_date", "data_interval_end", "run_id") if name in context]
            keys()
    """)

    assert results(run) == {"keys": ["run_id"]}


def test_an_operator_may_keep_values_of_its_own_as_start_date_and_end_date(cluster):
    run = cluster.run("""
        from datetime import datetime
        from airflow import DAG
        from airflow.models import BaseOperator
        class Report(BaseOperator):
            template_fields = ("start_date", "end_date")
            def __init__(self, first, last, **kwargs):
                super().__init__(**kwargs)
                self.start_date, self.end_date = first, last
            def execute(self, context):
                return f"{self.start_date} to {self.end_date}"
        with DAG("context_own_dates", start_date=datetime(2024, 1, 1), schedule=None):
            Report(task_id="templated", first="{{ dag.start_date | ds }}", last="{{ 'today' }}")
            Report(task_id="long_past", first="2020-01-01", last="2020-02-01")
            Report(task_id="before_the_dag", first=datetime(2023, 5, 5), last=None)
    """)

    assert results(run) == {
        "templated": "2024-01-01 to today",
        "long_past": "2020-01-01 to 2020-02-01",
        "before_the_dag": "2023-05-05 00:00:00 to None",
    }


def test_each_try_has_an_id_that_other_tasks_find_too(cluster):
    run = cluster.run("""
        from airflow.sdk import DAG, task
        with DAG("context_try_ids"):
            @task
            def first(ti):
                return str(ti.id)
            @task
            def second(theirs, ti, dag_run):
                return [str(dag_run.get_task_instance("first").id) == theirs, str(ti.id) == theirs]
            second(first())
    """)

    assert results(run)["second"] == [True, False]
