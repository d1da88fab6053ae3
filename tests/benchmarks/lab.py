"""Process, port, venv, Postgres and Redis plumbing. Linux only (reads /proc)."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = Path(os.environ.get("BACKBEAT_LAB") or Path(tempfile.gettempdir()) / "backbeat-lab") / "peers"
HOST = "127.0.0.1"
PORTS = range(21000, 22000)
TICKS = os.sysconf("SC_CLK_TCK")
PR_SET_CHILD_SUBREAPER = 36


def ensure_venv(name):
    """The peer's venv, built from locks/NAME.txt when missing or out of date."""
    venv, lock = ROOT / f"venv-{name}", HERE / "locks" / f"{name}.txt"
    installed = venv / "installed.txt"
    if not installed.exists() or installed.read_text() != lock.read_text():
        for args in (
            ["venv", "--allow-existing", "--python", sys.executable, venv],
            ["pip", "sync", "--compile-bytecode", "--python", venv / "bin/python", lock],
        ):
            subprocess.run([sys.executable, "-m", "uv", "-q", *args], check=True, stdout=sys.stderr)
        shutil.copy(lock, installed)
    return venv


def size_mb(folder):
    """Bytes as installed, bytecode caches left out."""
    files = (p for p in folder.rglob("*") if p.suffix != ".pyc" and not p.is_dir())
    return sum(p.lstat().st_size for p in files) / 1e6


def postgres_bin():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        folders.insert(0, subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    for folder in map(Path, folders):
        if (folder / "initdb").exists():
            return folder
    raise SystemExit("no Postgres server binaries found")


def process_tree(roots):
    """{pid: CPU seconds, reaped children included} for roots and their descendants."""
    table = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            fields = (path / "stat").read_text().rpartition(")")[2].split()
            table[int(path.name)] = int(fields[1]), sum(map(int, fields[11:15])) / TICKS
    tree, level = {}, set(roots) & set(table)
    while level:
        tree.update((pid, table[pid][1]) for pid in level)
        level = {pid for pid, (parent, _) in table.items() if parent in level}
    return tree


def pss_mb(pids):
    kib = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            kib += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return kib * 1024 / 1e6


def machine_cpu_seconds():
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / TICKS


def http(port, path, body=None, headers=None):
    request = urllib.request.Request(
        f"http://{HOST}:{port}{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={"Content-Type": "application/json", **(headers or {})},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
        return json.load(reply)


class Lab:
    """One scratch folder and every process started for one invocation."""

    def __init__(self, name):
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay ours to count and to stop
        ROOT.mkdir(parents=True, exist_ok=True)
        self.dir = Path(tempfile.mkdtemp(prefix=f"run-{name}-", dir=ROOT))
        self.dir.chmod(0o755)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.dir), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        self.stores, self.services = {}, {}  # Postgres and Redis; the peer's own processes
        self._ports = iter(PORTS[os.getpid() % 90 * 10 :])

    def port(self):
        for port in self._ports:
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind((HOST, port))
                return port
        raise RuntimeError("no free port")

    def spawn(self, name, *argv, store=False, **options):
        with self.log(name).open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            process = subprocess.Popen(
                list(map(str, argv)), cwd=self.dir, env=self.env, start_new_session=True, **options
            )
        (self.stores if store else self.services)[name] = process
        return process

    def call(self, *argv, **options):
        argv = list(map(str, argv))
        done = subprocess.run(argv, cwd=self.dir, env=self.env, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(f"{argv} failed:\n{(done.stdout + done.stderr)[-3000:]}")
        return done.stdout

    def log(self, name):
        return self.dir / f"{name}.log"

    def wait(self, what, check, timeout=120, every=0.1):
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            for name, process in {**self.stores, **self.services}.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} exited:\n{self.log(name).read_text()[-3000:]}")
            with contextlib.suppress(OSError):
                if result := check():
                    return result
            time.sleep(every)
        raise TimeoutError(f"waiting for {what}; logs are in {self.dir}")

    def wait_log(self, name, text):
        self.wait(f"{text!r} from {name}", lambda: text in self.log(name).read_text())

    def postgres(self):
        """Start Postgres with durable defaults; return 'user@host:port/database'."""
        self._pg_bin, self._pg_port, data = postgres_bin(), self.port(), self.dir / "pg"
        data.mkdir(mode=0o700)
        user = {"user": "postgres"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(data, "postgres")
        self.call(self._pg_bin / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", **user)
        flags = ["-D", data, "-h", HOST, "-p", self._pg_port, "-k", "", "-N", 300]
        self.spawn("postgres", self._pg_bin / "postgres", *flags, store=True, **user)
        self.wait_log("postgres", "ready to accept connections")
        return f"postgres@{HOST}:{self._pg_port}/postgres"

    def count(self, query):
        flags = ["-h", HOST, "-p", self._pg_port, "-U", "postgres", "-XAtc", f"select count(*) from {query}"]
        return int(self.call(self._pg_bin / "psql", *flags))

    def redis(self):
        port = self.port()
        self.spawn("redis", "redis-server", "--bind", HOST, "--port", port, store=True)
        self.wait_log("redis", "Ready to accept connections")
        return f"redis://{HOST}:{port}"

    def tree(self, group):
        return process_tree(process.pid for process in group.values())

    def peer_tree(self):
        """Every descendant of this process except Postgres and Redis."""
        others = {os.getpid(), *self.tree(self.stores)}
        return {pid: cpu for pid, cpu in process_tree([os.getpid()]).items() if pid not in others}

    def stop(self):
        """End our own processes, by pid: the peer first, then its stores."""
        for group, first, grace in ((self.services, signal.SIGTERM, 5), (self.stores, signal.SIGINT, 20)):
            for process in group.values():
                process.send_signal(first)
            deadline = time.monotonic() + grace
            while time.monotonic() < deadline and any(p.poll() is None for p in group.values()):
                time.sleep(0.1)
            for pid in self.peer_tree() if group is self.services else self.tree(group):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for process in group.values():
                process.wait()
