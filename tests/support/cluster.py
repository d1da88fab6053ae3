"""A real Postgres, Redis, scheduler and worker on a scratch home."""

import contextlib
import itertools
import textwrap
from datetime import UTC, datetime

import backbeat
from backbeat.embedded import open_servers
from backbeat.embedded.services import service_command
from backbeat.settings import Settings
from tests.support import programs
from tests.support.wait import PATIENCE, until


class Cluster:
    """Use it in a `with` block. `env` adds variables for its services, its commands and its client."""

    open_now = []  # noqa: RUF012 (shared on purpose: a failing test shows the logs of all of them)

    def __init__(self, home, *, env=None, schedulers=1, workers=1, concurrency=4):
        self.home = home
        self.env = programs.environment(home, **(env or {}))
        self.settings = Settings.load(self.env)
        self.dags_folder = self.settings.dags_folder
        self.schedulers = []
        self.workers = []
        self.programs = []
        self._at_start = (schedulers, workers)
        self._concurrency = concurrency
        self._numbers = itertools.count(1)

    def __enter__(self):
        self.dags_folder.mkdir(parents=True, exist_ok=True)
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            self.servers = stack.enter_context(open_servers(self.settings))
            stack.callback(self._stop_programs)
            schedulers, workers = self._at_start
            for _ in range(schedulers):
                self.start_scheduler()
            for _ in range(workers):
                self.start_worker()
            self.client = stack.enter_context(backbeat.Client(settings=self.settings))
            # Or a test that waits for a run would bring services of its own, which lack this cluster's environment.
            until(lambda: len(self.client.services()) >= schedulers + workers)
            self._stack = stack.pop_all()
        Cluster.open_now.append(self)
        return self

    def __exit__(self, error_type, *_):
        Cluster.open_now.remove(self)
        if error_type:
            print(self.logs())
        self._stack.close()

    def start_scheduler(self, *arguments, env=None):
        """The new `Program`, which a test may stop or kill."""
        self.schedulers.append(self._start_service("backbeat_scheduler", arguments, env))
        return self.schedulers[-1]

    def start_worker(self, *arguments, concurrency=None, queues=None, env=None):
        """The new `Program`, which a test may stop or kill. `queues` is as typed: "a,b"."""
        options = ["--concurrency", concurrency or self._concurrency, *(["--queues", queues] if queues else [])]
        self.workers.append(self._start_service("backbeat_workers", [*options, *arguments], env))
        return self.workers[-1]

    def start_cli(self, *arguments, env=None):
        """A command in the background, as a `Program`."""
        return self._start(arguments[0], [programs.BACKBEAT, *arguments], env)

    def cli(self, *arguments, check=True):
        """Run a command to its end and return the `CompletedProcess`. With `check`, it must succeed."""
        return programs.backbeat(*arguments, env=self.env, check=check)

    def write(self, source, name=None):
        """Put a DAG file in the folder, all at once, and return its path there."""
        filepath = f"{(name or f'dag_{next(self._numbers)}').removesuffix('.py')}.py"
        (self.dags_folder / filepath).parent.mkdir(parents=True, exist_ok=True)
        draft = self.home / "draft"
        draft.write_text(textwrap.dedent(source))
        draft.replace(self.dags_folder / filepath)
        return filepath

    def add(self, source, name=None, *, unpause=True):
        """Write a DAG file, wait until it is parsed, and return the ids of its DAGs. It must load."""
        since = datetime.now(UTC)
        filepath = self.write(source, name)
        if name:
            # It may have had another text, and a parse of that may still be under way.
            self.sync()
        dag_ids = until(lambda: self._parsed(filepath, since))
        if unpause:
            for dag_id in dag_ids:
                self.client.unpause(dag_id)
        return dag_ids

    def sync(self):
        """Like the client's, which waits for one scheduler. Another may then still store what it had read before."""
        since = datetime.now(UTC)

        def all_have_synced():
            self.client.sync()
            schedulers = [each for each in self.client.services() if each.kind == "scheduler" and not each.scope]
            return all(each.synced_at and each.synced_at >= since for each in schedulers)

        until(all_have_synced)

    def run(self, source, **trigger_arguments):
        """Add a file, trigger its one DAG and return the finished run."""
        [dag_id] = self.add(source)
        run = self.client.trigger(dag_id, **trigger_arguments)
        run.wait(timeout=PATIENCE)
        return run

    def logs(self, lines=40):
        """The end of each program's output."""
        return "\n".join(
            f"--- {program.log_file}\n" + "\n".join(program.log.splitlines()[-lines:]) for program in self.programs
        )

    def _parsed(self, filepath, since):
        for problem in self.client.import_errors():
            assert problem.filepath != filepath or problem.parsed_at < since, problem.error
        return [dag.dag_id for dag in self.client.dags() if dag.filepath == filepath and dag.parsed_at >= since]

    def _start_service(self, module, arguments, env):
        # They end by themselves if the test run is killed.
        return self._start(module, service_command(module, *arguments, "--exit-with-stdin"), env)

    def _start(self, name, command, env):
        log_file = self.home / "logs" / f"{name}-{len(self.programs)}.log"
        self.programs.append(programs.Program(command, self.env | (env or {}), log_file))
        return self.programs[-1]

    def _stop_programs(self):
        for program in self.programs:
            program.process.stdin.close()
        for program in self.programs:
            program.stop()
