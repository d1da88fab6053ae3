"""Apache's own apache-airflow-client against /api/v2. It checks every answer against Airflow's shapes."""

from datetime import UTC, datetime

import airflow_client.client as sdk
import pytest

from tests.support.wait import PATIENCE, until

SOURCE = """
    from datetime import datetime, timedelta
    from airflow.sdk import DAG, Param, task
    from airflow.providers.standard.operators.bash import BashOperator

    with DAG(
        "{name}", schedule="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 3),
        tags=["{name}", "b"], params={{"fail": Param(False, type="boolean")}}, dagrun_timeout=timedelta(hours=1),
        default_args={{"owner": "{name}", "execution_timeout": timedelta(minutes=5)}},
    ):
        @task
        def first(params):
            print("hello ✓")
            assert not params["fail"]
            return {{"rows": 3}}

        @task
        def each(x):
            return x

        first() >> each.expand(x=[1, 2]) >> BashOperator(task_id="last", bash_command="echo {{{{ ds }}}}")
"""


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


@pytest.fixture(scope="module")
def session(web):
    with web.http() as http:
        token = http.post("/auth/token", json={"username": "admin", "password": web.PASSWORD}).json()["access_token"]
    with sdk.ApiClient(sdk.Configuration(host=web.url, access_token=token)) as opened:
        yield opened


@pytest.fixture
def dag_id(cluster, name):
    return cluster.add(SOURCE.format(name=name))[0]


@pytest.fixture
def finish(cluster, session, dag_id):
    def trigger_and_wait(run_id, number=1, **conf):
        body = sdk.TriggerDAGRunPostBody(dag_run_id=run_id, logical_date=day(number), conf=conf, note="a note")
        made = sdk.DagRunApi(session).trigger_dag_run(dag_id, body)
        cluster.client.run(dag_id, run_id).wait(PATIENCE)
        return made

    return trigger_and_wait


def refusal(call, *arguments, **options):
    with pytest.raises(sdk.ApiException) as caught:
        call(*arguments, **options)
    return caught.value.status


def test_health_and_version(session):
    assert sdk.MonitorApi(session).get_health().scheduler.status == "healthy"
    assert sdk.VersionApi(session).get_version().version.startswith("3.")


def test_dags_are_listed_described_and_paused(session, dag_id):
    dags = sdk.DAGApi(session)

    def found(**filters):
        return dag_id in [dag.dag_id for dag in dags.get_dags(dag_id_prefix_pattern=dag_id, **filters).dags]

    assert found(tags=[dag_id, "other"]) and not found(tags=[dag_id, "other"], tags_match_mode="all")
    assert found(owners=[dag_id]) and not found(owners=["airflow"])
    assert found(dag_id_pattern=f"nothing|{dag_id[2:].upper()}", order_by=["-last_run_state", "next_dagrun"])
    details = dags.get_dag_details(dag_id)
    assert (details.timetable_summary, details.dag_run_timeout, details.owners) == ("0 0 * * *", "PT1H", [dag_id])
    assert details.params["fail"]["value"] is False
    assert dags.patch_dag(dag_id, sdk.DAGPatchBody(is_paused=True), update_mask=["is_paused"]).is_paused
    assert found(paused=True) and not found(paused=False)
    assert not dags.patch_dags(sdk.DAGPatchBody(is_paused=False), dag_id_pattern=dag_id).dags[0].is_paused
    assert dags.get_dag_tags(tag_name_pattern=dag_id).tags == [dag_id]
    assert [task.task_id for task in sdk.TaskApi(session).get_tasks(dag_id).tasks] == ["each", "first", "last"]
    assert sdk.TaskApi(session).get_task(dag_id, "first").execution_timeout.seconds == 300
    assert "def first" in sdk.DagSourceApi(session).get_dag_source(dag_id, version_number=1).content
    assert sdk.DagVersionApi(session).get_dag_versions(dag_id).total_entries == 1
    assert refusal(dags.get_dag, "no_such_dag") == 404


def test_runs_are_triggered_filtered_paged_and_deleted(session, dag_id, finish):
    runs = sdk.DagRunApi(session)
    made = finish("good")
    finish("bad", 2, fail=True)

    def ids(**filters):
        return [run.dag_run_id for run in runs.get_dag_runs(dag_id, **filters).dag_runs]

    assert (made.note, made.triggered_by, made.triggering_user_name) == ("a note", "rest_api", "admin")
    assert runs.get_dag_run(dag_id, "good").dag_versions[0].version_number == 1
    assert ids(state=["failed"]) == ids(logical_date_gt=day(1)) == ids(conf_contains="fail") == ["bad"]
    assert ids(order_by=["-logical_date"], limit=1, offset=1) == ["good"]
    assert ids(run_type=["scheduled"]) == []
    first = runs.get_dag_runs(dag_id, limit=1, cursor="")
    assert (first.total_entries, ids(limit=1, cursor=first.next_cursor)) == (2, ["bad"])
    assert (
        runs.get_list_dag_runs_batch("~", sdk.DAGRunsBatchBody(dag_ids=[dag_id], states=["success"])).total_entries == 1
    )
    stats = sdk.DagStatsApi(session).get_dag_stats([dag_id]).dags[0].stats
    assert {each.state.value: each.count for each in stats} == {"queued": 0, "running": 0, "success": 1, "failed": 1}
    assert refusal(finish, "good", 3) == refusal(finish, "other", 1) == 409
    assert runs.patch_dag_run(dag_id, "bad", sdk.DAGRunPatchBody(state="success")).state == "success"
    runs.delete_dag_run(dag_id, "bad")
    assert ids() == ["good"]
    assert sdk.EventLogApi(session).get_event_logs(dag_id=dag_id, event="delete_run").event_logs[0].owner == "admin"


def test_task_instances_logs_and_xcoms_are_read(session, dag_id, finish):
    tasks, xcoms, run = sdk.TaskInstanceApi(session), sdk.XComApi(session), (dag_id, "a/b+c")
    finish("a/b+c")

    assert tasks.get_task_instances(*run, state=["success"], limit=2).total_entries == 4
    assert tasks.get_task_instances_batch("~", "~", sdk.TaskInstancesBatchBody(dag_ids=[dag_id])).total_entries == 4
    assert tasks.get_task_instance(*run, "last").rendered_fields["bash_command"] == "echo 2024-01-01"
    assert [each.map_index for each in tasks.get_mapped_task_instances(*run, "each").task_instances] == [0, 1]
    assert tasks.get_mapped_task_instance(*run, "each", 1).state == "success"
    assert tasks.get_task_instance_try_details(*run, "first", 1).duration > 0
    assert tasks.get_task_instance_dependencies(*run, "first").dependencies == []
    log = tasks.get_log(*run, "first", 1)
    assert any("hello ✓" in line.event for line in log.content.actual_instance) and log.continuation_token is None
    assert xcoms.get_xcom_entry(dag_id, "first", run[1], "return_value").actual_instance.value == {"rows": 3}
    assert xcoms.get_xcom_entries(dag_id, "~", "each").total_entries == 2
    assert xcoms.create_xcom_entry(dag_id, "first", run[1], sdk.XComCreateBody(key="k", value=[1])).value == [1]
    assert xcoms.update_xcom_entry(dag_id, "first", run[1], "k", sdk.XComUpdateBody(value="two")).value == "two"
    xcoms.delete_xcom_entry(dag_id, "first", run[1], "k")
    assert refusal(xcoms.get_xcom_entry, dag_id, "first", run[1], "k") == 404


def test_tasks_are_marked_and_cleared(cluster, session, dag_id, finish):
    tasks, runs = sdk.TaskInstanceApi(session), sdk.DagRunApi(session)
    finish("run", fail=True)
    run = cluster.client.run(dag_id, "run")

    preview = tasks.post_clear_task_instances(dag_id, sdk.ClearTaskInstancesBody(dag_run_id="run"))
    assert "first" in [each.task_id for each in preview.task_instances] and run.task("first").state == "failed"
    mark = sdk.PatchTaskInstanceBody(new_state="success", note="by hand")
    assert tasks.patch_task_instance_dry_run(dag_id, "run", "first", mark).task_instances[0].state == "failed"
    assert tasks.patch_task_instance(dag_id, "run", "first", mark).task_instances[0].note == "by hand"
    assert run.wait(PATIENCE).state == "success"

    clear = {"dag_run_id": "run", "dry_run": False, "only_failed": False, "task_ids": [["each", 1], "last"]}
    assert tasks.post_clear_task_instances(dag_id, sdk.ClearTaskInstancesBody.from_dict(clear)).total_entries == 2
    assert [task.try_number for task in run.wait(PATIENCE).tasks()] == [1, 1, 2, 2]
    assert tasks.get_mapped_task_instance_tries(dag_id, "run", "each", 1).total_entries == 2
    # The client cannot read this dry run from any server: every task instance fits both halves of its `oneOf`.
    assert runs.clear_dag_run_without_preload_content(dag_id, "run", sdk.DAGRunClearBody()).json()["total_entries"] == 4
    assert runs.clear_dag_run(dag_id, "run", sdk.DAGRunClearBody(dry_run=False)).actual_instance.dag_run_id == "run"
    assert run.wait(PATIENCE).state == "failed"


def test_a_backfill_is_previewed_made_and_steered(session, dag_id):
    backfills = sdk.BackfillApi(session)
    body = sdk.BackfillPostBody(dag_id=dag_id, from_date=day(1), to_date=day(3), dag_run_conf={"k": 1})

    assert [each.logical_date for each in backfills.create_backfill_dry_run(body).backfills] == [day(1), day(2), day(3)]
    made = backfills.create_backfill(body)
    assert made.dag_run_conf == {"k": 1}
    assert backfills.pause_backfill(made.id).is_paused and not backfills.unpause_backfill(made.id).is_paused
    backfills.cancel_backfill(made.id)
    until(lambda: backfills.get_backfill(made.id).completed_at)
    assert backfills.list_backfills(dag_id).total_entries == 1


def test_variables_are_managed_singly_and_in_bulk(cluster, session, name):
    variables = sdk.VariableApi(session)

    assert variables.post_variable(sdk.VariableBody(key=f"{name}/a", value={"x": 1})).value == '{"x": 1}'
    assert refusal(variables.post_variable, sdk.VariableBody(key=f"{name}/a", value="")) == 409
    body = sdk.VariableBody(key=f"{name}/a", value="ignored", description="new")
    patched = variables.patch_variable(f"{name}/a", body, update_mask=["description"])
    assert (patched.value, patched.description) == ('{"x": 1}', "new")
    actions = [
        {"action": "create", "entities": [{"key": f"{name}_b", "value": "b"}]},
        {"action": "update", "entities": [{"key": f"{name}_c", "value": "c"}]},
        {"action": "delete", "entities": [f"{name}/a"]},
    ]
    result = variables.bulk_variables(sdk.BulkBodyVariableBody.from_dict({"actions": actions}))
    assert (result.create.success, result.update.errors[0]["status_code"]) == ([f"{name}_b"], 404)
    assert [each.key for each in variables.get_variables(variable_key_pattern=name).variables] == [f"{name}_b"]
    variables.delete_variable(f"{name}_b")
    assert cluster.client.vault.variable(f"{name}_b") is None


def test_connections_and_pools_are_managed(session, name):
    connections, pools = sdk.ConnectionApi(session), sdk.PoolApi(session)

    connections.post_connection(sdk.ConnectionBody(connection_id=name, conn_type="http", schema="https", port=1))
    patched = connections.patch_connection(name, sdk.ConnectionBody(connection_id=name, conn_type="http", port=2))
    assert (patched.var_schema, patched.port) == ("https", 2)
    assert connections.get_connections(connection_id_pattern=name, order_by=["-port"]).total_entries == 1
    connections.delete_connection(name)
    assert refusal(connections.get_connection, name) == 404

    pools.post_pool(sdk.PoolBody(name=name, slots=2))
    assert pools.patch_pool(name, sdk.PoolPatchBody(slots=5), update_mask=["slots"]).open_slots == 5
    assert "default_pool" in [pool.name for pool in pools.get_pools().pools]
    pools.delete_pool(name)
    assert refusal(pools.get_pool, name) == 404


def test_an_asset_event_starts_the_dags_on_that_asset(cluster, session, name):
    assets = sdk.AssetApi(session)
    cluster.add(f"""
        from airflow.sdk import DAG, Asset, task

        table = Asset("s3://bucket/{name}")
        with DAG("{name}_writer"):
            task(lambda: None, task_id="write", outlets=[table])()
        with DAG("{name}_reader", schedule=[table]):
            task(lambda: None, task_id="read")()
    """)

    [asset] = assets.get_assets(uri_pattern=name).assets
    assert (asset.producing_tasks[0].task_id, asset.scheduled_dags[0].dag_id) == ("write", f"{name}_reader")
    event = assets.create_asset_event(sdk.CreateAssetEventsBody(asset_id=asset.id, extra={"rows": 1}))
    [started] = until(lambda: assets.get_asset_events(asset_id=asset.id).asset_events[0].created_dagruns)
    upstream = sdk.DagRunApi(session).get_upstream_asset_events(started.dag_id, started.run_id)
    assert upstream.asset_events[0].extra == {"rows": 1}
    assert assets.get_asset(asset.id).last_asset_event.id == event.id


def test_import_errors_are_listed(cluster, session, name):
    errors = sdk.ImportErrorApi(session)
    filepath = cluster.write("from airflow import DAG\nraise ValueError('broken')", name)

    [error] = until(lambda: errors.get_import_errors(filename_pattern=name).import_errors)
    assert "broken" in errors.get_import_error(error.import_error_id).stack_trace
    (cluster.dags_folder / filepath).unlink()
