"""Keeping the stored DAGs in step with the DAG folder."""

import itertools
import os
import threading
import time
from collections.abc import Container, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from backbeat.engine import catalog
from backbeat.engine.engine import Engine
from backbeat.engine.runtime import EngineRuntime
from backbeat.installation import Installation
from backbeat.installation.tally import tally
from backbeat.rules.dag import ParsedFile
from backbeat.rules.records import ConnectionRecord
from backbeat.scanning import Stamp
from backbeat.store import dags
from backbeat.store.tallies import Metric

AT_ONCE = max(8, os.cpu_count() or 0)
"""More than there are cores, so that a few files that hang do not hold up the rest."""

_BATCH_SECONDS = 0.1


class _NotingRuntime(EngineRuntime):
    """Notes which Variables and Connections a file reads."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.names: set[str] = set()

    def get_variable(self, key: str) -> str | None:
        self.names.add(key)
        return super().get_variable(key)

    def get_connection(self, conn_id: str) -> ConnectionRecord | None:
        self.names.add(conn_id)
        return super().get_connection(conn_id)


class FolderSync:
    """Files are parsed in the background. One thread calls `scan` to notice changes and `collect` to store results."""

    def __init__(self, installation: Installation) -> None:
        self._engine = installation.engine
        self._parser = installation.parser
        self._pool = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="parse")
        self._progress = threading.Event()
        self._candidates: dict[str, Stamp] | None = None
        self._others: dict[str, Stamp] = {}
        self._changed: dict[str, None] = {}
        """Waiting to be parsed, the most urgent last."""
        self._routine: dict[str, None] = {}
        self._parsing: dict[str, tuple[Future[ParsedFile], bool]] = {}
        self._parsed: dict[str, ParsedFile] = {}
        self._stored: dict[str, ParsedFile] = {}
        self._reads: dict[str, set[str]] = {}

    @property
    def is_current(self) -> bool:
        """Whether every change that has been noticed is stored."""
        return not self._changed and not any(urgent for _, urgent in self._parsing.values())

    @property
    def is_idle(self) -> bool:
        return not (self._changed or self._routine or self._parsing)

    def sync(self) -> None:
        self.scan()
        while not self.is_current:
            self.collect()

    def sync_file(self, filepath: str) -> bool:
        """Store one file afresh, unless it takes the whole folder to tell whose its DAGs are."""
        file = self._parse(filepath)
        owners = self._owners()
        if alone := all(owners.get(dag.spec.dag_id, filepath) == filepath for dag in file.dags):
            catalog.store(self._engine, [file])
        return alone

    def scan(self) -> None:
        candidates, others = self._parser.scan()
        before = self._candidates or {}
        if self._candidates is None or before.keys() - candidates.keys():
            self._parsed = {path: file for path, file in self._parsed.items() if path in candidates}
            self._stored = {path: file for path, file in self._stored.items() if path in candidates}
            catalog.forget_files_except(self._engine, candidates)
            self._store(candidates)

        edited = [path for path in sorted(candidates, reverse=True) if before.get(path) != candidates[path]]
        helpers = [path for path in before if before[path] != candidates.get(path) and not self._has_dags(path)]
        if helpers or others != self._others:
            self.parse_again(candidates)
        elif edited:
            # A new module may be the one that a broken file lacks.
            self.parse_again(path for path, file in self._parsed.items() if "ModuleNotFound" in (file.error or ""))
        self.parse_again(edited)
        self._candidates, self._others = candidates, others

    def parse_again(self, filepaths: Iterable[str]) -> None:
        for path in filepaths:
            self._changed.pop(path, None)
            self._changed[path] = None

    def parse_all_again(self) -> None:
        """For what no scan can see: the clock, or another system that a file's top level asks."""
        self._routine = dict.fromkeys(self._candidates or ())

    def parse_affected_by(self, name: str) -> None:
        """`name` is that of a file, or of a Variable or a Connection that files may have read."""
        self.parse_again([path for path, names in [*self._reads.items()] if name == path or name in names])

    def collect(self) -> None:
        """Parse for a moment, and store what is done."""
        deadline = time.monotonic() + _BATCH_SECONDS
        done: dict[str, ParsedFile] = {}
        try:
            while True:
                self._progress.clear()
                for path in [path for path, (future, _) in self._parsing.items() if future.done()]:
                    done[path] = self._result(path)
                self._start_more()
                if (
                    not self._parsing
                    or not self._progress.wait(deadline - time.monotonic())
                    or time.monotonic() > deadline
                ):
                    break
            if done := {path: file for path, file in done.items() if path in (self._candidates or ())}:
                self._parsed |= done
                self._store(self._candidates or {}, fresh=done)
        except BaseException:
            self.parse_again(done)
            raise

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _result(self, path: str) -> ParsedFile:
        future, _ = self._parsing.pop(path)
        if future.exception():
            self.parse_again([path])
        return future.result()

    def _start_more(self) -> None:
        for waiting in (self._changed, self._routine):
            startable = (path for path in reversed(waiting) if path not in self._parsing)
            for path in list(itertools.islice(startable, AT_ONCE - len(self._parsing))):
                del waiting[path]
                future = self._pool.submit(self._parse, path)
                future.add_done_callback(lambda _: self._progress.set())
                self._parsing[path] = (future, waiting is self._changed)

    def _parse(self, filepath: str) -> ParsedFile:
        runtime = _NotingRuntime(self._engine)
        self._reads[filepath] = runtime.names
        began = time.monotonic()
        file = self._parser.parse(filepath, runtime)
        if file.dags or file.error:
            tally.observe(Metric.PARSE_DURATION, time.monotonic() - began)
        return file

    def _has_dags(self, filepath: str) -> bool:
        return filepath in self._parsed and bool(self._parsed[filepath].dags or self._parsed[filepath].error)

    def _owners(self) -> dict[str, str]:
        with self._engine.database.session() as session:
            return {owner.dag_id: owner.filepath for owner in session.all(dags.OWNERS)}

    def _store(self, present: Container[str], fresh: Container[str] = ()) -> None:
        """A dag_id stays with the file that has it, while that defines it or is broken, so a copy cannot steal it."""
        defined = {(dag.spec.dag_id, path) for path, file in self._parsed.items() for dag in file.dags}
        owners = {
            dag_id: path
            for dag_id, path in self._owners().items()
            if (dag_id, path) in defined or (path in present and (path not in self._parsed or self._parsed[path].error))
        }
        settled = (_without_duplicates(self._parsed[path], owners) for path in sorted(self._parsed))
        news = {
            file.filepath: file for file in settled if file.filepath in fresh or file != self._stored.get(file.filepath)
        }
        if news:
            catalog.store(self._engine, news.values())
            self._stored |= news


def _without_duplicates(file: ParsedFile, owners: dict[str, str]) -> ParsedFile:
    taken = [dag for dag in file.dags if owners.setdefault(dag.spec.dag_id, file.filepath) != file.filepath]
    if not taken:
        return file
    problems = (
        f"{file.filepath}: The dag_id {d.spec.dag_id!r} is already used in {owners[d.spec.dag_id]}." for d in taken
    )
    kept = tuple(dag for dag in file.dags if owners[dag.spec.dag_id] == file.filepath)
    return ParsedFile(file.filepath, file.source, kept, "\n".join(problems))
