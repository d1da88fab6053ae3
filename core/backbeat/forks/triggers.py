"""The one child of a worker that awaits the triggers of all its deferred tasks."""

import asyncio
import socket

from backbeat.forks import wire
from backbeat.rules.work import Deferral
from backbeat.runner.triggers import await_trigger


def serve_triggers(sock: socket.socket) -> None:
    asyncio.run(_serve(wire.Channel(sock, wire.COMMANDS)))


async def _serve(channel: wire.Channel[wire.Command]) -> None:
    watched: dict[str, asyncio.Task[None]] = {}

    async def watch(token: str, deferral: Deferral) -> None:
        channel.send(wire.Fired(token, await await_trigger(deferral)))
        del watched[token]

    while isinstance(command := await asyncio.to_thread(channel.receive), wire.Watch):
        if command.deferral is not None:
            watched[command.token] = asyncio.create_task(watch(command.token, command.deferral))
        elif task := watched.pop(command.token, None):
            task.cancel()
