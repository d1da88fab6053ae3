import pytest
from websockets.exceptions import ConnectionClosed

from backbeat.client.overview import Watched
from backbeat_web.pages.addresses import run_url, task_url
from tests.support.pages import Visitor, await_content
from tests.support.wait import PATIENCE

REFUSED = 1008


def closing_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(PATIENCE)
    return closed.value.rcvd.code


def test_open_pages_are_sent_each_change_as_their_role_may_see_it(site, admin, viewer, gates, dag_id):
    site.add(gates.source(f"with DAG({dag_id!r}, schedule=None): gate('a') >> gate('b')"))
    address = run_url(dag_id, site.client.trigger(dag_id, run_id="one/two").run_id)
    with admin.watching(address) as admins, viewer.watching(address) as viewers:
        await_content(admins, "a: running")
        gates.open("a")
        content = await_content(admins, "b: running")
        assert "Clear" in content
        assert admin.csrf_token not in content
        assert "Clear" not in await_content(viewers, "b: running")


def test_a_log_line_and_the_end_of_a_run_change_the_fingerprints(site, admin, gates, dag_id):
    body = "task(lambda: (hold('one'), print('a new line', flush=True), hold('two')), task_id='a')()"
    site.add(gates.source(f"with DAG({dag_id!r}, schedule=None): {body}"))
    run = site.client.trigger(dag_id)
    gates.wait_for("one")
    watched = [Watched(dag_id), Watched(dag_id, run.run_id)]
    seen = [site.client.overview.fingerprints(watched)]
    with admin.watching(task_url(dag_id, run.run_id, "a")) as socket:
        gates.open("one")
        await_content(socket, "a new line")
    seen.append(site.client.overview.fingerprints(watched))
    gates.open()
    run.wait(PATIENCE)
    seen.append(site.client.overview.fingerprints(watched))
    assert all(seen[0][each] != seen[1][each] != seen[2][each] for each in watched)


def test_a_finished_runs_fingerprint_changes_with_its_notes_and_not_with_other_runs_or_a_parse(site, gates, dag_id):
    gates.open()
    source = gates.source(f"with DAG({dag_id!r}, schedule=None): gate('a')")
    site.add(source, dag_id)
    first, second = (site.client.trigger(dag_id).wait(PATIENCE) for _ in range(2))

    def fingerprint():
        return site.client.overview.fingerprints([Watched(dag_id, first.run_id)])

    before = fingerprint()
    site.client.mark_run(dag_id, second.run_id, "failed")
    site.add(source, dag_id)
    assert fingerprint() == before
    site.client.set_note(dag_id, first.run_id, "Checked")
    assert fingerprint() != before


@pytest.mark.parametrize(("address", "token"), [("/", "wrong"), ("/account", None), ("/audit", None)])
def test_a_socket_needs_the_token_and_a_page_that_its_role_shares(viewer, address, token):
    with viewer.watching(address, token) as socket:
        assert closing_code(socket) == REFUSED


def test_logging_out_ends_the_updates(site):
    with Visitor(site.web, "op") as visitor, visitor.watching("/pools") as socket:
        await_content(socket, "default_pool")
        visitor.post("/logout")
        site.client.set_pool("after_logout", 1)
        assert closing_code(socket) == REFUSED
