"""Testing a connection with its provider's hook."""

from backbeat.authoring.connection import Connection
from backbeat.forks import wire


def test_connection(conn_id: str) -> wire.Answer:
    ok, message = Connection.get(conn_id).test_connection()
    return wire.Answer(wire.raw((bool(ok), str(message))))
