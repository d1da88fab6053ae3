from datetime import UTC, datetime

import pytest

from tests.support.cluster import Cluster
from tests.support.wait import until
from tests.surroundings.outcomes import finished, result, states

MONDAY = datetime(2024, 1, 15, tzinfo=UTC)

HEAD = """
        from datetime import time, timedelta
        from pathlib import Path
        from airflow import DAG
        from airflow.decorators import task
        from airflow.exceptions import AirflowFailException
        from airflow.models import BaseOperator
        from airflow.operators.empty import EmptyOperator
        from airflow.sensors.base import BaseSensorOperator, PokeReturnValue
        from airflow.sensors.bash import BashSensor
        from airflow.sensors.date_time import DateTimeSensor, DateTimeSensorAsync
        from airflow.sensors.external_task import ExternalTaskMarker, ExternalTaskSensor
        from airflow.sensors.filesystem import FileSensor
        from airflow.sensors.python import PythonSensor
        from airflow.sensors.time_delta import TimeDeltaSensor, WaitSensor
        from airflow.sensors.time_sensor import TimeSensor
        from airflow.sensors.weekday import DayOfWeekSensor
        from airflow.triggers.base import StartTriggerArgs
        from airflow.triggers.temporal import TimeDeltaTrigger
        from airflow.utils.task_group import TaskGroup
"""


def test_sensors_whose_condition_holds_succeed(cluster):
    run = cluster.run(
        HEAD
        + """
        with DAG("sensors_ready", schedule=None):
            BashSensor(task_id="bash", bash_command="test {{ ds }} = 2024-01-15")
            DateTimeSensor(task_id="date_time", target_time="{{ ts }}")
            TimeSensor(task_id="time", target_time=time(0))
            TimeDeltaSensor(task_id="delta", delta=timedelta(days=1))
            WaitSensor(task_id="wait", time_to_wait=timedelta(seconds=0.1))
            DayOfWeekSensor(task_id="weekday", week_day={"monday", "Friday"}, use_task_logical_date=True)
            FileSensor(task_id="file", filepath=__file__)
            PythonSensor(task_id="python", python_callable=lambda n, ds: PokeReturnValue(True, [n, ds]), op_args=[1])
            task.sensor(task_id="decorated")(lambda: PokeReturnValue(True, "seen"))()
        """,
        logical_date=MONDAY,
    )
    assert set(states(run).values()) == {"success"}
    assert (result(run, "python"), result(run, "decorated")) == ([1, "2024-01-15"], "seen")


def test_timeouts_and_errors_end_as_the_fail_options_say(cluster):
    run = cluster.run(
        HEAD
        + """
        def raising(error):
            def poke():
                raise error
            return poke

        quick = dict(poke_interval=0.01, timeout=0.05, retries=1, retry_delay=timedelta(0))
        with DAG("sensors_failing", schedule=None, default_args=quick):
            PythonSensor(task_id="timeout", python_callable=lambda: False)
            PythonSensor(task_id="rescheduled_timeout", python_callable=lambda: False, mode="reschedule")
            PythonSensor(task_id="soft_timeout", python_callable=lambda: False, soft_fail=True)
            PythonSensor(task_id="soft_error", python_callable=raising(OSError()), soft_fail=True)
            PythonSensor(task_id="soft_give_up", python_callable=raising(AirflowFailException()), soft_fail=True)
            PythonSensor(task_id="never_fail", python_callable=raising(OSError()), never_fail=True)
            PythonSensor(task_id="silent", python_callable=raising(OSError()), silent_fail=True)
            BashSensor(task_id="wrong_exit", bash_command="exit 2", retry_exit_code=1)
        """
    )
    assert {task.task_id: (task.state, task.try_number) for task in run.tasks()} == {
        "timeout": ("failed", 1),
        "rescheduled_timeout": ("failed", 1),
        "soft_timeout": ("skipped", 1),
        "soft_error": ("failed", 2),
        "soft_give_up": ("skipped", 1),
        "never_fail": ("skipped", 1),
        "silent": ("failed", 1),
        "wrong_exit": ("failed", 1),
    }


def start_waiting(cluster, folder, each, seconds):
    """A run in which `each` rescheduled and as many deferred sensors are waiting for a file."""
    [dag_id] = cluster.add(
        HEAD
        + f"""
        waiting = dict(filepath="{folder}/*.csv", poke_interval={seconds})
        with DAG("sensors_hold_no_slot_{each}", schedule=None, default_args=waiting):
            for n in range({each}):
                FileSensor(task_id=f"rescheduled_{{n}}", mode="reschedule")
                FileSensor(task_id=f"deferred_{{n}}", deferrable=True)
        """
    )
    run = cluster.client.trigger(dag_id)
    until(
        lambda: sorted(states(run).values()) == ["deferred"] * each + ["up_for_reschedule"] * each,
        timeout=150,
        interval=0.1,
    )
    return run


def test_more_rescheduled_and_deferred_waits_than_slots_go_on_as_the_same_try(cluster, tmp_path):
    run = start_waiting(cluster, tmp_path, each=5, seconds=1)

    (tmp_path / "orders.csv").touch()

    assert {(task.state, task.try_number) for task in finished(run).tasks()} == {("success", 1)}


@pytest.mark.full
def test_a_thousand_waits_hold_no_worker_slot(tmp_path):
    with Cluster(tmp_path / "home", concurrency=2) as cluster:
        start_waiting(cluster, tmp_path, each=500, seconds=3600)

        other = cluster.run(HEAD + '        with DAG("other", schedule=None): task(task_id="work")(lambda: 1)()')

        assert other.state == "success"


def test_a_deferred_task_goes_on_as_its_trigger_decides(cluster):
    cluster.write(
        """
        from airflow.triggers.base import BaseTrigger, TaskSkippedEvent, TaskSuccessEvent, TriggerEvent

        class Echo(BaseTrigger):
            def __init__(self, word):
                super().__init__()
                self.word = word

            def serialize(self):
                return "echo_trigger.Echo", {"word": self.word}

            async def run(self):
                if self.word == "error":
                    raise OSError("the line is down")
                ends = {"skip": TaskSkippedEvent(), "end": TaskSuccessEvent(xcoms={"return_value": "ended"})}
                yield ends.get(self.word) or TriggerEvent({"heard": self.word})
        """,
        "echo_trigger",
    )
    run = cluster.run(
        HEAD
        + """
        from echo_trigger import Echo

        class Listen(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Echo(self.task_id), method_name="heard", kwargs={"left": 1})

            def heard(self, context, event, left=0):
                if left:
                    self.defer(trigger=Echo(event["heard"] + " again"), method_name="heard")
                return event

        class ListenAtOnce(Listen):
            start_from_trigger = True
            start_trigger_args = StartTriggerArgs("echo_trigger.Echo", "heard", {"word": "at once"})

        class TooSlow(BaseOperator):
            def execute(self, context):
                self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="execute", timeout=0.1)

        with DAG("deferrals", schedule=None):
            for word in ("hello", "error", "skip", "end"):
                Listen(task_id=word)
            ListenAtOnce(task_id="at_once")
            TooSlow(task_id="too_slow")
            WaitSensor(task_id="wait", time_to_wait=timedelta(seconds=0.3), deferrable=True)
            TimeDeltaSensor(task_id="soft", delta=timedelta(days=1), deferrable=True, timeout=0.1, soft_fail=True)
            DateTimeSensorAsync(task_id="past", target_time="2020-01-01")
        """
    )
    assert states(run) == {
        "hello": "success",
        "error": "failed",
        "skip": "skipped",
        "end": "success",
        "at_once": "success",
        "too_slow": "failed",
        "wait": "success",
        "soft": "skipped",
        "past": "success",
    }
    results = [result(run, task_id) for task_id in ("hello", "end", "at_once")]
    assert results == [{"heard": "hello again"}, "ended", {"heard": "at once"}]
    assert "the line is down" in run.log("error")


def test_external_task_sensors_follow_the_other_dags_run(cluster):
    cluster.add(
        HEAD
        + """
        with DAG("watched", schedule=None):
            with TaskGroup("outer"), TaskGroup("inner"):
                task(task_id="each")(lambda n: n).expand(n=[1, 2])
            broken = task(task_id="broken")(lambda: 1 / 0)()
            broken >> ExternalTaskMarker(task_id="end", external_dag_id="watcher", external_task_id="run",
                                         trigger_rule="all_done")

        watching = dict(external_dag_id="watched", mode="reschedule", poke_interval=0.1, poll_interval=0.1)
        with DAG("watcher", schedule=None, default_args=watching):
            day = timedelta(days=1)
            ExternalTaskSensor(task_id="run", execution_delta=day)
            ExternalTaskSensor(task_id="group", external_task_group_id="outer", execution_delta=day)
            ExternalTaskSensor(task_id="deferred", external_task_ids=["outer.inner.each", "end"], deferrable=True,
                               execution_date_fn=lambda date, ds: [date - day])
            ExternalTaskSensor(task_id="failed", external_task_id="broken", failed_states=["failed"],
                               execution_delta=day, deferrable=True)
            ExternalTaskSensor(task_id="skipped", external_task_id="broken", skipped_states=["failed"],
                               execution_delta=day)
            ExternalTaskSensor(task_id="absent", external_task_id="typo", check_existence=True)
            ExternalTaskSensor(task_id="other_date", timeout=0, soft_fail=True)
        """
    )
    watcher = cluster.client.trigger("watcher", logical_date=MONDAY)
    until(lambda: {("run", "up_for_reschedule"), ("deferred", "deferred")} <= states(watcher).items())

    cluster.client.trigger("watched", logical_date=MONDAY.replace(day=14))

    assert states(finished(watcher)) == {
        "run": "success",
        "group": "success",
        "deferred": "success",
        "failed": "failed",
        "skipped": "skipped",
        "absent": "failed",
        "other_date": "skipped",
    }
    assert "The external task typo in DAG watched does not exist." in watcher.log("absent")


def test_a_sensor_on_a_group_waits_for_the_tasks_that_the_other_run_has(cluster):
    def source(task_ids):
        return f"""{HEAD}
        with DAG("regrouped", schedule=None), TaskGroup("loads"):
            for task_id in {task_ids}:
                task(task_id=task_id)(lambda: None)()

        with DAG("group_watcher", schedule=None):
            ExternalTaskSensor(task_id="group", external_dag_id="regrouped", external_task_group_id="loads", timeout=0)
        """

    cluster.add(source(["old"]), "regrouped")
    finished(cluster.client.trigger("regrouped", logical_date=MONDAY))

    cluster.add(source(["old", "new"]), "regrouped")

    assert states(finished(cluster.client.trigger("group_watcher", logical_date=MONDAY))) == {"group": "success"}


def test_a_clear_follows_markers_into_runs_of_the_same_date_even_round_a_circle(cluster):
    cluster.add(
        HEAD
        + """
        with DAG("marks_on", schedule=None):
            EmptyOperator(task_id="alone")
            ExternalTaskMarker(task_id="on", external_dag_id="marks_back", external_task_id="wait")
            ExternalTaskMarker(task_id="nowhere", external_dag_id="no_such_dag", external_task_id="wait")

        with DAG("marks_back", schedule=None):
            back = ExternalTaskMarker(task_id="back", external_dag_id="marks_on", external_task_id="on",
                                      execution_date="{{ execution_date.isoformat() }}")
            EmptyOperator(task_id="before") >> EmptyOperator(task_id="wait") >> back
        """
    )
    client = cluster.client
    dates = [("marks_on", MONDAY), ("marks_back", MONDAY), ("marks_back", MONDAY.replace(day=16))]
    runs = [finished(client.trigger(dag_id, logical_date=date)) for dag_id, date in dates]
    assert len(client.clear("marks_on", task_ids=["alone"], dry_run=True)) == 1
    preview = client.clear("marks_on", dry_run=True)

    assert client.clear("marks_on") == preview

    assert [(each.dag_id, each.task_id) for each in preview[3:]] == [("marks_back", "wait"), ("marks_back", "back")]
    assert [{task.task_id: task.try_number for task in finished(run).tasks()} for run in runs] == [
        {"alone": 2, "on": 2, "nowhere": 2},
        {"before": 1, "wait": 2, "back": 2},
        {"before": 1, "wait": 1, "back": 1},
    ]
