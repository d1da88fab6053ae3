"""A cluster whose servers can be stopped, frozen and looked into."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import psutil
import psycopg2
import redis

import backbeat
from backbeat.embedded.postgres import Postgres
from backbeat.embedded.redis import Redis
from backbeat.settings import Settings
from tests.support.cluster import Cluster
from tests.support.wait import until

SABOTEUR = Path(__file__).with_name("saboteur.py")


class Server:
    """An embedded server, handled as an operator or an accident would."""

    def __init__(self, daemon):
        self.start, self.stop = daemon.start, daemon.stop
        self.url, self.port = daemon.url, daemon.port
        self._pid_file = daemon.folder / f"{daemon.name}.pid"

    @property
    def processes(self):
        main = psutil.Process(int(self._pid_file.read_text()))
        return [main, *main.children()]

    def kill(self):
        # Stopped first: a child that it forked just now would live on, and wait for ever for a dead one's lock.
        main = self.processes[0]
        main.suspend()
        until(lambda: main.status() == psutil.STATUS_STOPPED, interval=0.001)
        send(processes := self.processes, signal.SIGKILL)
        until(lambda: not any(map(is_running, processes)))

    @contextlib.contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def frozen(self):
        return frozen(self.processes)


class Stage(Cluster):
    """Its services are given the servers' URLs, so that none of them starts a server that a test has stopped.

    They run under `saboteur.py`, which does nothing until `arm` is called.
    """

    def __init__(self, home, *, schedulers=1, workers=1, **options):
        super().__init__(home, schedulers=0, workers=0, **options)
        self._cast = [self.start_scheduler] * schedulers + [self.start_worker] * workers
        self._armed = home / "armed"
        self._prefix = []

    def __enter__(self):
        super().__enter__()
        self._armed.mkdir()
        self.postgres, self.redis = (Server(kind(self.home / "servers")) for kind in (Postgres, Redis))
        self.env |= {"BACKBEAT_DATABASE_URL": self.postgres.url, "BACKBEAT_BROKER_URL": self.redis.url}
        self.env |= {"CHAOS_ARMED": str(self._armed)}
        self.client = self._stack.enter_context(backbeat.Client(settings=Settings.load(self.env)))
        self.broker = self._stack.enter_context(redis.Redis.from_url(self.redis.url))
        for start in self._cast:
            start()
        return self

    @contextlib.contextmanager
    def under(self, prefix):
        """Services that start meanwhile are run by `prefix`, a command that executes the rest of its arguments."""
        self._prefix = prefix
        try:
            yield
        finally:
            self._prefix = []

    def wait_until_up(self):
        living = {program.pid for program in self.schedulers + self.workers if program.alive}
        until(lambda: living <= {service.pid for service in self.client.services()})

    def arm(self, point):
        """The next service to reach one of the saboteur's points fails there."""
        (self._armed / point).touch()

    def disarm(self, point):
        """False if it has gone off."""
        with contextlib.suppress(FileNotFoundError):
            (self._armed / point).unlink()
            return True
        return False

    def is_armed(self, point):
        return (self._armed / point).exists()

    def query(self, sql):
        with contextlib.closing(psycopg2.connect(self.postgres.url)) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    @contextlib.contextmanager
    def without_renewals(self):
        """A busy worker can neither renew its leases nor record its running tasks, and can still take new work."""
        self.wait_until_up()
        with contextlib.closing(psycopg2.connect(self.postgres.url)) as connection:
            connection.cursor().execute("SELECT FROM service WHERE kind = 'worker' FOR UPDATE")
            connection.cursor().execute("SELECT FROM task_instance WHERE state = 'running' FOR UPDATE")
            self.broker.execute_command("ACL SETUSER default -set")
            yield
            self.broker.execute_command("ACL SETUSER default +set")

    def descendants(self):
        """What the services have started and is still running, even if its parent is not."""
        services = {program.pid for program in self.programs}
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("CHAOS_ARMED") == str(self._armed) and process.pid not in services
        ]

    def _start_service(self, module, arguments, env):
        command = [*self._prefix, sys.executable, "-P", SABOTEUR, module, *arguments, "--exit-with-stdin"]
        return self._start(module, command, env)


def send(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, number)


@contextlib.contextmanager
def frozen(processes):
    send(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
