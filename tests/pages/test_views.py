import html
import re

import pytest

from backbeat_web.pages.addresses import run_url, task_url
from tests.support.pages import words
from tests.support.wait import PATIENCE, until

MARKUP = "<img src=x onerror=alert(1)>"

SHOP = f"""
    from datetime import datetime, timedelta
    from airflow import DAG
    from airflow.datasets import Dataset
    from airflow.decorators import task, task_group
    from airflow.operators.bash import BashOperator

    MARKUP = {MARKUP!r}

    with DAG("shop", schedule=None, tags=["retail", MARKUP], description="Counts the till " + MARKUP,
             doc_md="**Bold** [link](javascript:alert(1)) \\0" + MARKUP, params={{"note": MARKUP}}):
        @task(outlets=[Dataset("s3://shop/orders")], doc_md=MARKUP)
        def extract():
            print(MARKUP)
            return ["a", MARKUP]

        @task(map_index_template="{{{{ params.note }}}}")
        def clean(name):
            return name

        @task_group(tooltip=MARKUP)
        def report():
            @task(retries=1, retry_delay=timedelta(0))
            def total(ti=None):
                print("this is try", ti.try_number)
                raise ValueError(MARKUP)

            BashOperator(task_id="greet", bash_command="echo {{{{ dag.dag_id }}}}") >> total()

        clean.expand(name=extract()) >> report()
"""


@pytest.fixture(scope="module")
def shop(site):
    return run_url("shop", site.run(SHOP, run_id=f"a/tasks/b %2F?#{MARKUP}", conf={"other": MARKUP}).run_id)


def test_every_link_leads_to_a_page_on_which_markup_stays_text(admin, shop):
    seen, waiting = {"/flower", "/docs"}, ["/", "/dags?q=shop", "/dags/shop", shop]
    while waiting:
        address = waiting.pop()
        # One address for each view and each set of parameters is enough.
        if (kind := re.sub(r"(?<!tab)=[^&]*", "", address)) in seen:
            continue
        seen.add(kind)
        page = admin.html(address)
        if page.startswith("<!doctype"):
            assert "<img src=x" not in page, address
            assert not re.search(r'href="javascript:|<script>|<style| style=', page), address
        links = map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', page))
        waiting += (link for link in links if not link.startswith("/dags/") or link.startswith("/dags/shop"))
    assert {f"{shop}/tasks/clean/mapped/1?tab=xcoms", "/dags/shop/docs", "/users/edit"} <= seen


@pytest.mark.parametrize("run_id", ["..", "!..", "x/timeline", "100%", "naïve ✓"])
def test_any_run_id_has_an_address(site, admin, shop, run_id):
    site.client.trigger("shop", run_id=run_id).wait(PATIENCE)
    assert f"shop {run_id} extract success" in admin.read(task_url("shop", run_id, "extract"))


def test_home_names_the_failed_task_and_the_broken_file(site, admin, shop):
    site.write("import airflow\nDAG = 1 / 0\n", "broken")
    until(lambda: "broken.py:2: ZeroDivisionError" in admin.read("/"))
    assert f"report.total ValueError: {MARKUP}" in admin.read("/")


def test_home_explains_a_late_run_and_a_queue_without_a_worker(site, admin, gates, dag_id):
    site.add(gates.source(f"with DAG({dag_id!r}, schedule=None, max_active_runs=1): gate('a', queue='gpu')"))
    first, second = site.client.trigger_many(dag_id, [{}, {}])
    with site.client.installation.engine.database.engine.connect() as connection:
        an_hour_ago = "now() - interval '1 hour'"
        connection.exec_driver_sql(
            f"UPDATE run SET queued_at = {an_hour_ago}, run_after = {an_hour_ago} WHERE id = {second.record.id}"
        )
    until(lambda: "gpu no worker 1 0" in admin.read("/"))
    assert f"{second.run_id} The run waits for another to end" in admin.read("/")
    assert "no worker serves queue 'gpu'" in admin.read(task_url(dag_id, first.run_id, "a"))


def test_home_lists_a_task_that_is_past_its_sla_until_it_ends(site, admin, gates, dag_id):
    tasks = "gate('slow', sla=timedelta(hours=1)); gate('lax', sla=timedelta(days=99999))"
    dag = f"DAG({dag_id!r}, schedule='@once', start_date=datetime(2024, 1, 1), catchup=True)"
    site.add(gates.source(f"with {dag}: {tasks}"))
    until(lambda: "slow has missed its SLA, and is running" in admin.read("/"))
    gates.open("slow")
    until(lambda: "missed its SLA" not in admin.read("/"))


@pytest.mark.parametrize(
    ("filters", "is_listed"),
    [
        ({"q": "THE TILL"}, True),
        ({"q": "%"}, False),
        ({"tag": "retail", "show": "failing"}, True),
        ({"tag": "ret"}, False),
        ({"show": "paused"}, False),
    ],
)
def test_the_list_of_dags_is_filtered(admin, shop, filters, is_listed):
    assert ('id="dag-shop"' in admin.html("/dags", **filters)) == is_listed


def test_the_graph_folds_groups_and_picks_out_a_state(admin, shop):
    assert "report: 1 success, 1 failed" in admin.read(shop)
    assert "report.total" not in admin.read(shop)
    page = admin.html(shop, open="report", state="failed")
    assert re.findall(r' picked"[^>]*><title>([\w.]+)', page) == ["report", "report.total"]


def test_the_graph_unfolds_a_mapped_task_into_its_instances(admin, shop):
    def linked(**parameters):
        return re.findall(r'/tasks/clean/mapped/(\d+)"', admin.html(shop, **parameters))

    assert f'aria-expanded="false" href="{shop}?open=clean"' in admin.html(shop)
    assert linked() == []
    assert linked(open="clean") == linked(open="clean", state="failed") == ["0", "1"]


def test_notes_on_a_run_and_on_a_task_are_written_shown_and_removed(admin, viewer, shop):
    admin.post(f"{shop}/note", text=f"**Told** finance {MARKUP}")
    admin.post(f"{shop}/note", text="Bad row", task="clean", index=1)

    assert "<strong>Told</strong> finance &lt;img" in viewer.html(shop)
    assert f"finance {MARKUP}" in viewer.read("/dags/shop/runs")
    pages = {
        view: "Bad row" in viewer.read(f"{shop}/tasks{view}") for view in ("", "/clean/mapped/0", "/clean/mapped/1")
    }
    assert pages == {"": True, "/clean/mapped/0": False, "/clean/mapped/1": True}
    assert viewer.post(f"{shop}/note", text="Mine").status_code == 403
    admin.post(f"{shop}/note", text="")
    assert "finance" not in viewer.read(shop)


def test_the_grid_sums_up_mapped_tasks_and_folds_groups(admin, shop):
    assert f'title="2 success" tabindex="-1" href="{shop}/tasks/clean"' in admin.html("/dags/shop")
    assert "/tasks/report.total" in admin.html("/dags/shop")
    assert "/tasks/report.total" not in admin.html("/dags/shop", fold="report")


def test_the_timeline_marks_the_critical_path(admin, shop):
    critical = re.findall(r' critical">\s*<th.*?>([\w.]+)</a>', admin.html(f"{shop}/timeline"))
    assert critical == ["extract", "clean", "report.greet", "report.total"]


def test_a_task_shows_each_try_its_xcoms_and_its_rendered_fields(admin, shop):
    assert "this is try 2" in admin.read(f"{shop}/tasks/report.total")
    assert "this is try 1" in admin.read(f"{shop}/tasks/report.total?try=1")
    assert f'return_value [ "a", "{MARKUP}" ]' in admin.read(f"{shop}/tasks/extract?tab=xcoms")
    assert "bash_command echo shop" in admin.read(f"{shop}/tasks/report.greet?tab=rendered")


def test_a_long_log_is_paged_searched_and_downloaded_without_losing_a_line(site, admin, gates, dag_id):
    lines = "[f'línea {n} ' + 'x' * (n % 50) for n in range(8000)]"
    run = site.run(
        gates.source(f"with DAG({dag_id!r}, schedule=None): task(lambda: print(*{lines}, sep='\\n'), task_id='a')()")
    )
    first = address = task_url(dag_id, run.run_id, "a")
    windows = []
    while address:
        page = admin.html(address)
        windows.insert(0, re.findall(r"línea (\d+) ", page))
        earlier = re.search(r'href="([^"]*)">Earlier lines', page)
        address = earlier and html.unescape(earlier[1])
    assert len(windows) > 3
    assert [int(number) for window in windows for number in window] == list(range(8000))
    assert re.findall(r"lí<mark>nea 777</mark>(\d?) ", admin.html(first, q="NEA 777")) == ["", *"0123456789"]
    assert admin.html(f"{first}/log") == run.log("a")


def test_a_run_shows_the_source_that_it_started_with(site, admin, gates, dag_id):
    gates.open()
    site.add(gates.source(f"with DAG({dag_id!r}, schedule=None): gate('old_name')"), dag_id)
    run = site.client.trigger(dag_id).wait(PATIENCE)
    site.write(gates.source(f"with DAG({dag_id!r}, schedule=None): gate('new_name')"), dag_id)
    until(lambda: "new_name" in admin.read(f"/dags/{dag_id}/source"))
    assert "old_name" in admin.read(run_url(dag_id, run.run_id) + "/source")


@pytest.mark.parametrize("view", ["", "/graph", "/timeline", "/tasks", "/runs", "/durations", "/backfills", "/docs"])
def test_a_dag_without_runs_or_tasks_says_so(site, admin, view):
    site.write("from backbeat import DAG\nwith DAG('bare', schedule=None): pass", "bare")
    site.client.dag("bare")
    assert 'class="empty"' in admin.html(f"/dags/bare{view}")


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("/nowhere", 404, "No page has this address."),
        ("/dags/shoop", 404, "Did you mean 'shop'?"),
        ("/dags/shop/runs/none", 404, "There is no run 'none'"),
        ("{run}/tasks/extrct", 404, "Did you mean 'extract'?"),
        ("{run}/tasks/clean/mapped/9", 404, "map indexes 0 to 1"),
        ("{run}/tasks/extract?try=5", 404, "no try 5"),
        ("/dags?page=0", 422, "page"),
        ("/dags?q=%00", 400, "cannot be"),
    ],
)
def test_a_wrong_address_gets_one_clear_sentence(admin, shop, address, status, message):
    response = admin.http.get(address.format(run=shop))
    assert response.status_code == status
    assert message in words(response.text)
