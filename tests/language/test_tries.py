"""One try on a real worker: its log, its signals, its callbacks and its deferrals."""

import json
import os
import signal

from tests.support.wait import PATIENCE, until


def states(run):
    return {task.task_id: task.state for task in run.tasks()}


def result(run, task_id):
    return run.xcoms(task_id).get("return_value")


def test_the_log_has_prints_logging_and_a_traceback_of_the_users_code_only(cluster):
    run = cluster.run("""
        import logging, sys
        from backbeat import DAG, task
        with DAG("tries_log", schedule=None):
            @task
            def noisy():
                print("out")
                print("err", file=sys.stderr)
                logging.getLogger("airflow.task").info("logged %s", 3)
                {}["region"]
            noisy()
    """)

    log = run.log("noisy")
    assert log.index("out\n") < log.index("err\n") < log.index("INFO - logged 3") < log.index("KeyError: 'region'")
    assert [line.rpartition(", in ")[2] for line in log.splitlines() if line.startswith("  File")] == ["noisy"]
    assert run.tasks()[0].error == "KeyError: 'region'"


def test_each_ending_runs_its_own_callbacks_and_a_broken_one_changes_nothing(cluster, tmp_path):
    notes = tmp_path / "notes"
    run = cluster.run(f"""
        from backbeat import DAG, AirflowSkipException, task
        def note(kind):
            def callback(context):
                ti = context["ti"]
                with open({str(notes)!r}, "a") as file:
                    print(ti.task_id, kind, ti.state, ti.try_number, context.get("exception"), file=file)
            return [lambda context: 1 / 0, callback]
        callbacks = {{f"on_{{kind}}_callback": note(kind) for kind in ("success", "failure", "retry", "skipped")}}
        with DAG("tries_callbacks", schedule=None, default_args=callbacks | {{"retries": 1, "retry_delay": 0}}):
            @task(on_execute_callback=note("execute"))
            def works():
                pass
            @task
            def skips():
                raise AirflowSkipException("holiday")
            @task
            def fails():
                raise ValueError("no data")
            works(), skips(), fails()
    """)

    until(lambda: notes.exists() and len(notes.read_text().splitlines()) == 5)
    assert sorted(notes.read_text().splitlines()) == [
        "fails failure failed 2 no data",
        "fails retry up_for_retry 1 no data",
        "skips skipped skipped 1 holiday",
        "works execute running 1 None",
        "works success success 1 None",
    ]
    assert states(run) == {"works": "success", "skips": "skipped", "fails": "failed"}
    until(lambda: "ZeroDivisionError" in run.log("fails"))


def test_the_callbacks_of_a_dag_and_of_a_task_whose_process_died_run(cluster, tmp_path):
    cluster.run(f"""
        import os, signal
        from pathlib import Path
        from backbeat import DAG, task
        def note(name):
            return lambda context: Path({str(tmp_path)!r}, name).write_text(context["dag_run"].dag_id)
        with DAG("tries_died", schedule=None, on_failure_callback=note("dag"), on_success_callback=note("wrong")):
            @task(on_failure_callback=note("task"))
            def dies():
                os.kill(os.getpid(), signal.SIGKILL)
            dies()
    """)

    until(
        lambda: (
            {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(["dag", "task"], "tries_died")
        )
    )


def test_sigterm_and_a_timeout_call_on_kill(cluster):
    [dag_id] = cluster.add("""
        import os, time
        from datetime import timedelta
        from backbeat import DAG, BaseOperator
        class Waits(BaseOperator):
            def execute(self, context):
                context["ti"].xcom_push("pid", os.getpid())
                time.sleep(60)
            def on_kill(self):
                print("cancelled the job")
        with DAG("tries_kill", schedule=None):
            Waits(task_id="terminated")
            Waits(task_id="slow", execution_timeout=timedelta(seconds=0.1))
    """)
    run = cluster.client.trigger(dag_id)

    os.kill(until(lambda: run.xcoms("terminated").get("pid")), signal.SIGTERM)
    run.wait(timeout=PATIENCE)

    errors = {task.task_id: task.error.partition(":")[0] for task in run.tasks()}
    assert errors == {"terminated": "AirflowTaskTerminated", "slow": "AirflowTaskTimeout"}
    assert all("cancelled the job" in run.log(task_id) for task_id in errors)


def test_a_task_may_use_a_process_pool_or_be_async(cluster):
    run = cluster.run("""
        import asyncio, multiprocessing
        from backbeat import DAG, task
        def square(number):
            return number * number
        with DAG("tries_pool", schedule=None):
            @task
            def pooled():
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    return pool.map(square, [1, 2, 3])
            @task
            async def awaited(numbers):
                return await asyncio.sleep(0, sum(numbers))
            awaited(pooled())
    """)

    assert (result(run, "pooled"), result(run, "awaited")) == ([1, 4, 9], 14)


def test_conditions_and_hooks_surround_the_task(cluster):
    run = cluster.run("""
        from backbeat import DAG, task
        with DAG("tries_hooks", schedule=None, params={"quiet": True}):
            @task.skip_if(lambda context: (context["params"]["quiet"], "it is quiet"))
            @task
            def skipped():
                pass
            @task.run_if(lambda context: context["params"]["quiet"])
            @task(post_execute=lambda context, result: context["ti"].xcom_push("seen", result))
            def runs():
                return 7
            skipped(), runs()
    """)

    assert states(run) == {"skipped": "skipped", "runs": "success"}
    assert "it is quiet" in run.log("skipped")
    assert run.xcoms("runs") == {"return_value": 7, "seen": 7}


def test_a_deferred_task_goes_on_with_its_event_and_its_arguments(cluster):
    run = cluster.run("""
        from datetime import date, timedelta
        from airflow.triggers.temporal import TimeDeltaTrigger
        from backbeat import DAG, BaseOperator
        class Defers(BaseOperator):
            def __init__(self, wait, limit=None, **kwargs):
                super().__init__(**kwargs)
                self.wait, self.limit = wait, limit
            def execute(self, context):
                context["ti"].xcom_push("before", True)
                trigger = TimeDeltaTrigger(timedelta(seconds=self.wait))
                self.defer(trigger=trigger, method_name="finish", kwargs={"day": date(2024, 1, 5)}, timeout=self.limit)
            def finish(self, context, event, day):
                return [event is not None, day.isoformat(), context["ti"].try_number]
        with DAG("tries_deferred", schedule=None):
            Defers(task_id="fires", wait=0.05)
            Defers(task_id="too_late", wait=600, limit=0.05)
    """)

    assert run.xcoms("fires") == {"before": True, "return_value": [True, "2024-01-05", 1]}
    assert states(run)["too_late"] == "failed"
    assert "TaskDeferralTimeout" in run.log("too_late")


def test_bash_runs_scripts_and_keeps_the_last_line_of_much_or_odd_output(cluster):
    script = cluster.dags_folder / "scripts" / "long.sh"
    script.parent.mkdir()
    script.write_text("# padding\n" * 20_000 + "echo {{ params.word }}\n")

    run = cluster.run(r"""
        from backbeat import DAG, BashOperator, task
        with DAG("tries_bash", schedule=None, params={"word": "done"}):
            BashOperator(task_id="script", bash_command="scripts/long.sh")
            BashOperator(task_id="much", bash_command="seq 100000")
            BashOperator(task_id="odd", bash_command=r"printf 'caf\xc3\xa9 \xff'")
            @task.bash(env={"WHO": "{{ dag.dag_id }}"})
            def decorated(name):
                return f"echo {name} $WHO {{{{ params.word }}}}"
            decorated("deploy.sh")
    """)

    assert {task_id: result(run, task_id) for task_id in states(run)} == {
        "script": "done",
        "much": "100000",
        "odd": r"café \xff",
        "decorated": "deploy.sh tries_bash done",
    }


def test_a_sub_dags_tasks_keep_their_own_names_for_each_other(cluster):
    run = cluster.run("""
        from airflow import DAG
        from airflow.operators.python import BranchPythonOperator, PythonOperator
        from airflow.operators.subdag import SubDagOperator
        def python(name, function):
            return PythonOperator(task_id=name, python_callable=function)
        with DAG("tries_subdag.part", schedule=None) as part:
            BranchPythonOperator(task_id="pick", python_callable=lambda: "left") >> [
                python("left", lambda ti: ti.xcom_pull(task_ids="pick").upper()),
                python("right", lambda: None),
            ]
        with DAG("tries_subdag", schedule=None):
            SubDagOperator(task_id="part", subdag=part) >> python(
                "after", lambda ti: ti.xcom_pull(dag_id="tries_subdag.part", task_ids="left")
            )
    """)

    assert states(run)["part.right"] == "skipped"
    assert result(run, "after") == "LEFT"


def test_rendered_fields_are_kept_and_long_ones_are_cut(cluster):
    run = cluster.run("""
        from backbeat import DAG, PythonOperator
        with DAG("tries_rendered", schedule=None):
            fields = {"op_args": ["{{ dag.dag_id }}"], "templates_dict": {"long": "é" * 9000}}
            PythonOperator(task_id="t", python_callable=lambda text: text, **fields)
    """)

    [only_try] = run.tries("t")
    assert only_try.rendered.keys() == {"op_args", "templates_dict"}
    assert json.loads(only_try.rendered["op_args"]) == ["tries_rendered"]
    assert len(only_try.rendered["templates_dict"]) <= 4096
    assert json.loads(only_try.rendered["templates_dict"]).endswith("éé…")


def test_a_task_that_has_left_the_file_fails_without_using_its_retries(cluster, tmp_path):
    removed = tmp_path / "removed"
    run = cluster.run(f"""
        from pathlib import Path
        from backbeat import DAG, task
        removed = Path({str(removed)!r})
        with DAG("tries_removed", schedule=None):
            if not removed.exists():
                @task(retries=5, retry_delay=0)
                def leaves():
                    removed.touch()
                    raise ValueError("try again")
                leaves()
    """)

    [left] = run.tasks()
    assert (left.state, left.try_number, left.error) == ("failed", 2, "The DAG file no longer has a task 'leaves'.")
