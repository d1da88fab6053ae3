"""The embedded Redis. It saves nothing: Postgres is the only truth."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from backbeat.embedded.daemon import Daemon
from backbeat.embedded.download import downloaded
from backbeat.ports import LOOPBACK, is_listening

CONFIGURATION = """
bind {host}
port {port}
requirepass {password}
save ""
appendonly no
maxmemory-policy noeviction
"""


class Redis(Daemon):
    name = "redis"
    stop_signal = signal.SIGTERM

    @property
    def url(self) -> str:
        return self._url("redis", "", "0")

    def _prepare(self, lock: int) -> Path:
        return Path(
            shutil.which("redis-server")
            or shutil.which("valkey-server")
            or downloaded("redis-server", major=8) / "redis-server"
        )

    def _spawn(self, program: Path, lock: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        port = self._choose_port()
        # On standard input, the password stays out of `ps`.
        with tempfile.TemporaryFile(buffering=0) as configuration:
            configuration.write(CONFIGURATION.format(host=LOOPBACK, port=port, password=self.password).encode())
            configuration.seek(0)
            return subprocess.Popen(
                [program, "-"],
                stdin=configuration,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                pass_fds=[lock],
                start_new_session=True,
            )

    def _answers(self) -> bool:
        return is_listening(self.port)
