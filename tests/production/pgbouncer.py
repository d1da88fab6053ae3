"""A real PgBouncer in front of a server of the test's own."""

import contextlib
import os
import shutil

import sqlalchemy as sa

from backbeat.ports import LOOPBACK
from tests.support.network import free_port
from tests.support.programs import Program

CONFIGURATION = """
[databases]
{url.database} = host={url.host} port={url.port} user={url.username} password='{url.password}'

[pgbouncer]
listen_addr = {address}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = {size}
server_login_retry = 1
; A query that comes just as the server dies is held, by default for longer than a test waits.
query_wait_timeout = 20
; So that one transaction after another gets a different server process.
server_round_robin = 1
"""


@contextlib.contextmanager
def pgbouncer(database_url, folder, *, mode="transaction", size=3):
    """The URL of the same database through it."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    assert program, "These tests need PgBouncer, which on Debian is the package pgbouncer."
    url, port = sa.make_url(database_url), free_port()
    file = folder / f"pgbouncer-{port}.ini"
    file.write_text(CONFIGURATION.format(url=url, address=LOOPBACK, port=port, mode=mode, size=size))
    command = [program, *(["--user", "nobody"] if os.geteuid() == 0 else []), file]
    with Program(command, os.environ, file.with_suffix(".log")) as running:
        running.wait_for("process up")
        yield url.set(port=port).render_as_string(hide_password=False)
        # From release 1.23, a first TERM waits for all clients to leave.
        running.kill()
