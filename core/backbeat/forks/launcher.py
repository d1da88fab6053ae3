"""Where each process is forked from, so that it starts with as much done as is safe to share."""

import math
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from backbeat.authoring.runtime import Runtime
from backbeat.errors import BackbeatError
from backbeat.forks import wire
from backbeat.forks.packages import PackageServers, Profile
from backbeat.forks.process import Died, ForkServer, Process, start_root
from backbeat.settings import Settings

RUN_SERVERS = 32

REUSE_SECONDS = 5.0
"""How long the tasks of one run may share one evaluation of their file."""

UNFORKABLE_SECONDS = 60.0
"""How long until a file that could not be shared is tried again. It may have been edited."""

LOAD_MARGIN = 3.0
"""A child reports its own parse timeout, with the line. This much later it is taken to be stuck in C code."""


Output = Callable[[bytes], object]


class _RunServer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.server: ForkServer | None = None
        self.expires = math.inf


class Launcher:
    """With a `lease`, everything that it has started is stopped unless `renew` is called that often."""

    def __init__(self, settings: Settings, *, lease: float = math.inf, spares: int = 0) -> None:
        self.profiles: dict[str, Profile] = defaultdict(Profile)
        self._settings = settings
        self._lease = lease
        self._renewed_at = time.monotonic()
        self._spares = spares
        self._lock = threading.Lock()
        self._root_lock = threading.Lock()
        self._is_closed = False
        self._root: ForkServer | None = None
        self._interpreter: subprocess.Popen[bytes] | None = None
        self._packages = PackageServers(self._root_server, self.load, self._serve)
        self._by_run: dict[Hashable, _RunServer] = {}
        self._servers: list[ForkServer] = []

    def warm_up(self) -> None:
        self._root_server().replenish()

    def fresh(self, profile: Profile | None = None) -> Process:
        """A process that has the profile's packages imported, and has run no user code."""
        for _ in range(3):
            if process := (self._packages.server_for(profile) if profile else self._root_server()).take():
                return process
        raise BackbeatError("No process could be started. The machine may be out of memory or of process ids.")

    def for_run(self, load: wire.Load, run: Hashable, tasks: float, runtime: Runtime, output: Output) -> Process:
        """Like `fresh`, but the file has been evaluated in it, a moment ago and for this run of about `tasks` tasks."""
        profile = self.profiles[load.filepath]
        if tasks > 1 and time.monotonic() > profile.unforkable_until:
            shared = self._run_server((load, run))
            with shared.lock:
                if shared.expires == math.inf:
                    shared.server = self._evaluate(load, tasks, runtime, output)
                    shared.expires = time.monotonic() + REUSE_SECONDS
            if shared.server and (process := shared.server.take()):
                return process
        return self.fresh(profile)

    def load(self, process: Process, command: wire.Load | wire.Import, what: str) -> wire.Loaded:
        process.send(command)
        try:
            loaded = process.wait(self._settings.parse_timeout + LOAD_MARGIN)
        except Died:
            # Closing ends every child, which is no fault of the file's and must not be stored as its error.
            self._require_open()
            loaded = wire.Loaded(error=f"{what}: The process that was loading it {process.describe_death()}.")
        process.drain_output()
        if isinstance(loaded, wire.Loaded):
            return loaded
        return wire.Loaded(error=f"{what}: Still loading after {self._settings.parse_timeout:g} s.")

    @property
    def since_renewal(self) -> float:
        return time.monotonic() - self._renewed_at

    @property
    def has_lapsed(self) -> bool:
        return self.since_renewal >= self._lease

    def renew(self) -> None:
        self._renewed_at = time.monotonic()
        with self._lock:
            self._servers = servers = [server for server in self._servers if not server.has_ended]
            expired = [
                self._by_run.pop(key) for key, each in [*self._by_run.items()] if each.expires < time.monotonic()
            ]
        _retire(each.server for each in expired)
        for server in servers:
            server.send(wire.Renew())

    def close(self) -> None:
        """Each server stops its children when its socket closes."""
        # Another thread may be starting the root just now.
        with self._root_lock:
            self._is_closed = True
        for server in self._servers:
            server.retire()
            server.process.close(kill=False)
        if self._interpreter:
            self._interpreter.wait()

    def _require_open(self) -> None:
        if self._is_closed:
            raise BackbeatError("No user code is run, as this process is stopping.")

    def _root_server(self) -> ForkServer:
        with self._root_lock:
            self._require_open()
            if self._root is None or self._root.is_dead:
                process, self._interpreter = start_root(self._settings, self._lease)
                try:
                    _require_start(process)
                    self._root = self._serve(process)
                except BaseException:
                    # Also for a TERM or Ctrl-C: `close` would wait for a server whose socket nobody closes.
                    process.close()
                    raise
            return self._root

    def _run_server(self, key: Hashable) -> _RunServer:
        surplus = []
        with self._lock:
            if key in self._by_run and self._by_run[key].expires < time.monotonic():
                surplus.append(self._by_run.pop(key))
            shared = self._by_run.setdefault(key, _RunServer())
            settled = [other for other, each in self._by_run.items() if each.expires < math.inf and other != key]
            surplus += [self._by_run.pop(other) for other in settled[: max(len(settled) - RUN_SERVERS, 0)]]
        _retire(each.server for each in surplus)
        return shared

    def _evaluate(self, load: wire.Load, tasks: float, runtime: Runtime, output: Output) -> ForkServer | None:
        """None if each task has to evaluate the file itself, and see the error for itself if there is one."""
        process = self.fresh(self.profiles[load.filepath])
        process.runtime, process.output = runtime, output
        try:
            loaded = self.load(process, load, load.filepath)
        except BaseException:
            process.close()
            raise
        if process.parent:
            process.parent.replenish()
        learnt = self.note(load.filepath, loaded)
        if loaded.error is None and loaded.forkable:
            process.has_dags = True
            return self._serve(process, tasks)
        process.close()
        if loaded.error is None and learnt:
            # Importing a package for the first time may be all that made it unforkable, and a server now does that.
            return self._evaluate(load, tasks, runtime, output)
        if loaded.error is None:
            self.profiles[load.filepath].unforkable_until = time.monotonic() + UNFORKABLE_SECONDS
        return None

    def note(self, filepath: str, loaded: wire.Loaded) -> bool:
        """Whether the file has imported anything that was not known of it."""
        return self.profiles[filepath].learn(loaded.packages)

    def _serve(self, process: Process, expected: float = math.inf) -> ForkServer:
        server = ForkServer(process, self._spares, expected)
        with self._lock:
            self._servers.append(server)
        return server


def _require_start(process: Process) -> None:
    said = bytearray()
    process.output = said.extend
    if not process.await_start():
        process.drain_output()
        raise BackbeatError(f"The fork server did not start: {said.decode(errors='replace').strip()}")


def _retire(servers: Iterable[ForkServer | None]) -> None:
    for server in filter(None, servers):
        server.retire()
