"""Small servers on loopback, for the providers to talk to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from backbeat.ports import is_listening
from tests.support.network import free_port
from tests.support.programs import Program
from tests.support.wait import until


class Request(NamedTuple):
    method: str
    path: str
    body: str


@contextlib.contextmanager
def web_server(answer):
    """`answer` takes a `Request`, and gives a status and a text or JSON value. The server keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            request = Request(self.command, self.path, body)
            status, value = answer(request)
            server.requests.append(request)
            self.send_response(status)
            self.end_headers()
            self.wfile.write((value if isinstance(value, str) else json.dumps(value)).encode())

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield server
        finally:
            server.shutdown()


def webhdfs_over(root):
    """Answers WebHDFS's status and listing calls from a folder."""

    def status_of(path):
        return {"pathSuffix": path.name, "type": "DIRECTORY" if path.is_dir() else "FILE"}

    def answer(request):
        address, _, query = request.path.partition("?")
        path = root / address.removeprefix("/webhdfs/v1").strip("/")
        if not path.exists():
            return 404, {"RemoteException": {"exception": "FileNotFoundException", "message": "File does not exist"}}
        if "op=LISTSTATUS" in query:
            return 200, {"FileStatuses": {"FileStatus": [status_of(each) for each in path.iterdir()]}}
        return 200, {"FileStatus": status_of(path)}

    return answer


@contextlib.contextmanager
def listening(command, env, log_file):
    """Runs a server whose command ends in its port, and gives that port."""
    port = free_port()
    with Program([*command, port], env, log_file) as program:
        until(lambda: is_listening(port) or not program.alive)
        assert program.alive, program.log
        yield port


SSH_SERVER = """
import asyncio, sys, asyncssh

class Login(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return (username, password) == ("loader", "ssh-pass")

def echo(process):
    process.stdout.write(f"got {process.command}")
    process.exit(0)

async def serve(root, port):
    await asyncssh.create_server(
        Login, "127.0.0.1", int(port), server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        process_factory=echo, sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=root),
    )
    await asyncio.Event().wait()

asyncio.run(serve(*sys.argv[1:]))
"""
