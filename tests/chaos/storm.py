"""One seeded storm: random DAGs run on real processes while faults strike, and are then checked against the model."""

import dataclasses
import shutil
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from random import Random

from tests.chaos import model, scripts
from tests.chaos.faults import Injector
from tests.chaos.relay import MessageRelay
from tests.chaos.stage import Stage, is_running
from tests.support.wait import PATIENCE, until

LEASE = 4
MOST_DAGS = 48

EXPECTED_ERRORS = ("scripted", "was not heard from", "SIGTERM", "killed by signal", "its lease ran out")
"""A try fails because its script says so or because its worker was lost, and for no other reason."""

_INSTANCES = """
    SELECT run_pk, task_id, map_index, state, try_number,
        (SELECT value::int FROM xcom
         WHERE (run_pk, task_id, map_index, key) = (i.run_pk, i.task_id, i.map_index, 'try')),
        ARRAY(SELECT error FROM task_try
              WHERE (run_pk, task_id, map_index) = (i.run_pk, i.task_id, i.map_index) AND error IS NOT NULL)
    FROM task_instance AS i
"""


class Storm:
    """`faults` is how many to draw, or their names. `bugs` are the saboteur's, to put in on purpose.

    `also` are scripts to play beside the random ones.
    """

    def __init__(self, home, *, seed, runs, faults, bugs=(), also=()):
        self.seed, self.runs = seed, runs + sum(script.runs for script in also)
        self._faults = faults
        self._ledger = home / "ledger"
        env = {"BACKBEAT_LEASE_SECONDS": LEASE, "CHAOS_LEDGER": self._ledger, "CHAOS_BUG": " ".join(bugs)}
        self._stage = Stage(home, schedulers=0, workers=0, concurrency=6, env=env)
        random, count = Random(seed), min(max(runs // 4, 1), MOST_DAGS)
        self.scripts = [scripts.invent(random, number, len(range(number, runs, count))) for number in range(count)]
        self.scripts += also
        self._events, self._begun, self._read = [], set(), 0

    def blow(self):
        """The violations."""
        began = time.monotonic()
        with self._stage as stage, MessageRelay(stage.redis.url, self.seed) as relay:
            stage.env["BACKBEAT_BROKER_URL"] = relay.url
            self._injector = injector = Injector(stage, relay, Random(self.seed))
            self._set_off()
            try:
                self._strike()
                self._wait_until(self._all_have_ended)
            finally:
                injector.calm_down()
            results = self._results()
            found = [*model.violations(self.scripts, results, self._events), *_unexpected_errors(results)]
            found += [*injector.problems, *self._leaks(), *self._surprises()]
        tries = sum(event.kind == "start" and not event.leg for event in self._events)
        self.injected = injector.injected
        self.summary = (
            f"Seed {self.seed}: {len(results):,} runs of {len(self.scripts)} DAGs, {tries:,} tries, "
            f"{injector.injected.total()} faults of {len(injector.injected)} kinds, "
            f"{relay.tampered.total():,} messages tampered with, {len(found)} violations, "
            f"in {time.monotonic() - began:.0f} s."
        )
        return found

    def _set_off(self):
        stage, client = self._stage, self._stage.client
        self._ledger.touch()
        shutil.copy(Path(__file__).with_name("actors.py"), stage.dags_folder)
        for script in self.scripts:
            arguments = f"{dataclasses.asdict(script)}, {model.FIRST_DATE.isoformat()!r}"
            stage.write(f"import backbeat, actors\ndag = actors.build({arguments})", script.dag_id)
        for _ in range(2):
            stage.start_scheduler()
            stage.start_worker()
        for name, slots in scripts.POOLS.items():
            client.set_pool(name, slots)
        stage.wait_until_up()
        client.sync()
        assert not (errors := client.import_errors()), errors
        for script in self.scripts:
            if script.started_by == "backfill":
                client.backfill(script.dag_id, model.FIRST_DATE, model.FIRST_DATE + timedelta(hours=script.runs - 1))
            else:
                client.unpause(script.dag_id)
            if script.started_by == "trigger":
                client.trigger_many(script.dag_id, [{}] * script.runs)

    def _strike(self):
        """The faults are spread over the runs, not over time, so a slow machine meets as many as a fast one."""
        injector, faults = self._injector, self._faults
        plan = injector.plan(faults) if isinstance(faults, int) else [(name, 0.5) for name in faults]
        for number, (name, size) in enumerate(plan):
            self._wait_until(lambda: len(self._begun) > 0.9 * self.runs * number / len(plan))  # noqa: B023
            injector.inject(name, size)

    def _wait_until(self, condition):
        """Gives up when nothing has happened for a long time, and says what the runs are waiting for."""
        moved_at = time.monotonic()
        while True:
            self._injector.replace_the_dead()
            done = condition()
            if self._read_ledger():
                moved_at = time.monotonic()
            if done:
                return
            assert time.monotonic() - moved_at < PATIENCE, f"Seed {self.seed} stalled: {self._why()}"
            time.sleep(0.1)

    def _why(self):
        going = self._stage.query("SELECT dag_id, run_id FROM run WHERE state = 'running' LIMIT 10")
        return [(*run, self._stage.client.run(*run).why()) for run in going]

    def _read_ledger(self):
        with self._ledger.open("rb") as ledger:
            ledger.seek(self._read)
            lines = [line for line in ledger if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        self._events += (events := [model.Event.parse(line.decode()) for line in lines])
        self._begun.update((event.dag_id, event.run_id) for event in events)
        return events

    def _all_have_ended(self):
        if len(self._begun) < self.runs:
            return False
        return not self._stage.query("SELECT id FROM run WHERE end_date IS NULL UNION SELECT id FROM callback LIMIT 1")

    def _results(self):
        instances = defaultdict(lambda: defaultdict(dict))
        for run_pk, task_id, map_index, *instance in self._stage.query(_INSTANCES):
            instances[run_pk][task_id][map_index] = model.Instance(*instance)
        runs = self._stage.query("SELECT id, dag_id, run_id, logical_date, state FROM run")
        return [model.Result(*run, instances[run_pk]) for run_pk, *run in runs]

    def _leaks(self):
        stage = self._stage
        yield from (f"pool {pool.name} has slots in use" for pool in stage.client.pools() if pool.occupied_slots)
        for program in stage.programs:
            program.stop()
        for key in stage.broker.scan_iter(count=1000):
            # Kombu keeps two sets for each exchange. A late copy of a message may have found no worker left.
            if stage.broker.ttl(key) == -1 and not key.startswith(b"_kombu.binding") and key != b"default":
                yield f"the Redis key {key} is there for ever"
        try:
            until(lambda: not any(map(is_running, stage.descendants())), timeout=10)
        except TimeoutError:
            yield from (f"process {process.cmdline()} has outlived its service" for process in stage.descendants())

    def _surprises(self):
        """Recovering from these would hide a bug."""
        stage = self._stage
        yield from (f"{program.log_file} has a traceback" for program in stage.programs if "Traceback" in program.log)
        database_log = (stage.home / "servers" / "postgres.log").read_text()
        if "deadlock detected" in database_log:
            yield "Postgres found a deadlock"
        if "idle-in-transaction" in database_log and not any("frozen" in name for name in self._injector.injected):
            yield "a service stood still in a transaction"


def _unexpected_errors(results):
    for result in results:
        errors = (error for task in result.instances.values() for each in task.values() for error in each.errors)
        for error in errors:
            if not any(expected in error for expected in EXPECTED_ERRORS):
                yield f"{result.dag_id} {result.run_id}: a try failed with {error}"
