"""Clearing and marking."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from backbeat.errors import ConflictError, NotFoundError
from backbeat.store import claims, logs, retention
from backbeat.store.database import Statement
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until

LINE = """
from backbeat import DAG, task

NAMES = ["extract", "load_a", "load_b", "report"]

@task
def step(ti=None):
    print("this is try", ti.try_number)
    assert ti.task_id != "load_a" or ti.try_number > 1

with DAG("{}", schedule=None):
    extract, load_a, load_b, report = (step.override(task_id=name)() for name in NAMES)
    extract >> [load_a, load_b] >> report
"""


def tries(run):
    return {task.task_id: task.try_number for task in run.tasks()}


def test_clearing_what_failed_finishes_the_run_and_keeps_the_earlier_try(cluster):
    run = cluster.run(LINE.format("clear_failed"))
    assert run.state == "failed"

    cleared = cluster.client.clear("clear_failed", only_failed=True)
    assert [(each.task_id, each.state) for each in cleared] == [("load_a", "failed"), ("report", "upstream_failed")]
    assert run.wait(PATIENCE).state == "success"
    assert tries(run) == {"extract": 1, "load_a": 2, "load_b": 1, "report": 1}
    assert [each.state for each in run.tries("load_a")] == ["failed", "success"]
    assert "this is try 1" in run.log("load_a", try_number=1)
    assert "this is try 2" in run.log("load_a")


def test_a_dry_run_shows_what_a_selection_reaches_and_changes_nothing(cluster):
    cluster.add(LINE.format("selecting"))
    runs = [cluster.client.trigger("selecting", logical_date=f"2024-01-0{day}", run_id=str(day)) for day in (1, 2, 3)]
    cluster.client.wait(runs, timeout=PATIENCE)

    def reached(**which):
        return {f"{each.run_id} {each.task_id}" for each in cluster.client.clear("selecting", dry_run=True, **which)}

    assert reached(run_id="1", pattern="^load") == {"1 load_a", "1 load_b"}
    assert reached(run_id="1", task_ids=["load_b"], downstream=True) == {"1 load_b", "1 report"}
    assert reached(run_id="1", task_ids=["load_b"], upstream=True) == {"1 extract", "1 load_b"}
    assert reached(start_date="2024-01-02", end_date="2024-01-03", task_ids=["report"]) == {"2 report", "3 report"}
    assert [run.refresh().state for run in runs] == ["failed"] * 3
    with pytest.raises(NotFoundError, match="Did you mean 'report'"):
        reached(task_ids=["reprot"])
    with pytest.raises(ValueError, match="not a regular expression"):
        reached(pattern="(")


def test_marking_a_failure_as_success_lets_the_rest_run(cluster):
    run = cluster.run(LINE.format("marking"))
    cluster.client.mark("marking", "success", run_id=run.run_id, task_ids=["load_a"])
    assert run.wait(PATIENCE).state == "success"
    assert tries(run) == {"extract": 1, "load_a": 1, "load_b": 1, "report": 1}


SLEEPER = """
import subprocess

@task(on_failure_callback=lambda context: note("failure callback"))
def sleeper(ti=None):
    ti.xcom_push("child", subprocess.Popen(["sleep", "600"]).pid)
    hold(f"try{{ti.try_number}}")

with DAG("{}", schedule=None):
    sleeper() >> gate("after")
"""


def test_clearing_a_running_task_stops_its_process_group_before_the_next_try(cluster, gates):
    cluster.add(gates.source(SLEEPER.format("clear_running")))
    run = cluster.client.trigger("clear_running")
    gates.wait_for("try1")
    child = run.xcoms("sleeper")["child"]

    cluster.client.clear("clear_running", run_id=run.run_id)
    gates.wait_for("try2")
    assert not is_alive(child)
    gates.open()
    assert run.wait(PATIENCE).state == "success"
    assert "end try1" not in gates.ledger and "failure callback" not in gates.ledger
    assert [each.state for each in run.tries("sleeper")] == ["failed", "success"]


def test_marking_a_run_failed_stops_what_it_is_running(cluster, gates):
    cluster.add(gates.source(SLEEPER.format("mark_running")))
    run = cluster.client.trigger("mark_running")
    gates.wait_for("try1")
    child = run.xcoms("sleeper")["child"]
    with pytest.raises(ConflictError, match="is running"):
        cluster.client.delete_run("mark_running", run.run_id)

    cluster.client.mark_run("mark_running", run.run_id, "failed")
    assert (run.state, states(run)) == ("failed", {"sleeper": "failed", "after": "skipped"})
    until(lambda: not is_alive(child) and "failure callback" in gates.ledger)
    cluster.client.delete_run("mark_running", run.run_id)
    assert cluster.client.runs("mark_running") == []


@pytest.mark.parametrize("write", [logs.WRITE, claims.SAVE_TRIES], ids=["log", "try"])
def test_a_late_write_to_a_run_that_is_being_deleted_is_dropped(cluster, write):
    run = cluster.run(f"""
        from backbeat import DAG, EmptyOperator

        with DAG("deleted_{write.name}", schedule=None):
            EmptyOperator(task_id="a")
    """)
    database, run_pk = cluster.client.installation.engine.database, run.record.id
    blocked = Statement("SELECT true FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))", bool)

    def write_late():
        where = {"run_pk": run_pk, "task_id": "a", "map_index": -1, "first": -1, "last": -1, "try_number": 2}
        with database.session() as session:
            session.send(write, **where, start=0, chunk=b"late", rendered=None)

    with ThreadPoolExecutor() as pool:
        with database.transaction() as tx:
            tx.send(retention.DELETE_RUNS, ids=[run_pk])
            tx.flush()
            late = pool.submit(write_late)
            until(lambda: tx.first(blocked))
        late.result()
    assert cluster.client.runs(run.dag_id) == []


def test_a_cleared_task_that_a_branch_passed_over_is_skipped_again(cluster):
    run = cluster.run("""
        from backbeat import DAG, EmptyOperator, task

        with DAG("clear_branch", schedule=None):
            choose = task.branch(lambda: "left", task_id="choose")()
            choose >> [EmptyOperator(task_id=side) for side in ("left", "right")]
    """)
    cluster.client.clear("clear_branch", task_ids=["left", "right"])
    assert states(run.wait(PATIENCE)) == {"choose": "success", "left": "success", "right": "skipped"}


def test_a_cleared_mapping_follows_its_source_to_a_new_length(cluster):
    run = cluster.run("""
        from backbeat import DAG, task

        with DAG("clear_mapped", schedule=None):
            sizes = task(lambda ti: list(range([3, 1, 0, 4][ti.try_number - 1])), task_id="sizes")()
            doubled = task(lambda number: 2 * number, task_id="double").expand(number=sizes)
            task(lambda values: list(values or []), task_id="gather", trigger_rule="none_failed")(doubled)
    """)
    gathered = [run.xcoms("gather")["return_value"]]
    for _ in range(3):
        cluster.client.clear("clear_mapped", task_ids=["sizes"], downstream=True)
        gathered.append(run.wait(PATIENCE).xcoms("gather")["return_value"])
    assert gathered == [[0, 2, 4], [0], [], [0, 2, 4, 6]]
    assert [task.try_number for task in run.tasks() if task.task_id == "double"] == [3, 2, 2, 1]


def test_a_run_keeps_its_graph_through_an_edit_and_takes_the_new_one_when_cleared(cluster, gates):
    source = """with DAG("edited", schedule=None): gate("a") >> gate("{}")"""
    cluster.add(gates.source(source.format("b") + '; gate("gone")'), "edited")
    run = cluster.client.trigger("edited")
    gates.wait_for("a", "gone")
    cluster.add(gates.source(source.format("b") + ' >> gate("new")'), "edited")
    gates.open()
    assert states(run.wait(PATIENCE)) == dict.fromkeys(["a", "b", "gone"], "success")

    cluster.client.clear("edited", task_ids=["b"])
    assert tries(run.wait(PATIENCE)) == {"a": 1, "b": 2, "new": 1}
