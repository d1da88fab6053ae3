"""The loop of every child: obey the supervisor until told to become something else."""

import contextlib
import gc
import math
import os
import select
import signal
import socket
import sys
import time
import traceback
from typing import NoReturn

from backbeat.authoring.runtime import use_runtime
from backbeat.forks import jobs, wire
from backbeat.forks.evaluation import Evaluation
from backbeat.forks.remote import remote_runtime
from backbeat.runner.rehearsal import Rehearsal
from backbeat.settings import Settings

GRACE = 1.0
"""Seconds between TERM and KILL, for `on_kill` to run in."""

_REMEMBERED_EXITS = 1024


class Server:
    """Its children die if the supervisor does, or if it goes `lease` seconds without renewing."""

    def __init__(self, sock: socket.socket, settings: Settings, lease: float) -> None:
        self._evaluation = Evaluation(settings)
        self._lease = lease
        self._channel = wire.Channel(sock, wire.COMMANDS)
        self._rehearsal = Rehearsal()
        self._children: set[int] = set()
        self._exits: dict[int, int] = {}
        self._deadline = math.inf
        sock.set_inheritable(False)
        use_runtime(remote_runtime(self._channel))
        self._channel.send(wire.Started(os.getpid()))

    def serve(self) -> NoReturn:
        status = 0
        try:
            while self._obey(self._next_command()):
                pass
        except (EOFError, ConnectionError):
            self._stop_children()
        except BaseException:
            traceback.print_exc()
            status = 1
        finally:
            # Exit handlers and finalisers belong to the process that this one was forked from.
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            os._exit(status)

    def _next_command(self) -> wire.Command:
        while (command := self._channel.take()) is None:
            if self._children and self._deadline < math.inf:
                readable, _, _ = select.select(
                    [self._channel.socket], [], [], max(self._deadline - time.monotonic(), 0)
                )
                if not readable:
                    self._stop_children()
            self._channel.fill()
        return command

    def _obey(self, command: wire.Command) -> bool:
        """Whether there may be more to do."""
        match command:
            case wire.RunTry():
                jobs.run_try(self._channel, self._evaluation, command)
                return False
            case wire.Fork(rehearse):
                self._fork(rehearse)
            case wire.Renew():
                self._deadline = time.monotonic() + self._lease
                self._reap()
            case wire.Disown(pid):
                self._children.discard(pid)
            case wire.Reap(pid):
                self._reap()
                self._channel.send(wire.Answer(wire.raw(self._exits.pop(pid, None))))
            case wire.Import(packages):
                self._channel.send(self._evaluation.modules.import_ahead(packages))
            case wire.Load():
                self._channel.send(self._evaluation.load_for_keeps(self._channel, command))
            case wire.AskNextRun() | wire.AskManualInterval():
                self._channel.send(jobs.ask_timetable(self._evaluation, command))
            case wire.RunCallback():
                jobs.run_callback(self._channel, self._evaluation, command)
                return False
            case wire.TestConnection(conn_id):
                from backbeat.forks.connections import test_connection

                self._channel.send(test_connection(conn_id))
                return False
            case wire.ServeTriggers():
                from backbeat.forks.triggers import serve_triggers

                serve_triggers(socket.socket(fileno=self._channel.fds.pop()))
                return False
        return True

    def _fork(self, rehearse: bool) -> None:
        """The child does as little as it can: each page that it touches has to be copied."""
        channel, children = self._channel, self._children
        sock, output, *channel.fds = channel.fds
        if not children or self._deadline == math.inf:
            self._deadline = time.monotonic() + self._lease
        # A collection in the child would touch every object that it inherits.
        gc.freeze()
        if pid := os.fork():
            children.add(pid)
            with contextlib.suppress(OSError):  # The supervisor may have changed its mind.
                os.setpgid(pid, pid)
                os.write(sock, wire.frame(wire.Started(pid)))
            os.close(sock)
            os.close(output)
            self._reap()
            return

        self._children, self._deadline = set(), math.inf
        channel.switch_to(sock)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        # Python reseeds its own generator in a fork. NumPy does not.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        if rehearse:
            self._rehearsal.run()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                self._children.discard(pid)
                self._exits[pid] = os.waitstatus_to_exitcode(status)
                if len(self._exits) > _REMEMBERED_EXITS:
                    del self._exits[next(iter(self._exits))]

    def _stop_children(self) -> None:
        groups = set(self._children)
        signal_groups(groups, signal.SIGTERM)
        deadline = time.monotonic() + GRACE
        while self._children and time.monotonic() < deadline:
            time.sleep(0.005)
            self._reap()
        signal_groups(groups, signal.SIGKILL)
        self._deadline = math.inf


def signal_groups(leaders: set[int], number: int) -> None:
    for pid in leaders:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, number)
