"""What a supervisor and its child say to each other: length-prefixed JSON on a socket pair."""

import os
import socket
import types
import typing
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from backbeat.authoring.runtime import Runtime
from backbeat.rules.dag import ParsedDag
from backbeat.rules.schedule import Bounds, Interval
from backbeat.rules.work import Assignment, CallbackJob, Deferral, Outcome, Resumption


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Fork(Message, frozen=True):
    """Comes with the new child's socket and the pipe for its output."""

    rehearse: bool = False
    """A core is free, so the child may as well take its page faults before its task comes."""


class Import(Message, frozen=True):
    """Import these, answer `Loaded`, and go on as a server."""

    packages: tuple[str, ...]


class Load(Message, frozen=True):
    """Evaluate a file, answer `Loaded`, and go on as a server."""

    filepath: str
    describe: bool = False
    dag_id: str | None = None
    """The DAG whose tasks will be forked from it."""


class Renew(Message, frozen=True):
    """The supervisor still holds its leases."""


class Reap(Message, frozen=True):
    """Answer with the exit code of a child, or null while it lives."""

    pid: int


class Disown(Message, frozen=True):
    """This child has become a server, and looks after itself and its own children."""

    pid: int


class RunTry(Message, frozen=True):
    filepath: str
    assignment: Assignment
    render_only: bool = False


class RunCallback(Message, frozen=True):
    filepath: str
    job: CallbackJob


class AskNextRun(Message, frozen=True):
    dag_id: str
    last: Interval | None
    bounds: Bounds
    now: datetime


class AskManualInterval(Message, frozen=True):
    dag_id: str
    triggered_at: datetime


class TestConnection(Message, frozen=True):
    conn_id: str


class ServeTriggers(Message, frozen=True):
    """Comes with a second socket, for `Watch` and `Fired`."""


class Answer(Message, frozen=True):
    """Either way: the reply to a call or a question. `error` is the name of a class in `errors`, and a message."""

    value: Raw = Raw(b"null")
    call_id: str = ""
    error: tuple[str, str] | None = None


class Started(Message, frozen=True):
    pid: int


class Imports(Struct, frozen=True, omit_defaults=True):
    """Modules that a process had to import, and that a server could have imported for it."""

    installed: tuple[str, ...] = ()
    linked: tuple[str, ...] = ()
    """From PYTHONPATH or an editable install. They may be the user's own work, and change."""


class Loaded(Message, frozen=True):
    error: str | None = None
    packages: Imports = Imports()
    linked_files: tuple[str, ...] = ()
    """After an `Import`: the files of the modules that may change."""
    forkable: bool = True
    """False if it left behind what a fork would lose or share: a thread, an open file, a seeded generator."""
    dags: tuple[ParsedDag, ...] = ()


class Call(Message, frozen=True):
    """A method of `Runtime`."""

    call_id: str
    name: str
    arguments: Raw


class Rendered(Message, frozen=True):
    fields: dict[str, str]
    map_index: str | None


class Finished(Message, frozen=True):
    outcome: Outcome
    packages: Imports = Imports()


class Watch(Message, frozen=True):
    """Without a deferral: stop watching."""

    token: str
    deferral: Deferral | None = None


class Fired(Message, frozen=True):
    token: str
    resumption: Resumption


Command = (
    Fork | Import | Load | Renew | Reap | Disown | RunTry | RunCallback | AskNextRun | AskManualInterval
    | TestConnection | ServeTriggers | Watch | Answer
)  # fmt: skip
Report = Started | Loaded | Call | Rendered | Finished | Fired | Answer

COMMANDS: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)
REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


class Signature(Struct, frozen=True):
    names: tuple[str, ...]
    arguments: msgspec.json.Decoder[Any]
    result: msgspec.json.Decoder[Any]


def _signature(method: object) -> Signature:
    hints = typing.get_type_hints(method)
    result = hints.pop("return")
    arguments: Any = types.GenericAlias(tuple, tuple(hints.values()))
    return Signature(tuple(hints), msgspec.json.Decoder(arguments), msgspec.json.Decoder(result))


RUNTIME_METHODS = {name: _signature(method) for name, method in vars(Runtime).items() if not name.startswith("_")}


def raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


Incoming = TypeVar("Incoming")

_PREFIX = 4
_READ_SIZE = 16 * 1024
_MOST_FDS = 2


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Both ends block. Celery sets a default timeout while it drains or reconnects, under which they would not."""
    pair = socket.socketpair()
    for end in pair:
        if end.gettimeout() is not None:
            end.setblocking(True)
    return pair


def frame(message: Message) -> bytes:
    body = msgspec.json.encode(message)
    return len(body).to_bytes(_PREFIX) + body


class Channel(Generic[Incoming]):
    def __init__(self, sock: socket.socket, decoder: msgspec.json.Decoder[Incoming]) -> None:
        self.socket = sock
        self.fds: list[int] = []
        """Descriptors that have arrived and are not yet taken."""
        self._decode = decoder.decode
        self._buffer = bytearray()

    def send(self, message: Message, fds: Sequence[int] = ()) -> None:
        data = frame(message)
        sent = socket.send_fds(self.socket, [data], fds) if fds else 0
        if sent < len(data):
            self.socket.sendall(data[sent:])

    def switch_to(self, fd: int) -> None:
        """In a fork: carry on with another socket, and drop what was meant for the parent."""
        os.dup2(fd, self.socket.fileno(), inheritable=False)
        for unwanted in (fd, *self.fds):
            os.close(unwanted)
        self.fds, self._buffer = [], bytearray()

    def receive(self) -> Incoming:
        while (message := self.take()) is None:
            self.fill()
        return message

    def take(self) -> Incoming | None:
        """The next message that has arrived whole."""
        end = _PREFIX + int.from_bytes(self._buffer[:_PREFIX])
        if len(self._buffer) < end:
            return None
        body = bytes(self._buffer[_PREFIX:end])
        del self._buffer[:end]
        return self._decode(body)

    def fill(self) -> None:
        """Wait for more bytes. Raises EOFError when the other side has gone."""
        try:
            data, fds, _, _ = socket.recv_fds(self.socket, _READ_SIZE, _MOST_FDS)
        except ConnectionError:
            raise EOFError from None
        if not data:
            raise EOFError
        self._buffer += data
        self.fds += fds
