"""The parts put together for one process: servers, engine and parser."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from backbeat.embedded import Servers, open_servers
from backbeat.engine.engine import Engine
from backbeat.engine.runtime import EngineRuntime
from backbeat.rules.records import DagRecord
from backbeat.rules.schedule import Timetable
from backbeat.settings import Settings

if TYPE_CHECKING:
    from backbeat.parsing.parser import Parser


class Installation:
    def __init__(self, settings: Settings, servers: Servers, connections: int = 8) -> None:
        self.settings = settings
        self.servers = servers
        self.engine = Engine(
            servers.database_url,
            servers.broker_url,
            servers.secret_key,
            self.custom_timetable,
            connections=connections,
            direct_database_url=settings.direct_database_url,
        )

    def custom_timetable(self, dag: DagRecord) -> Timetable:
        return self.parser.timetable(dag)

    @cached_property
    def parser(self) -> "Parser":
        from backbeat.parsing.parser import Parser

        return Parser(self.settings, lambda: EngineRuntime(self.engine))

    def close(self) -> None:
        if "parser" in vars(self):
            self.parser.close()
        self.engine.close()


@contextlib.contextmanager
def open_installation(settings: Settings, *, connections: int = 8) -> Iterator[Installation]:
    """Connects to nothing yet: `engine.check()` says whether the database is usable."""
    with open_servers(settings) as servers, contextlib.closing(Installation(settings, servers, connections)) as opened:
        yield opened
