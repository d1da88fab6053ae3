"""Services that a command starts, and that end when it does."""

import contextlib
import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Self

import msgspec

from backbeat.embedded.logs import last_line, open_log
from backbeat.errors import BackbeatError
from backbeat.settings import PREFIX, Settings

log = logging.getLogger("backbeat")

STOP_SECONDS = 10


def service_command(module: str, *arguments: str) -> list[str]:
    # Without -P, a file in the working directory could stand in for a module that the service imports.
    return [sys.executable, "-P", "-m", module, *arguments]


def _environment(settings: Settings) -> dict[str, str]:
    """One in which a service loads these settings, wherever they came from."""
    values = msgspec.structs.asdict(settings)
    return os.environ | {PREFIX + name.upper(): "" if value is None else str(value) for name, value in values.items()}


class Service:
    """Its standard input is a pipe from this process. It ends when that closes, so even if we are killed."""

    def __init__(self, settings: Settings, name: str, command: list[str]) -> None:
        self.name = name
        self.log_file = settings.home / "logs" / f"{name}.log"
        self._settings = settings
        self._command = command
        self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        with open_log(self.log_file) as output:
            self.process = subprocess.Popen(
                [*self._command, "--exit-with-stdin"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=_environment(self._settings),
                start_new_session=True,  # Ctrl-C is for the command, which stops its services in its own time.
            )

    def ending(self) -> str | None:
        """How it ended, or None while it runs."""
        if (status := self.process.poll()) is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"ended: {last_line(self.log_file)}"
        return f"The {self.name} {how} (see {self.log_file})"


class Services:
    """Services that stop together, at the end of a `with` block."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.started: list[Service] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Ask each to stop, ask again those that still have work after a while, and then kill what is left."""
        if error_type is KeyboardInterrupt:
            log.warning("\nStopping. Running tasks get %d s to finish; Ctrl-C again stops them now.", STOP_SECONDS)
        processes = [service.process for service in self.started]
        try:
            for _request in range(2):
                _ask_to_stop(processes)
        finally:
            for process in processes:
                process.kill()
                process.communicate()

    def start(self, name: str, module: str, *arguments: str) -> None:
        self.started.append(Service(self._settings, name, service_command(module, *arguments)))

    def ask_to_finish(self) -> None:
        """Have each take on no more work. It ends when it has done what it is doing."""
        for service in self.started:
            service.process.terminate()

    @property
    def have_ended(self) -> bool:
        return all(service.process.poll() is not None for service in self.started)

    def check(self) -> None:
        """Raise if a service has ended."""
        for service in self.started:
            if ending := service.ending():
                raise BackbeatError(ending)


def _ask_to_stop(processes: list[subprocess.Popen[bytes]]) -> None:
    """Ctrl-C cuts the wait short."""
    deadline = time.monotonic() + STOP_SECONDS
    with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(deadline - time.monotonic())


@contextlib.contextmanager
def private_services(settings: Settings, scope: str) -> Iterator[Services]:
    """A scheduler and a worker that serve only the runs of `scope`."""
    with Services(settings) as services:
        services.start("scheduler", "backbeat_scheduler", "--scope", scope)
        services.start("worker", "backbeat_workers", "--scope", scope)
        yield services
