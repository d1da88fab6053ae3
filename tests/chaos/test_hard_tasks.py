"""Tasks that are hard on their worker, and files that change under a run."""

import signal

import psutil
import pytest

from backbeat.engine.runtime import EngineRuntime
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.wait import PATIENCE, until


def test_multiprocessing_works_and_running_out_of_memory_says_so(cluster):
    run = cluster.run("""
        import multiprocessing, resource, time
        from backbeat import DAG, task

        @task
        def pooled():
            with multiprocessing.Pool(2) as pool:
                total = sum(pool.map(abs, range(-10, 0)))
            straggler = multiprocessing.Process(target=time.sleep, args=(600,))
            straggler.start()
            return total, straggler.pid

        @task
        def greedy():
            resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
            bytearray(2**32)

        with DAG("demanding", schedule=None):
            pooled(), greedy()
    """)
    total, straggler = run.xcoms("pooled")["return_value"]
    assert total == 55 and "MemoryError" in run.log("greedy")
    until(lambda: not is_alive(straggler))


def test_term_ends_a_process_that_a_task_has_only_just_forked(cluster):
    run = cluster.run("""
        import multiprocessing, time
        from backbeat import DAG, task

        @task
        def impatient():
            codes = set()
            for _ in range(20):
                child = multiprocessing.Process(target=time.sleep, args=(600,))
                child.start()
                child.terminate()
                child.join()
                codes.add(child.exitcode)
            return list(codes)

        with DAG("terminating", schedule=None):
            impatient()
    """)
    assert run.xcoms("impatient")["return_value"] == [-signal.SIGTERM]


def test_a_result_that_postgres_refuses_fails_its_task_with_the_reason(cluster):
    run = cluster.run("""
        import secrets
        from backbeat import DAG, task

        with DAG("unstorable", schedule=None):
            task(lambda: {secrets.token_hex(9000): 1}, task_id="long_key", multiple_outputs=True)()
            task(lambda: {"nul\\0": 1}, task_id="nul_key", multiple_outputs=True)()
            task(lambda ti: ti.xcom_push(secrets.token_hex(9000), 1), task_id="pushed")()
    """)
    assert set(states(run).values()) == {"failed"}
    assert "index row" in run.log("long_key") and "index row" in run.log("pushed") and "NUL" in run.log("nul_key")


@pytest.mark.full
def test_a_task_that_prints_gigabytes_keeps_the_start_and_end_of_its_log_and_a_small_worker(stage):
    with stage.under(["prlimit", f"--data={2**30}"]):
        worker = psutil.Process(stage.start_worker().pid)
    run = stage.run("""
        import os
        from backbeat import DAG, task

        @task
        def chatty():
            print("first words", flush=True)
            for _ in range(2048):
                os.write(1, b"x" * (2**20 - 1) + b"\\n")
            print("last words")

        with DAG("chatty", schedule=None):
            chatty()
    """)
    (beginning, _), (end, size) = run.read_log("chatty", limit=1000), run.read_log("chatty", start=-70_000)
    assert run.state == "success" and size < stage.settings.max_log_bytes + 70_000
    assert b"first words" in beginning and b"bytes are left out" in end and b"last words" in end
    assert worker.memory_info().rss < 250 * 2**20


EDITED = """
import threading
# With a thread at its top level, a file is evaluated for each task. Others may be seen as they were 5 s ago.
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

with DAG({dag_id!r}, schedule=None):
    gate("first") >> {rest}
"""


def second(value, task_id="second"):
    return f"task(lambda: {value}, task_id={task_id!r}, retries=1, retry_delay=0)()"


@pytest.mark.parametrize(
    ("change", "rest", "tries", "error"),
    [
        ("edited", f"{second(2)} >> gate('added')", ["success"], None),
        ("renamed", second(2, "other"), ["failed"], "no longer has a task 'second'"),
        ("broken", "1 / 0", ["failed", "failed"], "ZeroDivisionError"),
        ("deleted", None, ["failed", "failed"], "changed_deleted.py"),
    ],
)
def test_a_run_keeps_its_graph_and_takes_its_code_from_the_file_as_it_is_now(
    cluster, gates, change, rest, tries, error
):
    dag_id = f"changed_{change}"
    cluster.add(gates.source(EDITED.format(dag_id=dag_id, rest=second(1))), dag_id)
    run = cluster.client.trigger(dag_id)
    gates.wait_for("first")
    if rest:
        cluster.write(gates.source(EDITED.format(dag_id=dag_id, rest=rest)), dag_id)
    else:
        (cluster.dags_folder / f"{dag_id}.py").unlink()
    cluster.client.sync()
    gates.open()
    assert states(run.wait(PATIENCE)) == {"first": "success", "second": tries[-1]}
    assert [each.state for each in run.tries("second")] == tries
    assert error in run.log("second") if error else run.xcoms("second") == {"return_value": 2}
    (cluster.dags_folder / f"{dag_id}.py").unlink(missing_ok=True)


def test_a_worker_with_an_older_copy_runs_the_tasks_that_it_has_and_fails_the_others(cluster, tmp_path):
    source = """from backbeat import DAG, task
with DAG("out_of_date", schedule=None, default_args={{"queue": "behind"}}):
    {}
"""
    (tmp_path / "out_of_date.py").write_text(source.format(second(1)))
    cluster.add(source.format(f"{second(2)} >> {second(3, 'added')}"), "out_of_date")
    with cluster.start_worker(queues="behind", env={"BACKBEAT_DAGS_FOLDER": str(tmp_path)}):
        run = cluster.client.trigger("out_of_date").wait(PATIENCE)
    assert run.xcoms("second") == {"return_value": 1}
    assert run.task("added").error == "The DAG file no longer has a task 'added'."


def test_lambdas_and_sets_in_arguments_make_no_new_version_in_another_interpreter(cluster):
    cluster.add("""
        from backbeat import DAG
        from airflow.operators.python import PythonOperator

        with DAG("unchanging", schedule=None, tags={"a", "b", "c", "d"}, user_defined_macros={"f": lambda: 1}):
            PythonOperator(
                task_id="work", python_callable=lambda **_: 1, on_failure_callback=lambda context: 1,
                op_kwargs={"f": lambda: 2, "names": {"a", "b", "c", "d"}, "deep": [frozenset("wxyz")]},
            )
    """)
    dag, installation = cluster.client.dag("unchanging"), cluster.client.installation
    [parsed] = installation.parser.parse(dag.filepath, EngineRuntime(installation.engine)).dags
    assert parsed.graph == cluster.client.graph("unchanging")
