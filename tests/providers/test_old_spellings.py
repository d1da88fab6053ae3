"""Removed keywords and operators, as far as what is handed to today's code. No Docker, Kubernetes or Google is here."""

import json

import pytest

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]


def test_dockers_old_keywords_become_todays(python):
    printed = python("""
        import json
        from airflow import DAG
        from airflow.operators.docker_operator import DockerOperator

        with DAG("d", default_args={"auto_remove": True}):
            one = DockerOperator(task_id="one", image="i", volumes=["/data:/in:ro", "cache:/cache"])
            two = DockerOperator(task_id="two", image="i", auto_remove="force")
            DockerOperator.partial(task_id="many", volumes=["/a:/b"]).expand(image=["i"])
        one._normalize_mounts()
        print(json.dumps([one.mounts, one.auto_remove, two.auto_remove]))
    """)
    mounts = [
        {"Source": "/data", "Target": "/in", "Type": "bind", "ReadOnly": True},
        {"Source": "cache", "Target": "/cache", "Type": "volume", "ReadOnly": False},
    ]
    assert json.loads(printed) == [mounts, "success", "force"]


def test_a_pods_old_keywords_reach_its_specification(python):
    printed = python("""
        import json
        from airflow.contrib.operators.kubernetes_pod_operator import KubernetesPodOperator

        task = KubernetesPodOperator(
            task_id="pod", name="pod", namespace="jobs", image="i", is_delete_operator_pod=False,
            node_selectors={"disk": "ssd"}, resources={"request_cpu": "1", "limit_memory": "1Gi"},
        )
        spec = task.build_pod_request_obj(dry_run=True).spec
        needs = spec.containers[0].resources
        print(json.dumps([task.on_finish_action.value, spec.node_selector, needs.requests, needs.limits]))
    """)
    assert json.loads(printed) == ["keep_pod", {"disk": "ssd"}, {"cpu": "1"}, {"memory": "1Gi"}]


def test_googles_old_connection_keywords_choose_the_connection_or_are_refused(python):
    printed = python("""
        from airflow import DAG
        from airflow.contrib.operators.gcs_to_bq import GoogleCloudStorageToBigQueryOperator as Load

        source = {"bucket": "b", "source_objects": ["o"], "destination_project_dataset_table": "d.t"}
        with DAG("d", default_args={"google_cloud_storage_conn_id": "gcs", "bigquery_conn_id": "shared", **source}):
            print(Load(task_id="a").gcp_conn_id)
            print(Load(task_id="b", bigquery_conn_id="old").gcp_conn_id)
            print(Load(task_id="c", gcp_conn_id="new", delegate_to=None).gcp_conn_id)
            for refused in ({"bigquery_conn_id": "old", "gcp_conn_id": "new"}, {"delegate_to": "me"}):
                try:
                    Load(task_id="d", **refused)
                except Exception as error:
                    print(error)
    """).splitlines()
    assert printed[:3] == ["shared", "old", "new"]
    assert printed[3].startswith("`bigquery_conn_id` is `gcp_conn_id` today")
    assert "impersonation_chain='me'" in printed[4]


def test_removed_bigquery_operators_hand_todays_their_resources(python):
    printed = python("""
        import json
        from airflow import DAG
        from airflow.providers.google.cloud.operators import bigquery as bq

        bq.BigQueryInsertJobOperator.execute = lambda self, _: print(json.dumps([self.gcp_conn_id, self.configuration]))
        bq.BigQueryCreateTableOperator.execute = lambda self, _: print(json.dumps([self.table_id, self.table_resource]))
        fields = [{"name": "day", "type": "DATE"}]
        with DAG("d") as dag:
            bq.BigQueryOperator(
                task_id="query", sql="SELECT '{{ ds }}'", use_legacy_sql=False, bigquery_conn_id="old",
                destination_dataset_table="shop:sales.day_{{ ds }}", write_disposition="WRITE_TRUNCATE",
            )
            bq.BigQueryCreateEmptyTableOperator(
                task_id="empty", dataset_id="sales", table_id="days", schema_fields=fields, cluster_fields=["day"]
            )
            bq.BigQueryCreateExternalTableOperator(
                task_id="external", bucket="lake", source_objects=["{{ ds }}.csv"], skip_leading_rows=1,
                destination_project_dataset_table="sales.raw",
            )
        for task in dag.tasks:
            task.render_template_fields({"ds": "0305"})
            task.execute({})
    """)
    (conn_id, job), empty, (table_id, external) = map(json.loads, printed.splitlines())
    assert conn_id == "old"
    wanted = {
        "query": "SELECT '0305'",
        "useLegacySql": False,
        "writeDisposition": "WRITE_TRUNCATE",
        "destinationTable": {"projectId": "shop", "datasetId": "sales", "tableId": "day_0305"},
    }
    assert {key: job["query"][key] for key in wanted} == wanted
    assert empty == [
        "days",
        {"schema": {"fields": [{"name": "day", "type": "DATE"}]}, "clustering": {"fields": ["day"]}},
    ]
    source = external["externalDataConfiguration"]
    assert (table_id, source["sourceUris"], source["csvOptions"]) == (
        "raw",
        ["gs://lake/0305.csv"],
        {"skipLeadingRows": 1},
    )


def test_container_decorators_make_scripts_that_call_the_function(python):
    printed = python("""
        import base64, pickle, subprocess, sys, tempfile
        from pathlib import Path
        from airflow import DAG
        from airflow.decorators import task
        from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
        from airflow.providers.docker.operators.docker import DockerOperator

        def run_here(variables):
            with tempfile.TemporaryDirectory() as folder:
                script, given, result = (Path(folder, name) for name in ("script.py", "in", "out"))
                script.write_bytes(base64.b64decode(variables["__PYTHON_SCRIPT"]))
                given.write_bytes(base64.b64decode(variables["__PYTHON_INPUT"]))
                subprocess.run([sys.executable, "-S", script, given, result], check=True)
                return result.read_bytes()

        DockerOperator.execute = lambda self, _: pickle.loads(run_here(self.environment))
        KubernetesPodOperator.execute = lambda self, _: int(run_here({each.name: each.value for each in self.env_vars}))

        with DAG("d") as dag:
            @task.docker(image="python")
            def double(number: Path) -> int:
                return 2 * number

            @task.kubernetes(image="python")
            def triple(number: Path) -> int:
                return 3 * number

            double(4), triple(number=5)
        print(*(each.execute({}) for each in dag.tasks))
    """)
    assert printed == "8 15"


def test_removed_sql_operators_hand_their_keywords_to_their_hooks(python):
    printed = python(
        """
        from airflow.contrib.operators.snowflake_operator import SnowflakeOperator
        from airflow.operators.mysql_operator import MySqlOperator

        mysql = MySqlOperator(task_id="m", sql="", mysql_conn_id="shop", database="orders").get_db_hook()
        snowflake = SnowflakeOperator(task_id="s", sql="", warehouse="small", role="loader")
        hook = snowflake.get_db_hook()
        print(type(mysql).__name__, mysql.schema, type(hook).__name__, hook.warehouse, hook.role)
        print(snowflake._process_output([[(1,)], None], [[("N",)], None]))
        """,
        AIRFLOW_CONN_SHOP="mysql://127.0.0.1",
        AIRFLOW_CONN_SNOWFLAKE_DEFAULT="snowflake://127.0.0.1",
    )
    assert printed.splitlines() == ["MySqlHook orders SnowflakeHook small loader", "[[{'N': 1}], None]"]
