"""Taking a port, with a refusal that a person can act on."""

import os
import socket

from backbeat.errors import InvalidInputError

LOOPBACK = "127.0.0.1"
WEB_PORT = 8080
FLOWER_PORT = 5555


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise InvalidInputError(f"{host!r} is not an address or a known host name.") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InvalidInputError(f"Cannot listen on {host}:{port}: {reason}. Choose another with {option}.") from None
    # Connections inherit this. Without it, a reply written in two parts waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
