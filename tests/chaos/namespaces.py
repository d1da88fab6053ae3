"""Network namespaces, joined to one another and to nothing else."""

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.chaos.relay import Relay

_CLONE_NEWNET = 0x40000000

needs_namespaces = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="Network namespaces take root and `ip`."
)


class Host(NamedTuple):
    prefix: list
    """A command that executes the rest of its arguments there."""
    env: dict
    """The servers' URLs, as seen from there."""
    cable: str


class Network:
    """Each host has a namespace, with a cable to a hub in which relays to the stage's servers listen."""

    def __init__(self, stage):
        self._stage = stage
        self._stack = contextlib.ExitStack()
        self._hosts = []

    def __enter__(self):
        self._hub = self._namespace("hub")
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_host(self):
        number = len(self._hosts)
        own, cable, hub_address = self._namespace(number), f"cable{number}", f"192.0.2.{4 * number + 1}"
        _ip("-n", self._hub, "link", "add", "name", cable, "type", "veth", "peer", "name", cable, "netns", own)
        for namespace, address in ((self._hub, hub_address), (own, f"192.0.2.{4 * number + 2}")):
            _ip("-n", namespace, "address", "add", f"{address}/30", "dev", cable)
            _ip("-n", namespace, "link", "set", cable, "up")
        servers = {"BACKBEAT_DATABASE_URL": self._stage.postgres, "BACKBEAT_BROKER_URL": self._stage.redis}
        env = {name: self._relay(server.url, hub_address).url for name, server in servers.items()}
        self._hosts.append(Host(["ip", "netns", "exec", own], env, cable))
        return self._hosts[-1]

    def start(self, service, host):
        """`service` is the stage's `start_worker` or `start_scheduler`."""
        with self._stage.under(host.prefix):
            return self._stack.enter_context(service(env=host.env))

    def set_cable(self, host, state):
        """While it is "down", packets vanish and no connection is told."""
        _ip("-n", self._hub, "link", "set", host.cable, state)

    def _namespace(self, suffix):
        name = f"backbeat-{os.getpid()}-{suffix}"
        _ip("netns", "add", name)
        self._stack.callback(_ip, "netns", "delete", name)
        return name

    def _relay(self, url, address):
        def listen():
            """Only this thread moves to the hub, and the socket stays there."""
            with Path("/run/netns", self._hub).open() as hub:
                assert ctypes.CDLL(None).setns(hub.fileno(), _CLONE_NEWNET) == 0
            return socket.create_server((address, 0))

        with ThreadPoolExecutor(1) as thread:
            return self._stack.enter_context(Relay(url, thread.submit(listen).result()))


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)
