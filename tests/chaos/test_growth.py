"""Services level off. CHAOS_TASKS sets how many tasks that is tried with."""

import os
import time

import psutil
import pytest

from tests.support.wait import until

TASKS_PER_RUN = 20
ROUNDS = 4

IDLE_PROCESSES = 13
"""At most: the guard, the fork servers that only hold packages, and their spares."""

SOURCE = """
from backbeat import DAG, task

@task
def work(value=None):
    print("a line")
    return [*range(15)]

with DAG("growing", schedule=None):
    fan = work.expand(value=work(work()))
    fan >> work() >> work() >> work()
"""


def own_bytes(process):
    """Without the pages of its libraries' files, which the kernel drops and reads again as it sees fit."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def measure(stage):
    """Once the fork servers of finished runs have been retired."""
    until(lambda: len(stage.descendants()) <= IDLE_PROCESSES)
    services = [psutil.Process(program.pid) for program in stage.programs]
    # -1 is for ever. -2 is of a key that has expired since it was listed.
    lasting = [ttl for ttl in map(stage.broker.ttl, stage.broker.scan_iter(count=1000)) if ttl == -1 or ttl > 300]
    clients = stage.broker.client_list()
    return {
        "megabytes": round(sum(map(own_bytes, services)) / 2**20, 1),
        "threads": sum(process.num_threads() for process in services),
        "descriptors": sum(process.num_fds() for process in services),
        "Postgres connections": len(stage.query("SELECT pid FROM pg_stat_activity")),
        "Redis connections": len(clients),
        "subscriptions": sum(int(client["sub"]) + int(client["psub"]) for client in clients),
        "lasting Redis keys": len(lasting),
    }


@pytest.mark.full
@pytest.mark.timeout(0)
def test_memory_connections_keys_and_subscriptions_level_off_and_stay_level_when_idle(stage):
    runs = int(os.environ.get("CHAOS_TASKS", 4000)) // TASKS_PER_RUN // ROUNDS
    stage.start_worker(concurrency=8)
    stage.add(SOURCE)
    samples = []
    for _ in range(ROUNDS):
        stage.client.wait(finished := stage.client.trigger_many("growing", [{}] * runs), timeout=60 + 2 * runs)
        assert {run.state for run in finished} == {"success"}
        samples.append(measure(stage))
    time.sleep(10)
    samples.append(measure(stage))
    print(*samples, sep="\n")

    # Pools of connections and of threads fill up to their sizes at their own pace.
    slack = dict.fromkeys(samples[0], 8) | {"descriptors": 16, "subscriptions": 0, "lasting Redis keys": 0}
    series = {name: [each[name] for each in samples] for name in slack}
    assert {name: values for name, values in series.items() if values[-1] > min(values) + slack[name]} == {}
