import argparse
import asyncio
import contextlib
import logging

import uvicorn

from backbeat.embedded import open_servers
from backbeat.installation.probes import answer_probes
from backbeat.installation.service import run_program
from backbeat.installation.vitals import vitals
from backbeat.ports import listen
from backbeat.settings import Settings
from backbeat_web.app import make_app
from backbeat_web.parserless import WithoutParser

log = logging.getLogger("backbeat")

KEEP_ALIVE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, or a request could be sent on one just as it is closed."""


class Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """Looks for a signal twice a second. Ten times, as uvicorn does, would be most of an idle server's work."""
        vitals.serving = True
        while not await self.on_tick(0):
            vitals.pulse()
            await asyncio.sleep(0.5)
        vitals.serving = False


def _is_news(record: logging.LogRecord) -> bool:
    """Uvicorn counts the requests that its stop cuts short, and then logs each one as if it had crashed."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def main(arguments: argparse.Namespace) -> None:
    settings = Settings.load()
    with (
        listen(arguments.host, arguments.port) as listener,
        open_servers(settings) as servers,
        contextlib.closing(WithoutParser(settings, servers)) as installation,
    ):
        # Without Redis it still shows everything, and what it is told to run is stored.
        answer_probes(settings, servers, "database")
        config = uvicorn.Config(
            make_app(installation),
            lifespan="off",
            ws="websockets-sansio",
            ws_per_message_deflate=False,
            ws_max_size=4096,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_news)
        log.info("The web server is at http://%s:%d", arguments.host, arguments.port)
        Server(config).run([listener])


parser = argparse.ArgumentParser(prog="backbeat webserver")
parser.add_argument("--host", required=True)
parser.add_argument("--port", type=int, required=True)
run_program(parser, main)
