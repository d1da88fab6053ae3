"""The main journeys, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from backbeat_web.pages.addresses import run_url, task_url
from tests.support.pages import chromium
from tests.support.wait import PATIENCE

pytestmark = pytest.mark.full

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, site):
    """Logged in. A script's error, or anything that the content policy blocks, fails the test."""
    with browser.new_context(base_url=site.web.url, timezone_id="Asia/Tokyo") as context:
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.goto("/dags")
        page.get_by_label("User name").fill("admin")
        page.get_by_label("Password").fill(site.web.PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.web.url}/dags")
        yield page
    assert problems == []


def follow(link):
    """A page takes clicks before its scripts have run, and would then act as it does without them."""
    with link.page.expect_navigation():
        link.click()


def test_find_unpause_trigger_watch_and_clear(site, page, gates, dag_id):
    site.add(
        gates.source(f"with DAG({dag_id!r}, schedule=None, params={{'as': ''}}): gate('a') >> gate('b')"), unpause=False
    )
    page.keyboard.press("/")
    page.keyboard.type(dag_id)
    expect(page).to_have_url(re.compile(f"q={dag_id}$"))
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).to_be_checked()

    follow(page.get_by_label(f"Trigger {dag_id}"))
    page.get_by_text("Run id, logical date").click()
    page.get_by_label("Logical date").fill("2024-01-01T20:00")
    page.get_by_label("Conf").fill("{")
    page.get_by_role("button", name="Trigger").click()
    expect(page.locator("form output")).to_contain_text("not valid JSON")
    page.get_by_label("Conf").fill("")
    follow(page.get_by_role("button", name="Trigger"))

    expect(page.locator(".node.running .name")).to_have_text("a")
    page.locator("#run-details summary").click()
    gates.open()
    expect(page.locator("#run-state")).to_have_text("success")
    expect(page.get_by_text("2024-01-02 05:00:00").first).to_be_visible()
    page.keyboard.press("Escape")

    follow(page.locator(".node").first)
    follow(page.get_by_role("link", name="Clear"))
    page.get_by_label("Also downstream").uncheck()
    page.get_by_role("button", name="Clear 1 task").click()
    expect(page.get_by_role("link", name="Try 2")).to_be_visible()
    assert [task.try_number for task in site.client.runs(dag_id)[0].wait(PATIENCE).tasks()] == [2, 1]


def test_a_log_follows_its_end_and_holds_still_for_a_reader(site, page, gates, dag_id):
    body = "[(print(f'{name}\\n' * 200, flush=True), hold(name)) for name in ('one', 'two', 'three')]"
    site.add(gates.source(f"with DAG({dag_id!r}, schedule=None): task(lambda: {body}, task_id='a')()"))
    run = site.client.trigger(dag_id)
    gates.wait_for("one")
    page.goto(task_url(dag_id, run.run_id, "a"))
    log = page.get_by_role("log")
    gates.open("one")
    expect(log).to_contain_text("two")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2

    log.evaluate("log => log.scrollTo(0, 0)")
    gates.open()
    expect(page.locator("#task-state")).to_have_text("success")
    expect(log).not_to_contain_text("three")
    log.press("End")
    expect(log).to_contain_text("three")


def test_groups_unfold_and_the_grid_takes_arrow_keys(site, page, gates, dag_id):
    gates.open()
    site.run(
        gates.source(f"from backbeat import TaskGroup\nwith DAG({dag_id!r}, schedule=None), TaskGroup('g'): gate('a')")
    )
    page.goto(f"/dags/{dag_id}/graph")
    page.locator(".node").click()
    expect(page.locator(".node .name")).to_have_text(["g", "a"])
    expect(page).to_have_url(re.compile("open=g$"))

    follow(page.get_by_role("link", name="Grid"))
    page.locator(".grid .column").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(r"/tasks/g\.a$"))


def test_a_backfill_is_previewed_as_it_is_typed(site, page, gates, dag_id):
    gates.open()
    site.add(gates.source(f"with DAG({dag_id!r}, schedule='@daily'): gate('a')"), unpause=False)
    page.goto(f"/dags/{dag_id}/backfills/new")
    page.get_by_label("Conf").fill('{"key": "private"}')
    page.get_by_label("First date").fill("2024-01-01")
    page.get_by_label("Last date").fill("2024-01-03")
    expect(page.get_by_role("button", name="Start 3 runs")).to_be_visible()
    assert "private" not in page.url
    page.get_by_role("button", name="Start 3 runs").click()
    expect(page.locator("tbody")).to_contain_text("finished")
    assert [run.conf for run in site.client.runs(dag_id)] == 3 * [{"key": "private"}]


def test_a_connection_is_tested_in_its_form_and_a_token_is_shown_once(site, page):
    page.goto("/connections/edit")
    page.get_by_label("Connection id").fill("typed")
    page.get_by_label("Type", exact=True).fill("no_such_type")
    page.get_by_label("Password").fill("s3cret")
    page.get_by_role("button", name="Test").click()
    expect(page.locator("form output")).to_contain_text("no_such_type")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name="typed")).to_be_visible()
    assert site.client.vault.connection("typed").password == "s3cret"

    page.goto("/account")
    page.get_by_label("Name", exact=True).fill("laptop")
    page.get_by_role("button", name="Make a token").click()
    secret = page.locator("#secret").inner_text()
    page.reload()
    assert secret.startswith("bb_")
    assert secret not in page.content()


def test_the_chosen_theme_lasts_and_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.get_by_role("button", name="Theme").click()
    page.set_viewport_size({"width": 360, "height": 700})
    for address in ("/", "/dags", "/audit", "/users/edit"):
        page.goto(address)
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_unfold_a_mapped_task_and_write_a_note_on_its_failed_instance(site, page, gates, dag_id):
    divide = "task(lambda n: 1 / (n - 14), task_id='divide').expand(n=list(range(16)))"
    run = site.run(gates.source(f"with DAG({dag_id!r}, schedule=None): {divide}"))
    page.goto(run_url(dag_id, run.run_id))
    page.locator(".node[aria-expanded=false]").click()
    expect(page.locator(".instance")).to_have_count(12)
    follow(page.locator(".instance.failed"))

    page.get_by_text("Add note").click()
    page.get_by_role("textbox", name="Note").fill("Zero *again*")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".note em")).to_have_text("again")
    expect(page.get_by_role("button", name="Save")).to_be_hidden()
