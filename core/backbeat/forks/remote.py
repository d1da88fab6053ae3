"""The child's side of `Runtime`: each call is a round trip to the supervisor."""

import _thread  # Not `threading`, whose handler would make every fork dearer.
import contextlib
import fcntl
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from backbeat import errors
from backbeat.authoring.runtime import Runtime
from backbeat.forks import wire


class _Remote:
    """A task's threads, and the processes that it forks, take turns on its one socket."""

    def __init__(self, channel: wire.Channel[wire.Command]) -> None:
        self.channel = channel
        self._numbers = itertools.count()
        self._thread_lock = _thread.allocate_lock()
        self._process_lock: IO[bytes] | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in wire.RUNTIME_METHODS:
            raise AttributeError(name)
        return functools.partial(self._call, name)

    def _call(self, name: str, *arguments: object, **named: object) -> Any:
        signature = wire.RUNTIME_METHODS[name]
        arguments += tuple(named[each] for each in signature.names[len(arguments) :])
        call_id = f"{os.getpid()}.{next(self._numbers)}"
        with self._turn():
            self.channel.send(wire.Call(call_id, name, wire.raw(arguments)))
            answer = await_answer(self.channel, call_id)
        if answer.error:
            raise getattr(errors, answer.error[0])(answer.error[1])
        return signature.result.decode(answer.value)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._thread_lock:
            if (lock := self._process_lock) is None:
                yield
                return
            fcntl.lockf(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.lockf(lock, fcntl.LOCK_UN)

    def before_fork(self) -> None:
        import tempfile

        with self._thread_lock:
            self._process_lock = self._process_lock or tempfile.TemporaryFile()  # noqa: SIM115 (lasts as the task does)

    def after_fork(self) -> None:
        self._thread_lock = _thread.allocate_lock()


def remote_runtime(channel: wire.Channel[wire.Command]) -> Runtime:
    return cast(Runtime, _Remote(channel))


def expect_forks(runtime: Runtime) -> None:
    """From here on, a fork is the user's."""
    remote = cast(_Remote, runtime)
    os.register_at_fork(before=remote.before_fork, after_in_child=remote.after_fork)


def await_answer(channel: wire.Channel[wire.Command], call_id: str = "") -> wire.Answer:
    """Passes over the answer to a call that a timeout interrupted."""
    while not (isinstance(answer := channel.receive(), wire.Answer) and answer.call_id == call_id):
        pass
    return answer
