"""The fault injector. The seed decides which faults come, in which order, and how long each lasts."""

import functools
import signal
import threading
import time
from collections import Counter

from tests.chaos import saboteur

POINT_SECONDS = 2
"""How long a point stays armed if no service reaches it."""


class Injector:
    def __init__(self, stage, relay, random):
        self.injected = Counter()
        self.problems = []
        self._stage, self._relay, self._random = stage, relay, random
        self._thaws = {}
        self._ended_by_us = set()
        self._replaced = set()
        lease = stage.settings.lease_seconds
        self.faults = {
            "a worker is killed": lambda _: self._signal(stage.workers, signal.SIGKILL),
            "a worker is drained": lambda _: self._signal(stage.workers, signal.SIGTERM),
            "a worker is frozen": lambda size: self._freeze(stage.workers, 2 * lease * size),
            "a scheduler is killed": lambda _: self._signal(stage.schedulers, signal.SIGKILL),
            "a scheduler is frozen": lambda size: self._freeze(stage.schedulers, lease * size),
            "Redis is killed": lambda size: _endure(stage.redis.killed(), size),
            "Redis is frozen": lambda size: _endure(stage.redis.frozen(), 6 * size**3),
            "Redis is wiped": lambda _: stage.broker.flushall(),
            "Postgres is killed": lambda size: _endure(stage.postgres.killed(), size),
            "Postgres is frozen": lambda size: _endure(stage.postgres.frozen(), 6 * size**3),
            "messages are dropped": lambda size: _endure(relay.tampering("drop", 0.2), size),
            "messages are repeated": lambda size: _endure(relay.tampering("repeat", 1), size),
            "messages are delayed": lambda size: _endure(relay.tampering("delay", 0.3), size),
            **{point: functools.partial(self._arm, point) for point in (*saboteur.CRASHES, *saboteur.LOST_ANSWERS)},
        }

    def plan(self, count):
        """Each kind of fault once before any comes twice, each with a size between 0 and 1."""
        names = []
        while len(names) < count:
            names += self._random.sample(list(self.faults), len(self.faults))
        return [(name, self._random.uniform(0.2, 1)) for name in names[:count]]

    def inject(self, name, size):
        """A point that no service reached, or a fault that found no service to strike, is not counted."""
        if self.faults[name](size) is not False:
            self.injected[name] += 1

    def replace_the_dead(self):
        """As a process manager would."""
        stage = self._stage
        for programs, start in ((stage.workers, stage.start_worker), (stage.schedulers, stage.start_scheduler)):
            for program in [each for each in programs if not each.alive and each not in self._replaced]:
                if program not in self._ended_by_us and program.wait() != -signal.SIGKILL:
                    self.problems.append(f"{program.log_file} ended by itself with status {program.wait()}")
                self._replaced.add(program)
                start()

    def calm_down(self):
        for program, thaw in self._thaws.items():
            thaw.cancel()
            program.send(signal.SIGCONT)

    def _victim(self, programs):
        spared = self._ended_by_us | {program for program, thaw in self._thaws.items() if thaw.is_alive()}
        living = [program for program in programs if program.alive and program not in spared]
        return self._random.choice(living) if living else None

    def _signal(self, programs, number):
        if victim := self._victim(programs):
            self._ended_by_us.add(victim)
            victim.send(number)
        return bool(victim)

    def _freeze(self, programs, seconds):
        if victim := self._victim(programs):
            victim.send(signal.SIGSTOP)
            self._thaws[victim] = threading.Timer(seconds, victim.send, [signal.SIGCONT])
            self._thaws[victim].start()
        return bool(victim)

    def _arm(self, point, _size):
        self._stage.arm(point)
        deadline = time.monotonic() + POINT_SECONDS
        while self._stage.is_armed(point) and time.monotonic() < deadline:
            time.sleep(0.01)
        return not self._stage.disarm(point)


def _endure(fault, seconds):
    with fault:
        time.sleep(seconds)
