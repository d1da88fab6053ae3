"""Backbeat as it is built and installed, away from the checkout."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.network import fetch, free_port
from tests.support.programs import ROOT, Program, environment

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """uv builds an sdist, and the wheel from that, so this has only what both hold."""
    uv("build", "--python", sys.executable, "--out-dir", folder := tmp_path_factory.mktemp("dist"), ROOT)
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    sources = [path for path in ROOT.glob("*/backbeat*/**/*") if path.is_file() and path.suffix != ".pyc"]
    wanted = {"/".join(path.relative_to(ROOT).parts[1:]) for path in sources if path.suffix != ".pth"}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()
    assert "backbeat/py.typed" in wanted


def test_an_images_build_sees_what_the_wheel_is_made_from_and_no_secrets():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    lines = (ROOT / "deploy/Dockerfile.dockerignore").read_text().splitlines()
    let_in = [line.removeprefix("!") for line in lines if line.startswith("!")]
    for path in [*wheel["packages"], *wheel["force-include"]]:
        assert any(Path(path).is_relative_to(each) for each in let_in), path
    assert "*" in lines
    assert ".env" not in let_in


def test_an_installed_wheel_starts_a_project_backfills_it_and_serves_its_pages(wheel, tmp_path):
    """Without the development packages, which could hide a missing dependency."""
    uv("venv", "--python", sys.executable, venv := tmp_path / "venv")
    uv("pip", "install", "--python", venv, "--compile-bytecode", "--constraint", ROOT / "constraints.txt", wheel)
    backbeat, port = venv / "bin/backbeat", free_port()
    env = environment(tmp_path / "home")

    def run(*arguments):
        return subprocess.run([backbeat, *arguments], env=env, cwd=tmp_path, check=True)

    standalone = [backbeat, "standalone", "--port", port, "--flower-port", free_port()]
    with Program(standalone, env, tmp_path / "log", cwd=tmp_path) as program:
        program.wait_for("Backbeat is running")
        run("init", tmp_path / "home")
        run("dags", "backfill", "example_etl", "-s", "2024-01-01", "-e", "2024-01-02")
        run("dags", "backfill", "daily_totals", "-s", "2024-01-01", "-e", "2024-01-02")
        run("doctor", "--strict")
        [stylesheet, *_] = re.findall(r'href="(/[^"]+\.css[^"]*)"', fetch(port, "/").text)
        assert fetch(port, stylesheet).status == 200
