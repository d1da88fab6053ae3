"""The tested providers live in an environment of their own, which is built once and kept in the user's cache."""

import fcntl
import hashlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from backbeat.providers import catalog
from tests.support import programs
from tests.support.cluster import Cluster
from tests.support.programs import ROOT
from tests.support.wait import until

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backbeat-tests"
PROVIDERS = ROOT / "core/backbeat/providers"
S3_SERVER = ("moto[s3]==5.2.7", "flask", "flask-cors")

# Cloud libraries must look for no metadata service and no one's credentials.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "NO_GCE_CHECK": "true",
    "no_proxy": "127.0.0.1",
}


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="session")
def uv():
    """pip would take minutes over so many packages."""
    return Path(sys.executable).with_name("uv")


@pytest.fixture(scope="session")
def new_environment(uv):
    """Makes a virtual environment with Backbeat and these packages, and returns its `bin`."""

    def make(folder, *packages):
        succeed(uv, "venv", "--clear", "--python", sys.executable, folder)
        succeed(uv, "pip", "install", "--python", folder, "-c", ROOT / "constraints.txt", "-e", ROOT, *packages)
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def provided(uv, new_environment):
    """The `bin` of an environment in which `backbeat providers install` has installed every tested provider."""
    sources = [ROOT / "constraints.txt", *sorted(PROVIDERS.glob("*.*"))]
    state = hashlib.sha256(repr([sys.version, S3_SERVER, *map(Path.read_bytes, sources)]).encode()).hexdigest()
    folder = CACHE / f"providers-{hashlib.sha256(bytes(ROOT)).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        # It is never rebuilt under another test run that is using it.
        fcntl.flock(lock, fcntl.LOCK_SH if (folder / state).exists() else fcntl.LOCK_EX)
        if not (folder / state).exists():
            backbeat = new_environment(folder) / "backbeat"
            path = f"{uv.parent}{os.pathsep}{os.environ['PATH']}"
            succeed(backbeat, "providers", "install", *catalog.tested_versions(), env=os.environ | {"PATH": path})
            succeed(uv, "pip", "install", "--python", folder, "-c", PROVIDERS / "tested.txt", *S3_SERVER)
            (folder / state).touch()
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield folder / "bin"


@pytest.fixture
def python_in(tmp_path):
    """Runs code under an environment's Python, as a DAG file would be, and returns what it printed."""

    def run(folder, source, **variables):
        script = tmp_path / "script.py"
        script.write_text(f"import backbeat.compat; backbeat.compat.install()\n{textwrap.dedent(source)}")
        return succeed(folder / "python", script, env=programs.environment(tmp_path, **OFFLINE, **variables))

    return run


@pytest.fixture
def python(python_in, provided):
    return lambda source, **variables: python_in(provided, source, **variables)


class ClusterIn(Cluster):
    """Its scheduler and worker run in another environment than the tests. They find programs in the home's `bin`."""

    def __init__(self, folder, home):
        (home / "bin").mkdir(parents=True)
        super().__init__(home, env=OFFLINE | {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"}, concurrency=2)
        self._python = folder / "python"

    def __enter__(self):
        super().__enter__()
        # Until a scheduler is up, the client would parse files itself, without the providers.
        until(lambda: len(self.client.services()) == 2)
        return self

    def _start(self, name, command, env):
        return super()._start(name, [self._python, *command[1:]] if command[0] == sys.executable else command, env)


@pytest.fixture(scope="package")
def team(provided, tmp_path_factory):
    """A cluster that has every tested provider."""
    with ClusterIn(provided, tmp_path_factory.mktemp("providers")) as cluster:
        yield cluster
