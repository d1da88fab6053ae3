"""Turning DAG files into stored graphs and errors, without running their code in this process."""

import importlib.util
import weakref
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from backbeat import scanning
from backbeat.authoring.runtime import Runtime
from backbeat.errors import BackbeatError
from backbeat.forks import wire
from backbeat.forks.launcher import Launcher
from backbeat.forks.packages import Profile
from backbeat.forks.process import Died, Process
from backbeat.rules.dag import ParsedFile
from backbeat.rules.masking import Masker
from backbeat.rules.records import DagRecord
from backbeat.rules.schedule import Bounds, Interval, RunInfo
from backbeat.settings import Settings


class Parser:
    """`runtime` gives the object that answers the calls of a timetable's file, such as a top-level `Variable.get`."""

    def __init__(self, settings: Settings, runtime: Callable[[], Runtime]) -> None:
        self.settings = settings
        self._runtime = runtime
        self._launcher = Launcher(settings)
        # A parse is over in moments, so all files share one server and every package is imported once.
        self._profile = Profile()

    def scan(self) -> tuple[dict[str, scanning.Stamp], dict[str, scanning.Stamp]]:
        return scanning.scan(self.settings.dags_folder, self.settings.ignore_file_syntax)

    def parse(self, filepath: str, runtime: Runtime) -> ParsedFile:
        try:
            data = (self.settings.dags_folder / filepath).read_bytes()
            if self.settings.dag_discovery_safe_mode and not scanning.may_define_dags(data):
                return ParsedFile(filepath)
            source = importlib.util.decode_source(data)
        except FileNotFoundError:
            is_misnamed = "\N{REPLACEMENT CHARACTER}" in filepath
            return ParsedFile(filepath, error=f"{filepath}: Its name is not UTF-8. Rename it." if is_misnamed else None)
        except (SyntaxError, UnicodeError):
            return ParsedFile(filepath, error=f"{filepath}: The file cannot be read as text. Save it as UTF-8.")
        except OSError as error:
            return ParsedFile(filepath, error=f"{filepath}: The file cannot be read: {error}")
        with self._start(runtime) as process:
            loaded = self._load(process, wire.Load(filepath, describe=True))
        return ParsedFile(filepath, source, loaded.dags, loaded.error)

    def timetable(self, dag: DagRecord) -> "RemoteTimetable":
        return RemoteTimetable(self, dag)

    def evaluated(self, filepath: str) -> Process:
        """A child that has loaded the file and awaits questions."""
        process = self._start(self._runtime())
        if error := self._load(process, wire.Load(filepath)).error:
            process.close()
            raise BackbeatError(error.partition("\n")[0])
        return process

    def _start(self, runtime: Runtime) -> Process:
        process = self._launcher.fresh(self._profile)
        process.runtime = runtime
        return process

    def _load(self, process: Process, command: wire.Load) -> wire.Loaded:
        loaded = self._launcher.load(process, command, command.filepath)
        self._profile.learn(loaded.packages)
        masker = Masker()
        masker.add(process.masked)
        return msgspec.structs.replace(loaded, error=loaded.error and masker.mask_text(loaded.error))

    def close(self) -> None:
        self._launcher.close()


class RemoteTimetable:
    """A timetable class of the user's. It lives in a child for as long as this object does."""

    def __init__(self, parser: Parser, dag: DagRecord) -> None:
        self._dag_id = dag.dag_id
        self._timeout = parser.settings.parse_timeout
        self._process = parser.evaluated(dag.filepath)
        weakref.finalize(self, self._process.close)

    def next_run(self, last: Interval | None, bounds: Bounds, now: datetime) -> RunInfo | None:
        info: RunInfo | None = self._ask(wire.AskNextRun(self._dag_id, last, bounds, now), RunInfo | None)
        return info

    def manual_interval(self, triggered_at: datetime) -> Interval:
        interval: Interval = self._ask(wire.AskManualInterval(self._dag_id, triggered_at), Interval)
        return interval

    def _ask(self, question: wire.Message, kind: Any) -> Any:
        self._process.send(question)
        try:
            answer = self._process.wait(self._timeout)
        except Died:
            problem = f"its process {self._process.describe_death()}"
        else:
            if not isinstance(answer, wire.Answer):
                problem = f"it gave no answer in {self._timeout:g} s"
            elif answer.error:
                problem = answer.error[1]
            else:
                return msgspec.json.decode(answer.value, type=kind)
        raise BackbeatError(f"The timetable of DAG {self._dag_id!r} failed: {problem}")
