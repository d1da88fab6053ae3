"""Talking to the tests' own servers, on loopback."""

import base64
import contextlib
import socket
import urllib.error
import urllib.request
from typing import NamedTuple

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Below the ports that the kernel gives out, to clients and to whoever asks for port 0.
_untried_ports = iter(range(20_000, 32_768))


class Reply(NamedTuple):
    status: int
    text: str


def free_port():
    """One that stays free for the caller. Holding the UDP port of its number keeps other test processes off it."""
    for port in _untried_ports:
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as reservation:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            reservation.detach()  # It stays open until this process ends.
            return port
    raise OSError("No port is free.")


def fetch(port, path, method="GET", login=None):
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", method=method, headers=headers)
    try:
        response = _direct.open(request, timeout=30)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return Reply(response.status, response.read().decode())
