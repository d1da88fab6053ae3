"""Finding all that a task has started, wherever in the process tree it has gone. As a program, this is the guard.

A task's process is marked through its limit on file locks, which Linux does not enforce. A limit can be set from
outside, so the task pays nothing for it, and it is inherited through `setsid`, a double fork and an emptied
environment. A child subreaper would be handed the same orphans, but could not tell whose they are.

The program runs without site-packages, to be the last that is killed for memory: import only the standard library.
"""

import contextlib
import os
import resource
import select
import signal
import sys
import time

RENEW, RENEW_AND_SWEEP = b".", b"!"

_RLIMIT_LOCKS = 10
_PIDS = 2**32


def put(worker: int, task: int) -> None:
    """`worker` is a number below 2**31 that no other worker on this machine has, and `task` a process id."""
    with contextlib.suppress(OSError, ValueError):
        resource.prlimit(task, _RLIMIT_LOCKS, (worker * _PIDS + task, resource.RLIM_INFINITY))


def find(worker: int) -> dict[int, int]:
    """The process id of its task, for each process that has one of this worker's marks."""
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
        with contextlib.suppress(OSError):
            owner, task = divmod(resource.prlimit(pid, _RLIMIT_LOCKS)[0], _PIDS)
            if owner == worker:
                found[pid] = task
    return found


def kill(worker: int, tasks: set[int]) -> None:
    """Kill these tasks and all that they started, which may be starting more meanwhile."""
    killed: set[int] = set()
    while tasks and (more := {pid for pid, task in find(worker).items() if task in tasks} - killed):
        killed |= more
        for pid in more:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _sweep(worker: int) -> bool:
    """Kill what tasks that have ended left behind. False if there will be nothing to do until another is marked."""
    found = find(worker)
    kill(worker, {task for pid, task in found.items() if pid != task and _has_ended(task)})
    return bool(found)


def _has_ended(pid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
        return stat.read().rpartition(b") ")[2].startswith(b"Z")
    return True


def _guard(worker: int, lease: float, grace: float) -> None:
    """Fork servers get `grace` seconds to stop their tasks more gently."""
    is_busy = True
    while True:
        if not select.select([0], [], [], lease + grace)[0]:
            tasks = set(find(worker).values())
            # A renewal that has come since may have been followed by a new task, which would be among these.
            if not select.select([0], [], [], 0)[0]:
                kill(worker, tasks)
        elif heard := os.read(0, 4096):
            is_busy = (is_busy or RENEW_AND_SWEEP in heard) and _sweep(worker)
        else:
            break
    deadline = time.monotonic() + grace
    while (tasks := set(find(worker).values())) and not all(map(_has_ended, tasks)) and time.monotonic() < deadline:
        time.sleep(0.02)
    kill(worker, tasks)


if __name__ == "__main__":
    _guard(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]))
