"""Evaluating a DAG file in this process, under a time limit, and noting what that took."""

import os
import signal
import sys
import traceback
from pathlib import Path
from types import FrameType

from backbeat.authoring.dag import DAG
from backbeat.authoring.policies import has_local_settings
from backbeat.forks import wire
from backbeat.forks.modules import Modules, random_states, threads_and_files
from backbeat.runner.describe import describe
from backbeat.runner.loading import LoadError, PolicyError, load_file
from backbeat.runner.warming import warm_up
from backbeat.settings import Settings


class Evaluation:
    def __init__(self, settings: Settings) -> None:
        self.dags: dict[str, DAG] | None = None
        self._settings = settings
        self._own_code = (f"{settings.dags_folder}{os.sep}", f"{settings.plugins_folder}{os.sep}")
        self.modules = Modules(settings)
        has_local_settings()  # Here, so that no fork has to search the import path.

    def load(self, channel: wire.Channel[wire.Command], filepath: str) -> wire.Loaded:
        """For this process's own task."""
        error = self._evaluate(channel, filepath, check=False)
        return wire.Loaded(error, self.modules.worth_keeping())

    def load_for_keeps(self, channel: wire.Channel[wire.Command], command: wire.Load) -> wire.Loaded:
        """For the parser, which wants the graphs, or for the processes that will be forked from this one."""
        before = threads_and_files(), random_states()
        error = self._evaluate(channel, command.filepath, check=command.describe)
        sys.stdout.flush()
        if self.dags is None:
            return wire.Loaded(error, self.modules.worth_keeping())
        try:
            dags = tuple(map(describe, self.dags.values())) if command.describe else ()
        except Exception as problem:
            return wire.Loaded(f"{command.filepath}: {type(problem).__name__}: {problem}")
        if command.dag_id in self.dags:
            warm_up(self.dags[command.dag_id])
        forkable = (threads_and_files(), random_states()) == before
        return wire.Loaded(error, self.modules.worth_keeping(), forkable=forkable, dags=dags)

    def _evaluate(self, channel: wire.Channel[wire.Command], filepath: str, *, check: bool) -> str | None:
        """The error, if there is one."""

        def give_up(_signal: int, frame: FrameType | None) -> None:
            # No exception is raised, because the file could catch it.
            channel.send(wire.Loaded(error=self._too_slow(filepath, frame)))
            os._exit(1)

        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, self._settings.parse_timeout)
        try:
            self.dags = load_file(self._settings.dags_folder / filepath, check=check)
        except LoadError as error:
            self.dags = error.admitted if isinstance(error, PolicyError) else None
            return str(error)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return None

    def _too_slow(self, filepath: str, frame: FrameType | None) -> str:
        stack = traceback.extract_stack(frame)
        own = [entry for entry in stack if entry.filename.startswith(self._own_code)]
        here = [entry.lineno for entry in own if Path(entry.filename) == self._settings.dags_folder / filepath]
        return (
            f"{filepath}{f':{here[-1]}' if here else ''}: Still loading after {self._settings.parse_timeout:g} s "
            "(BACKBEAT_PARSE_TIMEOUT). Move slow work from the file's top level into a task.\n"
            + "".join(traceback.format_list(own))
        ).rstrip()
