"""The embedded servers as root and as an ordinary user, on machines with and without the programs.

Each case gets its own view of the file system, in a mount namespace.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.programs import ROOT, environment

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux"),
]

REPORT = """
import psycopg2, redis
from backbeat.embedded import open_servers
from backbeat.settings import Settings

with open_servers(Settings.load()) as servers:
    assert redis.from_url(servers.broker_url).ping()
    print(psycopg2.connect(servers.database_url).server_version // 10000)
"""

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def scratch():
    """Unlike `tmp_path`, open to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o1777)
        yield Path(folder)


def without_programs():
    found = [
        Path(path).resolve() for name in ("postgres", "redis-server", "valkey-server") if (path := shutil.which(name))
    ]
    found += Path("/usr/lib/postgresql").glob("*/bin/postgres")
    return [["mount", "--bind", "/dev/null", program] for program in set(found)]


def without_a_postgres_user(scratch):
    users = Path("/etc/passwd").read_text().splitlines(keepends=True)
    (scratch / "passwd").write_text("".join(line for line in users if not line.startswith("postgres:")))
    return [["mount", "--bind", scratch / "passwd", "/etc/passwd"]]


def with_python_open_to_all(scratch):
    """Python and the checkout may lie in root's home: cover such a folder with an open one that holds just them."""
    needed = sorted({Path(sys.base_prefix), Path(sys.prefix), ROOT})
    closed = {above for folder in needed for above in folder.parents if not above.stat().st_mode & 0o001}
    aside = {folder: scratch / f"aside{number}" for number, folder in enumerate(needed)}
    steps = []
    for source, target in aside.items():
        steps += [["mkdir", "-p", target], ["mount", "--bind", source, target]]
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "open", folder] for folder in sorted(closed, reverse=True)]
    for target, source in aside.items():
        steps += [["mkdir", "-p", target], ["mount", "--bind", source, target]]
    return steps


def start_servers(home, machine, *, as_nobody=False):
    become = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"] if as_nobody else []
    steps = [*machine, [*become, sys.executable, "-c", REPORT]]
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", "\n".join(shlex.join(map(str, step)) for step in steps)],
        env=environment(home, HOME=home.parent, XDG_CACHE_HOME=home.parent / "cache"),
        cwd="/",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result


def test_root_needs_no_postgres_user_and_its_home_stays_closed(scratch):
    closed = scratch / "root"
    closed.mkdir(mode=0o700)
    start_servers(closed / "backbeat", without_a_postgres_user(scratch))
    assert closed.stat().st_mode & 0o077 == 0
    assert (closed / "backbeat/servers/postgres/PG_VERSION").owner() == "nobody"


def test_an_ordinary_user_runs_the_servers_as_themselves(scratch):
    start_servers(scratch / "backbeat", with_python_open_to_all(scratch), as_nobody=True)
    assert (scratch / "backbeat/servers/postgres/PG_VERSION").owner() == "nobody"


def test_an_ordinary_user_downloads_missing_programs_once_for_all_homes(scratch):
    machine = [*without_programs(), *with_python_open_to_all(scratch)]
    assert start_servers(scratch / "one", machine, as_nobody=True).stderr.count("Downloading") == 2
    assert start_servers(scratch / "two", machine, as_nobody=True).stderr == ""


def test_data_made_by_a_downloaded_postgres_stays_with_its_version_when_another_is_installed(tmp_path):
    made_by = start_servers(tmp_path / "home", without_programs()).stdout
    assert start_servers(tmp_path / "home", []).stdout == made_by == "17\n"
