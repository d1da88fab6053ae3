"""Each try has a process of its own."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from backbeat.errors import BackbeatError
from backbeat.forks.launcher import Launcher
from backbeat.parsing.parser import Parser
from backbeat.settings import Settings
from tests.support.gates import states
from tests.support.processes import is_alive
from tests.support.programs import environment
from tests.support.wait import PATIENCE, until

SLOW_TOP_LEVEL = "import time; time.sleep(0.02)"


@pytest.mark.parametrize("top_level", ["", SLOW_TOP_LEVEL], ids=["quick", "slow"])
def test_nothing_that_a_task_changes_reaches_the_next(cluster, top_level):
    run = cluster.run(f"""
        import json, os, random
        from backbeat import DAG, chain, task
        {top_level}
        SEEN = []

        @task
        def litter():
            found = [list(SEEN), os.environ.get("LITTER"), os.getcwd() == "/", hasattr(json, "litter")]
            SEEN.append(1)
            os.environ["LITTER"] = json.litter = "yes"
            os.chdir("/")
            return {{"found": found, "pid": os.getpid(), "random": random.random()}}

        with DAG("fresh_{len(top_level)}", schedule=None):
            chain(*(litter() for _ in range(4)))
    """)
    results = [run.xcoms(task.task_id)["return_value"] for task in run.tasks()]
    assert [each["found"] for each in results] == [[[], None, False, False]] * 4
    assert len({each["pid"] for each in results}) == len({each["random"] for each in results}) == 4


def test_a_slow_file_is_evaluated_once_for_a_run_and_afresh_for_each_run_and_retry(cluster):
    cluster.add(f"""
        import uuid
        from backbeat import DAG, task
        {SLOW_TOP_LEVEL}
        EVALUATION = uuid.uuid4().hex

        @task(retries=1, retry_delay=0)
        def tell(ti=None):
            assert ti.task_id != "retried" or ti.try_number == 2
            return EVALUATION

        with DAG("evaluations", schedule=None):
            [tell.override(task_id=name)() for name in ("a", "b", "retried")]
    """)
    first, second = (
        {name: run.xcoms(name)["return_value"] for name in ("a", "b", "retried")}
        for run in (cluster.client.trigger("evaluations").wait(PATIENCE) for _ in range(2))
    )
    assert first["a"] == first["b"]
    assert len({first["a"], first["retried"], second["a"]}) == 3


def test_a_thread_or_a_seed_of_the_top_level_is_there_in_every_task(cluster):
    run = cluster.run(f"""
        import random, threading
        from backbeat import DAG, task
        {SLOW_TOP_LEVEL}
        random.seed(7)
        helper = threading.Thread(target=time.sleep, args=(600,), daemon=True)
        helper.start()

        with DAG("unforkable", schedule=None):
            look = task(lambda: [helper.is_alive(), random.randrange(1000)], task_id="look")
            look() >> look()
    """)
    assert [run.xcoms(task.task_id)["return_value"] for task in run.tasks()] == [[True, 331]] * 2


def quick_saver(path):
    """Its saves have one time. That and the size are all that Python's bytecode cache looks at."""
    saved_at = time.time() + PATIENCE

    def save(source):
        path.write_text(source)
        os.utime(path, (saved_at, saved_at))

    return save


def test_an_edited_helper_module_is_used_by_the_next_run_and_packages_stay_imported(cluster):
    save = quick_saver(cluster.dags_folder / "editable_helper.py")
    save("ANSWER = 1")
    first = cluster.run("""
        import sys
        was_imported = "xml.dom.minidom" in sys.modules
        import xml.dom.minidom
        import editable_helper
        from backbeat import DAG, task

        with DAG("helped", schedule=None):
            task(lambda: [editable_helper.ANSWER, was_imported], task_id="tell")()
    """)
    save("ANSWER = 2")
    second = cluster.client.trigger("helped").wait(PATIENCE)
    assert [run.xcoms("tell")["return_value"] for run in (first, second)] == [[1, False], [2, True]]


def test_a_task_that_dies_or_leaves_a_mess_says_so_and_harms_nothing_else(cluster):
    run = cluster.run("""
        import ctypes, os, signal, subprocess, threading, time
        from backbeat import DAG, task

        def crash_with_a_child():
            if os.fork() == 0:
                time.sleep(600)
            ctypes.string_at(0)

        def leave_a_mess():
            threading.Thread(target=time.sleep, args=(600,)).start()
            os.write(1, b"nul \\x00 and not utf-8 \\xff\\n")
            return subprocess.Popen(["sleep", "600"]).pid

        with DAG("deaths", schedule=None):
            task(lambda: os._exit(3), task_id="exits")()
            task(lambda: os.kill(os.getpid(), signal.SIGKILL), task_id="killed")()
            task(crash_with_a_child)()
            task(leave_a_mess)()
    """)
    assert "exited with code 3" in run.log("exits")
    assert "killed by signal 9" in run.task("killed").error
    assert "in crash_with_a_child" in run.log("crash_with_a_child")
    assert "nul \x00 and not utf-8 \ufffd" in run.log("leave_a_mess")
    assert list(states(run).values()).count("failed") == 3
    until(lambda: not is_alive(run.xcoms("leave_a_mess")["return_value"]))


def test_a_log_can_be_read_while_its_task_runs(cluster, gates):
    cluster.add(
        gates.source("""
        with DAG("live_log", schedule=None):
            @task
            def talk(word):
                print("so far, " + word)
                hold("talk")
                print("and the rest")
            talk("{{ 'so good' }}")
        """)
    )
    run = cluster.client.trigger("live_log")
    until(lambda: "so far, so good" in run.log("talk") and run.tries("talk"))
    assert "so good" in run.tries("talk")[0].rendered["op_args"]
    so_far, offset = run.read_log("talk")

    gates.open()
    rest, _ = run.wait(PATIENCE).read_log("talk", start=offset)
    assert b"and the rest" in rest and (so_far + rest).decode() == run.log("talk")
    assert run.read_log("talk", start=-5)[0] == rest[-5:]


def test_an_xcom_of_48_kb_is_stored_whole_and_one_byte_more_fails_its_task(cluster):
    run = cluster.run("""
        from backbeat import DAG, task

        with DAG("xcom_limit", schedule=None):
            for size in (49_152, 49_153):
                task(lambda size: "é" * 100 + "x" * (size - 202), task_id=f"returns_{size}")(size)
                task(lambda size, ti=None: ti.xcom_push("big", "x" * (size - 2)), task_id=f"pushes_{size}")(size)
    """)
    assert run.xcoms("returns_49152") == {"return_value": "é" * 100 + "x" * 48_950}
    assert run.xcoms("pushes_49152") == {"big": "x" * 49_150}
    for task_id, key in (("returns_49153", "return_value"), ("pushes_49153", "big")):
        assert (run.task(task_id).state, run.xcoms(task_id)) == ("failed", {})
        assert f"XCom '{key}' is 49,153 bytes of JSON, over the limit of 49,152" in run.log(task_id)


def test_an_expansion_past_the_limit_fails_at_once(cluster):
    run = cluster.run("""
        from backbeat import DAG, task

        with DAG("too_wide", schedule=None):
            side = task(lambda: list(range(1000)), task_id="side")()
            task(lambda x, y: None, task_id="cell").expand(x=side, y=side)
    """)
    assert run.task("cell").error == "It would have 1,000,000 instances, over the limit of 100,000."


def test_a_module_on_the_python_path_stays_imported_only_if_it_is_slow_and_unchanged(cluster, tmp_path):
    made_at = "import time\nMADE_AT = time.time()\n"
    (tmp_path / "slow_library.py").write_text(made_at + "time.sleep(0.6)")
    (tmp_path / "quick_library.py").write_text(made_at)
    for name in ("slow", "quick"):
        cluster.add(f"""
            from backbeat import DAG, task

            with DAG("{name}_library", schedule=None):
                task(lambda: __import__("{name}_library").MADE_AT, task_id="tell", queue="linked")()
        """)

    def made(name):
        return cluster.client.trigger(f"{name}_library").wait(PATIENCE).xcoms("tell")["return_value"]

    with cluster.start_worker(queues="linked", env={"PYTHONPATH": tmp_path}):
        assert len({made("quick") for _ in range(3)}) == 3
        _, kept, again = (made("slow") for _ in range(3))
        (tmp_path / "slow_library.py").write_text("MADE_AT = 'edited'")
        assert (again, made("slow")) == (kept, "edited")

        save = quick_saver(tmp_path / "quick_library.py")
        for number in (1, 2):
            save(f"MADE_AT = {number}")
            assert made("quick") == number


def test_a_files_first_run_shares_one_evaluation_although_it_imports_random(cluster):
    run = cluster.run("""
        import random, uuid
        from backbeat import DAG, chain, task
        EVALUATION = uuid.uuid4().hex

        with DAG("first_run", schedule=None):
            chain(*(task(lambda: EVALUATION, task_id="tell")() for _ in range(3)))
    """)
    assert len({run.xcoms(task.task_id)["return_value"] for task in run.tasks()}) == 1


def test_how_a_process_died_can_be_asked_more_than_once(cluster):
    with contextlib.closing(Launcher(cluster.settings)) as launcher, launcher.fresh() as process:
        process.signal(signal.SIGKILL)
        until(process.exit_code)
        assert process.describe_death().startswith("was killed by signal 9")


def test_a_parse_that_is_cut_short_by_a_stopping_service_is_no_error_of_the_file(gates, tmp_path):
    (tmp_path / "loading.py").write_text(gates.source("hold('loading')"))
    parser = Parser(Settings.load(environment(tmp_path, BACKBEAT_DAGS_FOLDER=tmp_path)), runtime=None)
    with ThreadPoolExecutor() as pool:
        with contextlib.closing(parser):
            parsing = pool.submit(parser.parse, "loading.py", runtime=None)
            gates.wait_for("loading")
        with pytest.raises(BackbeatError, match="is stopping"):
            parsing.result()
