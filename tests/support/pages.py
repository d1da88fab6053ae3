"""Using the pages as a browser does: over HTTP and a WebSocket, or in Chromium."""

import contextlib
import html
import re
import shutil
from urllib.parse import urlencode

from websockets.sync.client import connect

from tests.support.wait import PATIENCE

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def words(markup):
    """What a person would read."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Visitor:
    """Someone who has logged in to a `Web`. Use it in a `with` block."""

    def __init__(self, web, username):
        self._web = web
        self.http = web.http(follow_redirects=True)
        home = self.http.post("/login", data={"username": username, "password": web.PASSWORD})
        self.csrf_token = re.search(r'name="csrf-token" content="(\w+)"', home.text)[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def html(self, path, **parameters):
        return self.http.get(path, params=parameters or None).raise_for_status().text

    def read(self, path, **parameters):
        return words(self.html(path, **parameters))

    def post(self, path, **fields):
        return self.http.post(path, data={"csrf_token": self.csrf_token, **fields})

    @contextlib.contextmanager
    def watching(self, address, token=None):
        """The socket of an open page."""
        url = f"ws://127.0.0.1:{self._web.port}/live?{urlencode({'address': address})}"
        cookies = "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())
        with connect(url, additional_headers={"Cookie": cookies}, proxy=None, max_size=None) as socket:
            socket.send(token or self.csrf_token)
            yield socket


def await_content(socket, text):
    """The first content that an open page is sent with this text in it."""
    while text not in (content := socket.recv(PATIENCE)):
        pass
    return content


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
