import pytest

from backbeat_web.pages.addresses import run_url
from tests.support.gates import states
from tests.support.markers import marked_runs, try_numbers
from tests.support.pages import words
from tests.support.wait import PATIENCE, until

PARAMS = """
    from backbeat import DAG, Param

    with DAG({dag_id!r}, schedule=None, params={{
        "size": Param(1, enum=[1, 2]), "dry": True, "limit": Param(5, type="integer", minimum=1),
        "code": "007", "note": Param("x", type=["null", "string"]), "tables": ["a"],
    }}):
        pass
"""


@pytest.mark.parametrize(("wanted", "reached"), [("/dags?q=a", "/dags?q=a"), ("//other.invalid/", "/")])
def test_logging_in_leads_back_to_a_page_of_ours(site, wanted, reached):
    with site.web.http() as http:
        assert http.get("/dags?q=a").headers["Location"] == "/login?next=/dags%3Fq%3Da"
        assert "is wrong" in http.post("/login", data={"username": "op", "password": "no"}).text
        response = http.post("/login", data={"username": "op", "password": site.web.PASSWORD, "next": wanted})
        assert response.headers["Location"] == reached


def test_the_trigger_form_gives_each_param_its_type(site, admin, dag_id):
    site.add(PARAMS.format(dag_id=dag_id), unpause=False)
    answers = {"size": "2", "dry": "", "limit": "7", "code": "008", "note": "", "tables": '["b"]'}
    fields = {f"param:{name}": answer for name, answer in answers.items()}
    admin.post(f"/dags/{dag_id}/trigger", **fields, conf='{"more": 1}', unpause="true").raise_for_status()
    [run] = site.client.runs(dag_id)
    assert run.conf == {"size": 2, "dry": False, "limit": 7, "code": "008", "note": None, "tables": ["b"], "more": 1}
    assert not site.client.dag(dag_id).is_paused
    assert 'name="param:code" value="008"' in admin.html(f"/dags/{dag_id}/trigger", like=run.run_id)


def test_a_refused_trigger_names_the_field_and_starts_nothing(site, admin, dag_id):
    site.add(PARAMS.format(dag_id=dag_id))
    refusals = {
        "param:limit": ("0", "Param 'limit'"),
        "param:tables": ("[", "Param 'tables'"),
        "conf": ("[]", "object"),
    }
    for field, (answer, message) in refusals.items():
        response = admin.post(f"/dags/{dag_id}/trigger", **{field: answer})
        assert response.status_code == 400
        assert message in words(response.text)
    assert site.client.runs(dag_id) == []


def test_clearing_and_marking_do_what_their_preview_said(site, admin, gates, dag_id):
    gates.open()
    run = site.run(gates.source(f"with DAG({dag_id!r}, schedule=None): gate('a') >> gate('b') >> gate('c')"))
    edit = run_url(dag_id, run.run_id) + "/edit"
    assert "This will run 2 tasks again" in admin.read(edit, task="b", downstream="true")
    assert [task.try_number for task in run.tasks()] == [1, 1, 1]

    admin.post(edit, task="b", downstream="true").raise_for_status()
    assert [task.try_number for task in run.wait(PATIENCE).tasks()] == [1, 2, 2]
    assert "This will change 1 task" in admin.read(edit, task="c", action="failed")
    admin.post(edit, task="c", action="failed").raise_for_status()
    assert states(run.wait(PATIENCE)) == {"a": "success", "b": "success", "c": "failed"}
    admin.post(edit, action="success").raise_for_status()
    assert run.refresh().state == "success"


def test_the_preview_of_a_clear_names_the_other_dag_that_a_marker_reaches(site, admin, dag_id):
    here, there = marked_runs(site, dag_id)
    edit = run_url(dag_id, here.run_id) + "/edit"
    preview = admin.read(edit, task="marker")
    assert "This will run 3 tasks again, in 2 runs" in preview
    assert f"marker here success {there.dag_id}: target there success {there.dag_id}: below there success" in preview
    assert try_numbers(there) == {"above": 1, "target": 1, "below": 1}

    admin.post(edit, task="marker").raise_for_status()
    assert try_numbers(there) == {"above": 1, "target": 2, "below": 2}


def test_a_backfill_is_previewed_started_paused_and_cancelled(site, admin, gates, dag_id):
    source = f"with DAG({dag_id!r}, schedule='@daily', start_date=datetime(2024, 1, 1)): gate('a')"
    site.add(gates.source(source), unpause=False)
    address = f"/dags/{dag_id}/backfills"
    wish = {"start": "2024-01-01", "end": "2024-01-05", "max_active_runs": "1"}
    assert "Start 5 runs" in admin.read(f"{address}/new", **wish)
    assert "is before the start" in admin.read(f"{address}/new", start="2024-02-01", end="2024-01-01")
    assert site.client.runs(dag_id) == []

    assert "1 running, 4 queued" in admin.post(f"{address}/new", **wish).text
    [backfill] = site.client.backfills(dag_id)
    assert "Resume" in admin.post(f"{address}/{backfill.id}/pause", paused="true").text
    assert "cancelled" in admin.post(f"{address}/{backfill.id}/cancel").text
    assert len(site.client.runs(dag_id)) == 1


def test_secrets_are_never_sent_back_and_outlive_an_edit(site, admin):
    fields = {"conn_id": "db/main", "conn_type": "generic", "port": ""}
    admin.post("/connections/edit", **fields, password="s3cret", extra='{"token": "s3cret"}').raise_for_status()
    admin.post("/variables/edit", key="api_key", value="s3cret").raise_for_status()
    for page in ("/connections", "/connections/edit?conn_id=db/main", "/variables", "/variables/edit?key=api_key"):
        assert "s3cret" not in admin.html(page)
    assert "s3cret" not in admin.html("/audit")

    admin.post("/connections/edit", **fields, password="***", extra='{"token": "***", "a": 1}').raise_for_status()
    stored = site.client.vault.connection("db/main")
    assert (stored.password, stored.extra) == ("s3cret", '{"token": "s3cret", "a": 1}')
    assert admin.post("/connections/edit", **fields, is_new="true").status_code == 409


def test_pools_and_users_are_managed_and_audited(site, admin):
    assert "etl 0 3" in words(admin.post("/pools/edit", name="etl", slots="3", is_new="true").text)
    assert "etl" not in words(admin.post("/pools/delete", name="etl").text)
    admin.post("/users/edit", username="new", password="a password", role="Op", is_new="true").raise_for_status()
    admin.post("/users/edit", username="new", role="User").raise_for_status()
    assert site.client.accounts.user("new").role == "User"
    assert "admin web delete_pool name=etl" in admin.read("/audit", username="admin")


def test_a_viewer_is_offered_no_change_and_allowed_none(site, viewer, admin, dag_id):
    site.add(PARAMS.format(dag_id=dag_id))
    assert "/trigger" not in viewer.html(f"/dags/{dag_id}")
    assert viewer.post(f"/dags/{dag_id}/pause", paused="true").status_code == 403
    assert {viewer.http.get(page).status_code for page in ("/connections", "/variables", "/users", "/audit")} == {403}
    assert not site.client.dag(dag_id).is_paused
    admin.post(f"/dags/{dag_id}/pause", paused="True").raise_for_status()
    until(lambda: site.client.dag(dag_id).is_paused)
