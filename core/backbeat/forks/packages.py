"""The servers that keep DAG files' packages imported."""

import contextlib
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from msgspec import Struct

from backbeat.forks import wire
from backbeat.forks.process import ForkServer, Process

MOST_SERVERS = 8

SLOW_SECONDS = 0.5
"""A linked module may compute a date at its top level, so it is kept only if it is too slow to import for each run."""


class Profile:
    """What is known of a DAG file from evaluating it."""

    def __init__(self) -> None:
        self.packages: dict[str, None] = {}
        """In the order of their import."""
        self.untried: dict[str, None] = {}
        """Linked modules that may or may not be worth keeping."""
        self.refused: set[str] = set()
        self.unforkable_until = 0.0
        self.lock = threading.Lock()
        self.stock: _Stock | None = None

    def learn(self, imports: wire.Imports) -> bool:
        installed, linked = (
            dict.fromkeys(name for name in names if name not in self.packages and name not in self.refused)
            for names in (imports.installed, imports.linked)
        )
        if installed or linked:
            with self.lock:
                self.packages, self.untried, self.stock = self.packages | installed, self.untried | linked, None
        return bool(installed or linked)


class _Stock(Struct, frozen=True):
    server: ForkServer
    packages: frozenset[str]
    stamps: dict[str, int | None]
    """When each file that may change had last been changed."""

    def is_usable(self) -> bool:
        if any(_stamp(file) != stamp for file, stamp in self.stamps.items()):
            self.server.retire()
        return not self.server.is_dead


def _stamp(file: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(file).st_mtime_ns  # noqa: PTH116
    return None


class PackageServers:
    """`load` has a process import packages, and `serve` makes a server of it."""

    def __init__(
        self,
        root: Callable[[], ForkServer],
        load: Callable[[Process, wire.Import, str], wire.Loaded],
        serve: Callable[[Process], ForkServer],
    ) -> None:
        self._root = root
        self._load = load
        self._serve = serve
        self._lock = threading.Lock()
        self._stocks: OrderedDict[frozenset[str], _Stock] = OrderedDict()

    def server_for(self, profile: Profile) -> ForkServer:
        with profile.lock:
            if profile.stock is None or not profile.stock.is_usable():
                stock = self._nearest(frozenset(profile.packages))
                stock = self._extend(stock, profile.packages)
                if profile.untried:
                    stock = self._nearest(stock.packages.union(profile.untried))
                    stock = self._extend(stock, profile.untried, worth=SLOW_SECONDS)
                wanted = profile.packages | profile.untried
                profile.refused |= wanted.keys() - stock.packages
                profile.packages = {name: None for name in wanted if name in stock.packages}
                profile.untried, profile.stock = {}, stock
            return profile.stock.server

    def _nearest(self, wanted: frozenset[str]) -> _Stock:
        """The server that has most of the packages already, and no others."""
        with self._lock:
            fitting = [stock for stock in self._stocks.values() if stock.packages <= wanted and stock.is_usable()]
            if nearest := max(fitting, key=lambda stock: len(stock.packages), default=None):
                self._stocks.move_to_end(nearest.packages)
        return nearest or _Stock(self._root(), frozenset(), {})

    def _extend(self, base: _Stock, packages: dict[str, None], worth: float = 0) -> _Stock:
        """A fork of `base` that has the packages too; or `base`, if that is unsafe or saves under `worth` seconds."""
        missing = tuple(name for name in packages if name not in base.packages)
        if not missing or (process := base.server.take()) is None:
            return base
        began = time.monotonic()
        loaded = self._load(process, wire.Import(missing), "packages")
        # A module that asks for a Variable while it is imported must ask again for each run.
        if loaded.error or not loaded.forkable or process.was_refused_a_call or time.monotonic() - began < worth:
            process.close()
            return base

        stamps = base.stamps | {file: _stamp(file) for file in loaded.linked_files}
        stock = _Stock(self._serve(process), base.packages.union(missing), stamps)
        with self._lock:
            surplus = [self._stocks.pop(stock.packages, None)]
            self._stocks[stock.packages] = stock
            while len(self._stocks) > MOST_SERVERS:
                surplus.append(self._stocks.popitem(last=False)[1])
        for each in filter(None, surplus):
            each.server.retire()
        return stock
