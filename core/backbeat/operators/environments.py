"""Builds the virtual environment of a `PythonVirtualenvOperator`, with the standard `venv` and pip."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.logs import say


@dataclass(frozen=True)
class Environment:
    python: str
    requirements: tuple[str, ...]
    system_site_packages: bool
    pip_options: tuple[str, ...]
    index_urls: tuple[str, ...] | None
    """None leaves pip's own settings; an empty tuple means no index at all."""

    @contextmanager
    def interpreter(self, cache: Path | None) -> Iterator[Path]:
        """Its Python. Without a cache folder the environment lasts only for the block."""
        if cache:
            yield self._cached(cache)
            return
        with TemporaryDirectory(prefix="venv") as folder:
            self._build(Path(folder))
            yield Path(folder, "bin/python")

    def _cached(self, cache: Path) -> Path:
        folder = cache / f"venv-{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}"
        cache.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "complete").exists():
                shutil.rmtree(folder, ignore_errors=True)
                self._build(folder)
                (folder / "complete").touch()
        return folder / "bin/python"

    def _build(self, folder: Path) -> None:
        say(f"Making a virtual environment with {self.python}.")
        options = ["--system-site-packages"] * self.system_site_packages + ["--without-pip"] * (not self.requirements)
        _run("Making the virtual environment", [self.python, "-m", "venv", *options, folder])
        if self.system_site_packages and self.python == sys.executable:
            # The worker itself usually runs in a virtual environment, whose packages are the ones that are meant.
            lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
            (next(folder.glob("lib/python*/site-packages")) / "worker.pth").write_text("".join(lines))
        if self.requirements:
            listing = folder / "requirements.txt"
            listing.write_text("\n".join(self.requirements), encoding="utf-8")
            install = [str(folder / "bin/python"), "-m", "pip", "install", "--disable-pip-version-check", "-r"]
            _run("Installing the requirements", [*install, listing, *self.pip_options], self._index_settings())

    def _index_settings(self) -> dict[str, str]:
        """In the environment, not on the command line, where others could read a password."""
        if self.index_urls is None:
            return {}
        if not self.index_urls:
            return {"PIP_NO_INDEX": "1"}
        return {"PIP_INDEX_URL": self.index_urls[0], "PIP_EXTRA_INDEX_URL": " ".join(self.index_urls[1:])}


def is_venv_installed() -> bool:
    """DAGs written for Airflow 2 ask this before they use a virtual environment."""
    return importlib.util.find_spec("venv") is not None


def find_python(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise AirflowException(f"This worker has no program {name}.")


def _run(step: str, command: list[str | Path], env: dict[str, str] | None = None) -> None:
    sys.stdout.flush()
    if code := subprocess.run(command, env={**os.environ, **(env or {})}).returncode:
        raise AirflowException(f"{step} failed with exit code {code}. The log has the reason.")
