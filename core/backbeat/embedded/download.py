"""Programs that the machine lacks, fetched once from conda-forge into a cache that all of a user's homes share."""

import os
import subprocess
import sys
from pathlib import Path

from backbeat.embedded.locks import Lock
from backbeat.errors import UnavailableError


def downloaded(package: str, major: int) -> Path:
    """The folder of the package's programs."""
    prefix = _cache() / f"{package}-{major}"
    complete = prefix / ".complete"
    if not complete.exists():
        _make_readable_folder(prefix.parent)
        with Lock(prefix.with_suffix(".lock")) as lock:
            lock.take()
            if not complete.exists():
                _install(package, major, prefix, lock)
                complete.touch()
    return prefix / "bin"


def _cache() -> Path:
    if os.geteuid() == 0:
        # Root's Postgres runs as another user, who cannot enter root's home.
        return Path("/var/cache/backbeat")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backbeat"


def _make_readable_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)


def _install(package: str, major: int, prefix: Path, lock: Lock) -> None:
    print(f"Downloading {package} {major} from conda-forge into {prefix}. This happens once.", file=sys.stderr)
    # A process of its own keeps the installer's threads, event loop and memory out of the caller.
    installer = subprocess.run(
        [sys.executable, "-P", "-m", "backbeat.embedded.conda", f"{package} {major}.*", prefix],
        capture_output=True,
        text=True,
        umask=0o022,
        pass_fds=[lock.file.fileno()],
    )
    if installer.returncode:
        raise UnavailableError(
            f"This machine has no {package} {major} and downloading it failed ({' '.join(installer.stderr.split())}). "
            "Install it, or set BACKBEAT_DATABASE_URL and BACKBEAT_BROKER_URL."
        )
