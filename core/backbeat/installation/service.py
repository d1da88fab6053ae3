"""What the services have in common as programs."""

import argparse
import ctypes
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable

from backbeat.errors import BackbeatError
from backbeat.installation import service_log
from backbeat.interrupts import interrupt_between_imports
from backbeat.settings import Settings

log = logging.getLogger("backbeat")

_M_ARENA_MAX = -8


def run_program(parser: argparse.ArgumentParser, main: Callable[[argparse.Namespace], None]) -> None:
    parser.add_argument("--scope", default="", help="serve only the runs of the command that started this")
    parser.add_argument("--exit-with-stdin", action="store_true", help="stop when standard input closes")
    arguments = parser.parse_args()
    try:
        settings = Settings.load()
    except BackbeatError as error:
        sys.exit(str(error))
    _keep_one_heap()
    service_log.set_up(settings, service=parser.prog.split()[-1])
    try:
        signal.signal(signal.SIGTERM, interrupt_between_imports)
        if arguments.exit_with_stdin:
            threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
        main(arguments)
    except KeyboardInterrupt:
        pass
    except BackbeatError as error:
        if settings.log_format == "text":
            sys.exit(str(error))
        log.critical("%s", error)
        sys.exit(1)


def _keep_one_heap() -> None:
    """Glibc gives threads heaps of their own, and each keeps room for the largest block that it has ever held.

    Python's table of interned strings moves now and then, so a service would grow by its size for each thread.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _stop_when_stdin_closes() -> None:
    """Whoever started this has gone, so nobody is left to ask a second time."""
    while os.read(0, 4096):
        pass
    for _request in range(2):
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(2)
