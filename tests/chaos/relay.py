"""Relays that stand between services and a server of the test's own."""

import contextlib
import random
import socket
import threading
from collections import Counter
from urllib.parse import urlsplit

import redis

LOOPBACK = "127.0.0.1"


class Relay:
    """Passes the connections that reach `listener` on to the server at `url`. Its own `url` is for clients."""

    def __init__(self, url, listener=None):
        self._listener = listener or socket.create_server((LOOPBACK, 0))
        self._port = urlsplit(url).port
        self.url = url.replace(f"{LOOPBACK}:{self._port}", "{}:{}".format(*self._listener.getsockname()))
        _in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection((LOOPBACK, self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = _in_background(_copy, _chunks(server), client)
            _copy(self._requests(client), server)
            answers.join()

    def _requests(self, client):
        return _chunks(client)


class MessageRelay(Relay):
    """Drops, repeats or delays a share of the messages that are pushed to Redis."""

    def __init__(self, url, seed):
        self.tampered = Counter()
        self._redis = redis.Redis.from_url(url)
        self._random = random.Random(seed)
        self._way, self._share = None, 0
        super().__init__(url)

    @contextlib.contextmanager
    def tampering(self, way, share):
        self._way, self._share = way, share
        try:
            yield
        finally:
            self._share = 0

    def _requests(self, client):
        with client.makefile("rb") as stream:
            while header := stream.readline():
                words = [stream.read(int(stream.readline()[1:] or 0) + 2)[:-2] for _ in range(int(header[1:]))]
                if words[:2] == [b"LPUSH", b"default"] and self._random.random() < self._share:
                    words = self._tamper(words)
                yield b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)

    def _tamper(self, push):
        """What is sent in its place. LLEN changes nothing, and its answer looks like LPUSH's."""
        self.tampered[self._way] += 1
        if self._way != "drop":
            # A copy comes while its task runs, or long after. A late message may come after repair has replaced it.
            seconds = self._random.choice([0.01, 0.03, 1] if self._way == "repeat" else [0.1, 1, 4])
            threading.Timer(seconds, self._push, push[1:]).start()
        return push if self._way == "repeat" else [b"LLEN", push[1]]

    def _push(self, queue, message):
        with contextlib.suppress(redis.RedisError):
            self._redis.lpush(queue, message)


class CommitRelay(Relay):
    """Breaks a connection to Postgres at a commit, before or after the server has got it."""

    def __init__(self, url):
        self.pending = {}
        """For each statement whose next commit is to be cut, whether that commit arrives."""
        super().__init__(url)

    def _requests(self, client):
        doomed = None
        for chunk in _chunks(client):
            doomed = doomed or next((each for each in [*self.pending] if each.name.encode() in chunk), None)
            if doomed and chunk.endswith(b"COMMIT\0"):
                _hang_up(client)
                if self.pending.pop(doomed):
                    yield chunk
                return
            yield chunk


def _chunks(source):
    while chunk := source.recv(65536):
        yield chunk


def _copy(chunks, target):
    with contextlib.suppress(OSError, ValueError):
        for chunk in chunks:
            target.sendall(chunk)
    _hang_up(target)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _in_background(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
